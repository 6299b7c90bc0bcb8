"""Files and folders that are checked at every step, and read again only when they change."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from keel.config.text_files import read_text
from keel.context.source import UnavailableError
from keel.conversation.errors import ToolError
from keel.conversation.text import normalize_line_breaks
from keel.workspace.disk import FileStamp, GetStamp, file_stamp
from keel.workspace.files import WorkspaceFiles

ParsedT = TypeVar("ParsedT")

MAX_FILE_BYTES = 2**20
MAX_FOLDERS = 5000
"""The limit for one tree, so that a link to `/` does not get the whole disk watched."""
_MAX_DEPTH = 12
_SKIPPED_FOLDERS = frozenset({".git", "node_modules", "__pycache__", ".venv"})


class WatchedFile(Generic[ParsedT]):
    def __init__(self, path: Path, parse: Callable[[str], ParsedT]) -> None:
        self.path, self._parse = path, parse
        self.real = path
        """The path with symlinks resolved, as of the last call to `exists`."""
        self.is_folder = False
        self._name = str(path)
        self._stamp: FileStamp | None = None
        self._disk_text: str | None = None
        self._parsed: tuple[str, ParsedT] | None = None

    def exists(self, get_stamp: GetStamp = file_stamp) -> bool:
        """Check the disk. An inaccessible file counts as existing, and `read` then fails."""
        try:
            stamp = get_stamp(self._name)
        except OSError:
            self._stamp = self._disk_text = None
            return os.path.lexists(self._name)
        if stamp != self._stamp:
            self._stamp, self._disk_text = stamp, None
            self.real = Path(os.path.realpath(self._name))
            self.is_folder = self.path.is_dir()
        return stamp is not None

    def read(self, files: WorkspaceFiles) -> ParsedT:
        """Parse unsaved text, else the file as of the last `exists`. Raises `UnavailableError`."""
        try:
            text = files.unsaved_text(self.real) if files.editor.buffers.get(self.real) else None
        except ToolError:
            raise UnavailableError("it has changed both in the editor and on disk") from None
        if text is None:
            if self._disk_text is None:
                self._disk_text = self._from_disk()
            text = self._disk_text
        if self._parsed is None or self._parsed[0] != text:
            self._parsed = text, self._parse(normalize_line_breaks(text.removeprefix("\ufeff")))
        return self._parsed[1]

    def _from_disk(self) -> str:
        try:
            if self.path.stat().st_size > MAX_FILE_BYTES:
                raise UnavailableError(f"it is over {MAX_FILE_BYTES // 2**20} MB")
            if not self.path.is_file():
                raise UnavailableError("it is not a regular file")
            return read_text(self.path)
        except OSError as error:
            raise UnavailableError(error.strerror or str(error)) from None


class FolderWatch:
    """Checks with one `stat` that a folder still contains none of several names."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._folder, self._paths = str(folder), [f"{folder}{os.sep}{name}" for name in names]
        self._stamp: FileStamp | None = None
        self._may_contain_any = True

    def may_contain_any(self, get_stamp: GetStamp) -> bool:
        """True if one of the names exists, or if the folder cannot be checked."""
        if (stamp := _stamp_or_none(self._folder, get_stamp)) != self._stamp:
            is_accessible = stamp and os.access(self._folder, os.X_OK)
            self._stamp = stamp
            self._may_contain_any = not is_accessible or any(map(os.path.lexists, self._paths))
        return self._may_contain_any


class WatchedTree:
    """The files under a folder whose names match. It follows links, and visits a folder once."""

    def __init__(self, root: Path, include: Callable[[str], bool]) -> None:
        self.root, self._include = root, include
        self._stamps: list[tuple[str, FileStamp | None]] = [(str(root), None)]
        self._files: tuple[Path, ...] = ()

    def files(self, get_stamp: GetStamp = file_stamp) -> tuple[Path, ...]:
        """Return the files in a stable order. The same object is returned until they change."""
        if any(_stamp_or_none(folder, get_stamp) != old for folder, old in self._stamps):
            self._stamps, found = [], list[str]()
            self._walk(str(self.root), 0, found, set())
            self._files = tuple(map(Path, found))
        return self._files

    def _walk(self, folder: str, depth: int, found: list[str], visited: set[str]) -> None:
        self._stamps.append((folder, _stamp_or_none(folder, file_stamp)))
        if (real := os.path.realpath(folder)) in visited or len(visited) >= MAX_FOLDERS:
            return
        visited.add(real)
        _, folders, names = next(os.walk(folder), (folder, [], []))
        found += [f"{folder}{os.sep}{name}" for name in sorted(names) if self._include(name)]
        if depth < _MAX_DEPTH:
            for name in sorted(set(folders) - _SKIPPED_FOLDERS):
                self._walk(f"{folder}{os.sep}{name}", depth + 1, found, visited)


def _stamp_or_none(folder: str, get_stamp: GetStamp) -> FileStamp | None:
    try:
        return get_stamp(folder)
    except OSError:
        return None
