"""Detects changes to files, and writes files so that they are never left half-written."""

import errno
import hashlib
import os
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from keel.store.change_types import FileMetadata
from keel.workspace.metadata import apply_metadata, read_metadata

FileStamp = tuple[int, ...]
GetStamp = Callable[[str], FileStamp | None]
"""Either `file_stamp`, or a cache of it."""

# File times move in ticks, so a second change this soon after the first may not show.
_TICK_NS = 20_000_000
_COMPLETE_SUFFIX = ".whole"


def file_stamp(path: Path | str, settled: bool = True) -> FileStamp | None:
    """Return a value that differs after any change to the file, or None if there is no file.

    To guarantee that, a file that has only just changed gets a unique stamp, unless `settled` is
    off.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 - called for every rule file at every step
    except (FileNotFoundError, NotADirectoryError):
        return None
    # On Windows, ctime is when the file was created.
    changed = status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns
    if settled and abs((now := time.time_ns()) - changed) < _TICK_NS:
        return (now,)
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def is_settled(stamp: FileStamp | None) -> bool:
    """False for the unique stamp of a file that has only just changed."""
    return stamp is None or len(stamp) > 1


def write_atomically(
    path: Path,
    data: bytes,
    metadata: FileMetadata | None = None,
    last_check: Callable[[], None] | None = None,
) -> None:
    """Create or replace a file. `path` has its symlinks resolved, so that they stay links.

    An existing file keeps its metadata, and a new one gets `metadata`. `last_check` runs after the
    slow part, just before the file changes, and may raise to prevent that.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if exists := path.exists():
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "The file is read-only", str(path))
        metadata = read_metadata(path)
    temp = path.with_name(f"{_temp_prefix(path)}{uuid.uuid4().hex}.tmp")
    has_temp = not exists or os.access(path.parent, os.W_OK)
    try:
        keeps_metadata = has_temp and _write_temp(temp, data, metadata)
        if last_check:
            last_check()
        if not exists:
            temp.replace(path)
        elif not (keeps_metadata and _replace(path, temp)):
            # After a kill, `clean_up_interrupted_write` finishes the write from this copy.
            if has_temp:
                temp = temp.rename(temp.with_suffix(_COMPLETE_SUFFIX))
            _overwrite(path, data, temp)
    finally:
        temp.unlink(missing_ok=True)


def clean_up_interrupted_write(path: Path) -> None:
    """Finish or discard a `write_atomically` that was killed, and delete its temporary files."""
    for temp in list(path.parent.glob(f"{_temp_prefix(path)}*")):
        is_usable = temp.suffix == _COMPLETE_SUFFIX and not temp.is_symlink() and path.is_file()
        # If the file is not a prefix of the new text, it has the old text or a later user edit.
        if is_usable and (data := temp.read_bytes()).startswith(path.read_bytes()):
            path.write_bytes(data)
        temp.unlink()


def _write_temp(temp: Path, data: bytes, metadata: FileMetadata | None) -> bool:
    """Return True if the temporary file could be given all of `metadata`."""
    # Until it has its final mode, nobody else may open a copy of what may be a private file.
    mode = 0o600 if metadata else 0o666
    with open(temp, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return metadata is None or apply_metadata(temp, metadata)


def _replace(path: Path, temp: Path) -> bool:
    """Rename the temporary file over `path`, unless that would lose links or metadata."""
    # On other systems, Python cannot copy access control lists, tags or alternate streams.
    if sys.platform != "linux" or path.stat().st_nlink > 1:
        return False
    try:
        temp.replace(path)
    except OSError as error:
        if error.errno != errno.EBUSY:  # The file is a mount point, as is usual in containers.
            raise
        return False
    return True


def _overwrite(path: Path, data: bytes, temp: Path) -> None:
    before, metadata = path.read_bytes(), read_metadata(path)
    try:
        path.write_bytes(data)
    except OSError:
        temp.unlink(missing_ok=True)  # If the disk is full, this makes room.
        path.write_bytes(before)
        raise
    finally:
        if read_metadata(path) != metadata:  # A write clears the setuid and setgid bits.
            apply_metadata(path, metadata)


def _temp_prefix(path: Path) -> str:
    return f".keel-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}-"
