"""Instruction files. Each is a source of its own, so that one can fail or change alone."""

from collections.abc import Iterator
from pathlib import Path

from keel.config.text import read_text
from keel.context.source import Scope, Source, UnavailableError
from keel.conversation.errors import ToolError
from keel.permissions.secrets import is_secret
from keel.wording import Wording
from keel.workspace.diffs import unified
from keel.workspace.disk import Stamp, stamp
from keel.workspace.folders import folder_of, repository_root, shown

_say = Wording("sources/rules")

RULES_NAME = "AGENTS.md"
RULES_KEY = "keel/rules/"


class RuleFile(Source[str]):
    value_type = str
    authority = True
    required = True
    path: Path

    def __init__(self, path: Path, home: Path, root: Path) -> None:
        self.path, self._root = path, root
        self.label = shown(path, home)
        self.key = RULES_KEY + self.label
        self.folder = None if home.is_relative_to(path.parent) else shown(path.parent, home)
        """Set where the rules are for one folder, and not for the whole session."""
        self._read: tuple[Stamp | None, str] = None, ""

    def load(self, scope: Scope) -> str | None:
        if (now := stamp(self.path)) != self._read[0]:
            self._read = now, self._from_disk() if now else ""
        try:
            text = scope.files.unsaved(self.path) if now else None
        except ToolError:
            raise UnavailableError("it has changed both in the editor and on disk") from None
        text = self._read[1] if text is None else text
        return text.replace("\r\n", "\n").strip() or None

    def baseline(self, value: str) -> str:
        if self.folder:
            return _say("for-folder", path=self.label, folder=self.folder, text=value)
        return _say("for-session", path=self.label, text=value)

    def update(self, old: str, new: str) -> str:
        diff = _say("diff", path=self.label, diff=unified(f"{old}\n", f"{new}\n"))
        return min(diff, _say("rewritten", text=self.baseline(new)), key=len)

    def removal(self, value: str) -> str:
        return _say("removed", path=self.label)

    def _from_disk(self) -> str:
        real = self.path.resolve()
        if not real.is_relative_to(self._root) or is_secret(real) or ".git" in real.parts:
            raise UnavailableError(f"it is a link to {real}, which is not the project's to share")
        if not real.is_file():
            raise UnavailableError("it is not a regular file")
        return read_text(real)


class Rules:
    """Finds the instruction files of the sessions in one home folder."""

    def __init__(self) -> None:
        self._files: dict[Path, RuleFile] = {}
        self._above: dict[tuple[Path, tuple[Path, ...]], list[RuleFile]] = {}

    def __call__(self, scope: Scope) -> Iterator[RuleFile]:
        for folder in dict.fromkeys([scope.home, *(path.parent for path in scope.touched)]):
            yield from self.of_folder(folder, scope)

    def of_folder(self, folder: Path, scope: Scope) -> list[RuleFile]:
        """From the repository's root down, so that the nearest comes last and wins."""
        if (folder, scope.folders) not in self._above:
            chain: list[RuleFile] = []
            if top := folder_of(folder, [scope.home, *scope.folders]):
                root = repository_root(top) or top
                for above in reversed([folder, *folder.parents]):
                    if above.is_relative_to(root):
                        file = RuleFile(above / RULES_NAME, scope.home, root)
                        chain.append(self._files.setdefault(file.path, file))
            self._above[folder, scope.folders] = chain
        return self._above[folder, scope.folders]
