"""The context source for the current git branch."""

from keel.context.source import Scope, Source
from keel.prompt_files import PromptFile
from keel.workspace.folders import repository_root
from keel.workspace.git import read_head

_prompt = PromptFile("sources/branch")

MAX_NAME_CHARS = 80
_COMMIT_DIGITS = 8


class GitBranchSource(Source[str]):
    """The branch name, which gets no system role because a repository's author chooses it."""

    key = "keel/branch"
    label = "Git branch"
    value_type = str

    def load(self, scope: Scope) -> str | None:
        root = repository_root(scope.home)
        if not (head := read_head(root) if root else None):
            return None
        name = head.removeprefix("refs/heads/")
        short = name if len(name) <= MAX_NAME_CHARS else f"{name[:MAX_NAME_CHARS]}…"
        # Git allows Unicode's line separators and direction marks in a name.
        shown = "".join(char if char.isprintable() else "?" for char in short)
        return head.removesuffix(name) + shown

    def baseline(self, value: str) -> str:
        if value.startswith("refs/"):
            return _prompt("on", branch=value.removeprefix("refs/heads/"))
        return _prompt("detached", commit=value[:_COMMIT_DIGITS])

    def update(self, old: str, new: str) -> str:
        return _prompt("changed", line=self.baseline(new))

    def removal(self, value: str) -> str:
        return _prompt("unknown")
