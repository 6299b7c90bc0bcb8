"""Noticing that a file has changed, and replacing one without ever leaving half of it."""

import hashlib
import os
import shutil
import sys
import time
import uuid
from pathlib import Path

Stamp = tuple[int, ...]

# File times move in ticks, so a second change this soon after the first may not show.
_TICK_NS = 20_000_000
_WHOLE = ".whole"


def stamp(path: Path | str, settled: bool = True) -> Stamp | None:
    """Differs after any change to a file; None if there is none.

    To be sure of that, a file that has only just changed equals no stamp, unless `settled` is off.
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


def write_atomically(path: Path, data: bytes) -> None:
    """`path` has its symlinks resolved, so that they stay links."""
    path.parent.mkdir(parents=True, exist_ok=True)
    status = path.stat() if path.exists() else None
    if status and not os.access(path, os.W_OK):
        raise PermissionError(13, "The file is read-only", str(path))
    draft = path.with_name(f"{_draft_prefix(path)}{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if status:
                shutil.copymode(path, draft)
                if sys.platform != "win32" and os.geteuid() == 0:
                    os.chown(draft, status.st_uid, status.st_gid)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if status and status.st_nlink > 1:  # A rename would cut it off from its other names.
            draft = draft.rename(draft.with_suffix(_WHOLE))
            _overwrite(path, data, draft)
        else:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def clear_up_after(path: Path) -> None:
    """For a `write_atomically` that was killed: no draft stays, and no half of a linked file."""
    for draft in list(path.parent.glob(f"{_draft_prefix(path)}*")):
        is_usable = draft.suffix == _WHOLE and not draft.is_symlink() and path.is_file()
        # Anything but a beginning of the new text is the old text, or the user's since.
        if is_usable and (data := draft.read_bytes()).startswith(path.read_bytes()):
            path.write_bytes(data)
        draft.unlink()


def _overwrite(path: Path, data: bytes, draft: Path) -> None:
    before = path.read_bytes()
    try:
        path.write_bytes(data)
    except OSError:
        draft.unlink()  # If the disk is full, this makes room.
        path.write_bytes(before)
        raise


def _draft_prefix(path: Path) -> str:
    return f".keel-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}-"
