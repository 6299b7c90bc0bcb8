"""Handlers for `workspace/executeCommand`. Each converts, calls `keel.api`, and converts back."""

# Importing a module registers its commands.
from keel.lsp.commands import chat, pages, project, review, sessions, turns
from keel.lsp.commands.registry import COMMANDS, execute

__all__ = ["COMMANDS", "chat", "execute", "pages", "project", "review", "sessions", "turns"]
