"""The git branch."""

from keel.context.source import Scope, Source
from keel.prompt_files import PromptFile
from keel.workspace.folders import repository_root
from keel.workspace.git import read_head

_prompt = PromptFile("sources/branch")

LONGEST_NAME = 80
_COMMIT_DIGITS = 8


class GitBranchSource(Source[str]):
    """It has no authority, since a repository's author chooses the name."""

    key = "keel/branch"
    label = "Git branch"
    value_type = str

    def load(self, scope: Scope) -> str | None:
        root = repository_root(scope.home)
        if not (head := read_head(root) if root else None):
            return None
        name = head.removeprefix("refs/heads/")
        short = name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}…"
        # Git allows Unicode's line separators and direction marks in a name.
        shown = "".join(each if each.isprintable() else "?" for each in short)
        return head.removesuffix(name) + shown

    def baseline(self, value: str) -> str:
        if value.startswith("refs/"):
            return _prompt("on", branch=value.removeprefix("refs/heads/"))
        return _prompt("detached", commit=value[:_COMMIT_DIGITS])

    def update(self, old: str, new: str) -> str:
        return _prompt("changed", line=self.baseline(new))

    def removal(self, value: str) -> str:
        return _prompt("unknown")
