"""Notes that the agent keeps about a project. The model is given an index, and reads the rest."""

import hashlib
import logging
import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct

from keel.config.worktrees import in_all_worktrees
from keel.context.source import Finder, Scope, Source, UnavailableError
from keel.context.watched_files import WatchedFile, WatchedTree
from keel.conversation.text import sanitize_unicode, truncate
from keel.locations import data_folder, ensure_private_folder
from keel.prompt_files import PromptFile
from keel.workspace.disk import GetStamp, file_stamp
from keel.workspace.files import WorkspaceFiles
from keel.workspace.folders import repository_root

_prompt = PromptFile("sources/memory")
_logger = logging.getLogger(__name__)

MAX_LISTED_NOTES = 40
_MAX_LINE_CHARS = 120


class MemoryFinder(Finder):
    def __init__(self, home: Path) -> None:
        roots = in_all_worktrees((repository_root(home) or home).resolve())
        self.folder, *others = map(_notes_folder, roots)
        for other in others:
            _move_notes(other, self.folder)
        self._tree = WatchedTree(self.folder, lambda name: name.endswith(".md"))
        self._files: tuple[Path, ...] = ()
        self._notes: list[Path] = []
        self._index = _IndexSource(self)

    def notes(self, get_stamp: GetStamp = file_stamp) -> list[Path]:
        """Return the notes by name. Links are ignored, as they could put any file in the index."""
        if (files := self._tree.files(get_stamp)) is not self._files:
            self._files = files
            self._notes = [
                path for path in files if path.parent == self.folder and not path.is_symlink()
            ]
        return self._notes

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return [self._index] if scope.settings.memory else []

    def readable(self, scope: Scope) -> Iterable[Path]:
        return [self.folder] if scope.settings.memory else []


def _notes_folder(root: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:8]
    return data_folder().resolve() / "memory" / f"{sanitize_unicode(root.name)[:40]}-{digest}"


def _move_notes(source: Path, target: Path) -> None:
    """Move in the notes that Keel 0.2 kept for one worktree, numbering names that are taken."""
    for note in sorted(source.glob("*.md")):
        moved, numbers = target / note.name, count(2)
        while os.path.lexists(moved):
            moved = target / f"{note.stem[:56]}-{next(numbers)}.md"
        try:
            ensure_private_folder(target)
            note.rename(moved)
        except OSError as error:
            _logger.warning("A note could not be moved to %s: %s", target, error)


class Index(Struct, frozen=True):
    folder: str
    first_lines: dict[str, str]
    """The first line of each note, by file name."""
    unlisted: int


class _IndexSource(Source[Index]):
    key, label, value_type = "keel/memory", "Memory", Index

    def __init__(self, memory: MemoryFinder) -> None:
        self._memory = memory
        self._watched: dict[Path, WatchedFile[str]] = {}

    def load(self, scope: Scope) -> Index | None:
        notes = self._memory.notes(scope.files.stamps.get)
        self._watched = {
            path: self._watched.get(path) or WatchedFile(path, _first_line)
            for path in notes[:MAX_LISTED_NOTES]
        }
        lines = {
            " ".join(path.name.split()): _read_first_line(note, scope.files)
            for path, note in self._watched.items()
            if note.exists(scope.files.stamps.get)
        }
        unlisted = len(notes) - len(self._watched)
        return Index(str(self._memory.folder), lines, unlisted) if lines else None

    def baseline(self, value: Index) -> str:
        lines = [_prompt("note", name=name, line=line) for name, line in value.first_lines.items()]
        if value.unlisted:
            lines.append(_prompt("unlisted", count=value.unlisted))
        return _prompt("baseline", folder=value.folder, notes="\n".join(lines))

    def update(self, old: Index, new: Index) -> str:
        if old.folder != new.folder:
            return super().update(old, new)
        lines = [
            _prompt("note", name=name, line=line)
            for name, line in new.first_lines.items()
            if old.first_lines.get(name) != line
        ]
        removed = [name for name in old.first_lines if name not in new.first_lines]
        lines += [_prompt("gone", name=name) for name in removed]
        if new.unlisted != old.unlisted:
            lines.append(_prompt("unlisted", count=new.unlisted))
        return _prompt("update", notes="\n".join(lines))


def _read_first_line(note: WatchedFile[str], files: WorkspaceFiles) -> str:
    try:
        return note.read(files)
    except UnavailableError as error:
        return _prompt("unreadable", reason=error)


def _first_line(text: str) -> str:
    return truncate(text.lstrip("# \t\n").partition("\n")[0], _MAX_LINE_CHARS)
