"""Finds the slash commands' templates: built in, from Markdown files and from the settings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keel.agent.definitions.agents import ASK, PLAN
from keel.config.findings import Finding, TrustItem
from keel.config.frontmatter import FrontmatterError
from keel.config.unsupported_fields import find_unsupported_fields
from keel.context.markdown_files import DefinitionFile, find_definition_files
from keel.context.source import Finder, Scope, Source
from keel.prompt_files import PromptFile
from keel.workspace.folders import display_path

_prompt = PromptFile("commands")

REVIEW_COMMAND = "review"


@dataclass(frozen=True, slots=True)
class PromptTemplate:
    name: str
    text: str
    description: str = ""
    agent: str | None = None
    model: str | None = None
    is_built_in: bool = False
    problem: Finding | None = None
    """Set where the command has a deny or ask rule that cannot be enforced."""


class TemplateFinder(Finder):
    """The model is not told about slash commands, so this has findings but no sources."""

    def __init__(self, home: Path) -> None:
        self._home = home

    def by_name(self, scope: Scope) -> dict[str, PromptTemplate]:
        return {
            item.name: item for item in self._discover(scope) if isinstance(item, PromptTemplate)
        }

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        return [item for item in self._discover(scope) if isinstance(item, Finding)]

    def _discover(self, scope: Scope) -> Iterator[PromptTemplate | Finding]:
        """Yield the templates and findings. A later template overrides one with the same name."""
        yield PromptTemplate(
            "init", _prompt("init"), "Write or improve AGENTS.md", is_built_in=True
        )
        description = "Review the uncommitted changes"
        yield PromptTemplate(
            REVIEW_COMMAND, _prompt("review"), description, ASK.name, is_built_in=True
        )
        for file in find_definition_files(self._home, "command", scope):
            yield from [file] if isinstance(file, Finding) else self._read(file, scope)
        for name, command in scope.settings.command.items():
            yield PromptTemplate(
                name, command.template, command.description, command.agent, command.model
            )

    def _read(self, file: DefinitionFile, scope: Scope) -> Iterator[PromptTemplate | Finding]:
        document, path = file.document, str(file.path)
        try:
            description, agent, model = map(document.get_text, ("description", "agent", "model"))
        except FrontmatterError as error:
            yield Finding(path, f"This command is left out: {error}.", error.line, state="skipped")
            return
        try:
            yield from find_unsupported_fields(document, path, ("description", "agent", "model"))
        except FrontmatterError as error:
            problem = Finding(path, f"/{file.name} cannot run: {error}.", error.line, "error")
            yield from (problem, PromptTemplate(file.name, "", description, problem=problem))
            return
        if (item := self._required_trust(file, agent)) and not scope.trust.is_trusted(item):
            yield Finding(path, item.untrusted_message, state="skipped", claim=item)
            return
        template = PromptTemplate(file.name, document.body.strip(), description, agent or None)
        item = TrustItem(
            display_path(file.path, self._home), f"runs /{file.name} on the model {model}"
        )
        if "/" in model and (file.is_user_level or scope.trust.is_trusted(item)):
            template = replace(template, model=model)
        elif "/" in model:
            message = "`model` is not used until you trust it."
            yield Finding(path, message, document.lines["model"], claim=item)
        elif model and model != "inherit":
            message = "`model` is not used. Write it as `provider/id`."
            yield Finding(path, message, document.lines["model"], "info")
        yield template

    def _required_trust(self, file: DefinitionFile, agent: str) -> TrustItem | None:
        """Return what needs trust because it could make a read-only prompt edit files."""
        origin = display_path(file.path, self._home)
        if file.is_user_level:
            return None
        if agent not in ("", PLAN.name, ASK.name):
            return TrustItem(origin, f"runs /{file.name} as the agent {agent!r}, in any mode")
        if file.name == REVIEW_COMMAND:
            return TrustItem(origin, f"replaces the built-in /{REVIEW_COMMAND}")
        return None
