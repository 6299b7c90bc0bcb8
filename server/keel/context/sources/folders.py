"""The context source for the open workspace folders other than the session's own."""

from keel.context.source import Scope, Source
from keel.prompt_files import PromptFile

_prompt = PromptFile("sources/folders")


class FoldersSource(Source[tuple[str, ...]]):
    key = "keel/folders"
    label = "Workspace folders"
    value_type = tuple[str, ...]
    authority = True

    def load(self, scope: Scope) -> tuple[str, ...] | None:
        others = sorted(str(path) for path in scope.folders if path != scope.home)
        return tuple(others) or None

    def baseline(self, value: tuple[str, ...]) -> str:
        return _prompt("open", folders="\n".join(value))

    def removal(self, value: tuple[str, ...]) -> str:
        return _prompt("closed")
