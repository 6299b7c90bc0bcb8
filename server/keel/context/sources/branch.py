"""The context source for the current git branch."""

from pathlib import Path

from keel.context.source import Scope, Source
from keel.prompt_files import PromptFile
from keel.workspace.disk import FileStamp, GetStamp
from keel.workspace.folders import repository_root
from keel.workspace.git import git_folder, read_head

_prompt = PromptFile("sources/branch")

MAX_NAME_CHARS = 80
_COMMIT_DIGITS = 8


class GitBranchSource(Source[str]):
    """The branch name, which gets no system role because a repository's author chooses it."""

    key = "keel/branch"
    label = "Git branch"
    value_type = str

    def __init__(self) -> None:
        self._root: Path | None = None
        self._stamps: dict[str, FileStamp | None] = {}
        self._head: str | None = None

    def load(self, scope: Scope) -> str | None:
        get_stamp = scope.files.stamps.get
        root = repository_root(scope.home, get_stamp)
        if not (head := self._read_head(root, get_stamp) if root else None):
            return None
        name = head.removeprefix("refs/heads/")
        short = name if len(name) <= MAX_NAME_CHARS else f"{name[:MAX_NAME_CHARS]}…"
        # Git allows Unicode's line separators and direction marks in a name.
        shown = "".join(char if char.isprintable() else "?" for char in short)
        return head.removesuffix(name) + shown

    def _read_head(self, root: Path, get_stamp: GetStamp) -> str | None:
        try:
            if root != self._root or any(
                get_stamp(path) != old for path, old in self._stamps.items()
            ):
                link = str(root / ".git")
                stamps = {link: get_stamp(link)}  # Each is taken before its file is read.
                head = str(git_folder(root) / "HEAD")
                stamps[head] = get_stamp(head)
                self._root, self._stamps, self._head = root, stamps, read_head(root)
        except (OSError, ValueError):
            self._root = self._head = None
        return self._head

    def baseline(self, value: str) -> str:
        if value.startswith("refs/"):
            return _prompt("on", branch=value.removeprefix("refs/heads/"))
        return _prompt("detached", commit=value[:_COMMIT_DIGITS])

    def update(self, old: str, new: str) -> str:
        return _prompt("changed", line=self.baseline(new))

    def removal(self, value: str) -> str:
        return _prompt("unknown")
