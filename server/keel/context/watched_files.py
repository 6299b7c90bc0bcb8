"""Files and folders that are looked at in every step, and read again only when they change."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from keel.config.text_files import normalize_newlines, read_text
from keel.context.source import UnavailableError
from keel.conversation.errors import ToolError
from keel.workspace.disk import FileStamp, file_stamp
from keel.workspace.files import WorkspaceFiles

ParsedT = TypeVar("ParsedT")

MAX_FILE_BYTES = 2**20
MOST_FOLDERS = 5000
"""In one tree. A link to `/` must not have the whole disk watched."""
_DEEPEST = 12
_NEVER_ENTERED = frozenset({".git", "node_modules", "__pycache__", ".venv"})


class WatchedFile(Generic[ParsedT]):
    def __init__(self, path: Path, parse: Callable[[str], ParsedT]) -> None:
        self.path, self._parse = path, parse
        self.real = path
        """Where it leads, as of the last `exists`."""
        self.is_folder = False
        self._name = str(path)
        self._stamp: FileStamp | None = None
        self._saved: str | None = None
        self._parsed: tuple[str, ParsedT] | None = None

    def exists(self) -> bool:
        """Looks at the disk. One that is there but out of reach counts, and `read` fails."""
        try:
            now = file_stamp(self._name)
        except OSError:
            self._stamp = self._saved = None
            return os.path.lexists(self._name)
        if now != self._stamp:
            self._stamp, self._saved, self.real = now, None, Path(os.path.realpath(self._name))
            self.is_folder = self.path.is_dir()
        return now is not None

    def read(self, files: WorkspaceFiles) -> ParsedT:
        """As of the last `exists`. Unsaved text wins. Raises `UnavailableError`."""
        try:
            text = files.unsaved_text(self.real) if files.editor.buffers.get(self.real) else None
        except ToolError:
            raise UnavailableError("it has changed both in the editor and on disk") from None
        if text is None:
            text = self._saved = self._from_disk() if self._saved is None else self._saved
        if self._parsed is None or self._parsed[0] != text:
            self._parsed = text, self._parse(normalize_newlines(text.removeprefix("\ufeff")))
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
    """Tells with one `stat` that a folder still has none of several names."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._folder, self._paths = str(folder), [f"{folder}{os.sep}{name}" for name in names]
        self._stamp: FileStamp | None = None
        self._sees_any = True

    def may_contain_any(self) -> bool:
        """True also where it cannot tell."""
        if (now := _stamp_or_none(self._folder)) != self._stamp:
            is_open = now and os.access(self._folder, os.X_OK)
            self._stamp, self._sees_any = now, not is_open or any(map(os.path.lexists, self._paths))
        return self._sees_any


class WatchedTree:
    """The files under a folder whose names are wanted. Links are followed, each folder once."""

    def __init__(self, root: Path, wanted: Callable[[str], bool]) -> None:
        self.root, self._wanted = root, wanted
        self._stamps: list[tuple[str, FileStamp | None]] = [(str(root), None)]
        self._files: tuple[Path, ...] = ()

    def files(self) -> tuple[Path, ...]:
        """Sorted, so that no order of the file system's shows. The same object until a change."""
        if any(_stamp_or_none(folder) != known for folder, known in self._stamps):
            self._stamps, found = [], list[str]()
            self._walk(str(self.root), 0, found, set())
            self._files = tuple(map(Path, found))
        return self._files

    def _walk(self, folder: str, depth: int, found: list[str], entered: set[str]) -> None:
        self._stamps.append((folder, _stamp_or_none(folder)))
        if (real := os.path.realpath(folder)) in entered or len(entered) >= MOST_FOLDERS:
            return
        entered.add(real)
        _, folders, names = next(os.walk(folder), (folder, [], []))
        found += [f"{folder}{os.sep}{name}" for name in sorted(names) if self._wanted(name)]
        for name in sorted(set(folders) - _NEVER_ENTERED) if depth < _DEEPEST else ():
            self._walk(f"{folder}{os.sep}{name}", depth + 1, found, entered)


def _stamp_or_none(folder: str) -> FileStamp | None:
    try:
        return file_stamp(folder)
    except OSError:
        return None
