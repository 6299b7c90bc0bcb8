"""Reads when a file was created, which tells it from an earlier one with the same inode."""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_STATX = struct.Struct("=I76xqI164x")
"""The mask of the fields that are filled in, and the birth time's seconds and nanoseconds."""


def birth_time_ns(path: Path | bytes) -> int:
    """Return when the file was created, or 0 if the system does not say."""
    if statx := _statx():
        buffer = ctypes.create_string_buffer(_STATX.size)
        failed = statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, buffer)
        mask, seconds, nanoseconds = _STATX.unpack(buffer.raw)
        return int(seconds * 10**9 + nanoseconds) if mask & _STATX_BTIME and not failed else 0
    with suppress(OSError):
        return max(int(getattr(os.lstat(path), "st_birthtime", 0) * 10**9), 0)
    return 0


@cache
def _statx() -> Any:
    """On Linux, Python's own `stat` lacks the birth time."""
    return getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
