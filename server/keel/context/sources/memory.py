"""Notes that the agent keeps about a project. The model is given an index, and reads the rest."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from keel.context.source import Finder, Scope, Source, UnavailableError
from keel.context.watched import WatchedFile, WatchedTree
from keel.conversation.text import well_formed
from keel.locations import data_folder
from keel.wording import Wording
from keel.workspace.files import Files
from keel.workspace.folders import repository_root

_say = Wording("sources/memory")

MOST_LISTED = 40
_LONGEST_LINE = 120


class Memory(Finder):
    def __init__(self, home: Path) -> None:
        root = (repository_root(home) or home).resolve()
        digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:8]
        self.folder = data_folder().resolve() / "memory" / f"{well_formed(root.name)[:40]}-{digest}"
        self._tree = WatchedTree(self.folder, lambda name: name.endswith(".md"))
        self._index = _IndexSource(self)

    def notes(self) -> list[Path]:
        """Sorted by name. A link is no note: it could bring any file into the index."""
        found = self._tree.files()
        return [path for path in found if path.parent == self.folder and not path.is_symlink()]

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return [self._index] if scope.settings.memory else []

    def readable(self, scope: Scope) -> Iterable[Path]:
        return [self.folder] if scope.settings.memory else []


class Index(Struct, frozen=True):
    folder: str
    first_lines: dict[str, str]
    """By file name."""
    unlisted: int


class _IndexSource(Source[Index]):
    key, label, value_type = "keel/memory", "Memory", Index

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._watched: dict[Path, WatchedFile[str]] = {}

    def load(self, scope: Scope) -> Index | None:
        notes = self._memory.notes()
        self._watched = {
            path: self._watched.get(path) or WatchedFile(path, _first_line)
            for path in notes[:MOST_LISTED]
        }
        lines = {
            " ".join(well_formed(path.name).split()): _line_of(note, scope.files)
            for path, note in self._watched.items()
            if note.exists()
        }
        unlisted = len(notes) - len(self._watched)
        return Index(well_formed(str(self._memory.folder)), lines, unlisted) if lines else None

    def baseline(self, value: Index) -> str:
        lines = [_say("note", name=name, line=line) for name, line in value.first_lines.items()]
        lines += [_say("unlisted", count=value.unlisted)] if value.unlisted else []
        return _say("baseline", folder=value.folder, notes="\n".join(lines))

    def update(self, old: Index, new: Index) -> str:
        if old.folder != new.folder:
            return super().update(old, new)
        lines = [
            _say("note", name=name, line=line)
            for name, line in new.first_lines.items()
            if old.first_lines.get(name) != line
        ]
        lines += [_say("gone", name=n) for n in old.first_lines if n not in new.first_lines]
        lines += [_say("unlisted", count=new.unlisted)] if new.unlisted != old.unlisted else []
        return _say("update", notes="\n".join(lines))


def _line_of(note: WatchedFile[str], files: Files) -> str:
    try:
        return note.read(files)
    except UnavailableError as error:
        return _say("unreadable", reason=error)


def _first_line(text: str) -> str:
    line = well_formed(text.lstrip("# \t\n").partition("\n")[0].strip())
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
