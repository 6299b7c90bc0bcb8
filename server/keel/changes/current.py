"""Reads what is at a path now, as a version that can be compared with the stored ones."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from keel.birth_time import birth_time_ns
from keel.changes.file_identity import folder_digest
from keel.changes.text_forms import BufferForm, is_same_text
from keel.conversation.errors import ToolError
from keel.store.change_types import STAT_DIGEST_PREFIX, Version, same_content
from keel.store.contents import MAX_FILE_BYTES, Contents, content_digest
from keel.workspace.files import WorkspaceFiles

FILE_ERRORS = (ToolError, OSError, UnicodeError)
"""What reading or writing a file, on disk or in the editor, can raise."""


@dataclass(frozen=True, slots=True)
class Content:
    """A version with its bytes. Both are None if nothing is at the path."""

    version: Version | None = None
    data: bytes | None = None
    """Also None for a folder, and for a file that is too large to copy."""
    is_unsaved: bool = False
    """True if these are the bytes that an open buffer would be saved as."""

    @classmethod
    def of_file(cls, data: bytes, mode: int | None, is_unsaved: bool = False) -> "Content":
        return cls(Version(content_digest(data), mode), data, is_unsaved)

    @classmethod
    def stored(cls, version: Version | None, contents: Contents) -> "Content":
        """Raises `MissingContentError` if the store no longer has the bytes, or never had."""
        if version is None or version.kind == "folder":
            return cls(version)
        return cls(version, contents.get(version.digest))

    @property
    def kind(self) -> str | None:
        return self.version.kind if self.version else None

    @property
    def file_data(self) -> bytes | None:
        return self.data if self.kind == "file" else None

    def resembles(self, other: "Content") -> bool:
        """True if they differ at most in mode, line endings, byte-order mark or final newline."""
        if same_content(self.version, other.version):
            return True
        return self.file_data is not None and is_same_text(self.file_data, other.file_data)


def read_current(files: WorkspaceFiles, path: Path, by_stat: bool = False) -> Content:
    """Return the path's content. A buffer with unsaved edits wins unless the disk has changed."""
    saved = read_saved(path, by_stat)
    buffer = files.editor.buffers.get(path)
    if not (buffer and saved.kind in (None, "file") and buffer.sync_state() == "unsaved"):
        return saved
    if saved.version is None and not buffer.text.strip():
        return saved
    data = BufferForm.of(buffer, saved.data or b"").encode(buffer.text)
    return Content.of_file(data, saved.version.mode if saved.version else None, is_unsaved=True)


def read_saved(path: Path, by_stat: bool = False) -> Content:
    """Return what is on disk, following no link. With `by_stat`, it is only identified."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return Content()
    if os.path.realpath(path.parent) != str(path.parent):
        return Content()  # A folder on the way has become a link, so this is another file.
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode) and by_stat:
        return Content(Version(folder_digest(status.st_ino, birth_time_ns(path)), mode))
    if stat.S_ISDIR(status.st_mode):
        return Content(Version(mode=mode, kind="folder"))
    if stat.S_ISLNK(status.st_mode):
        target = os.readlink(os.fsencode(path))  # noqa: PTH115 - a Path would normalise it
        return Content(Version(content_digest(target), kind="link"), target)
    if by_stat or status.st_size > MAX_FILE_BYTES or not stat.S_ISREG(status.st_mode):
        return Content(
            Version(stat_digest(status.st_ino, status.st_size, status.st_mtime_ns), mode)
        )
    return Content.of_file(path.read_bytes(), mode)


def stat_digest(inode: int, size: int, modified_ns: int) -> str:
    """Identify a file that is not copied. A move keeps this value, and a write changes it."""
    return f"{STAT_DIGEST_PREFIX}{inode}-{size}-{modified_ns}"
