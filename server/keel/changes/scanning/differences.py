"""The entries of a snapshot, and the difference between two entries for one path."""

import os
import stat
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from keel.changes.current import stat_digest
from keel.changes.file_identity import folder_digest
from keel.store.change_types import Version
from keel.store.contents import Contents, content_digest

_STAMP = struct.Struct("<IqqqQ")
_INODE_MASK = 2**64 - 1
# File times move in ticks, so they may lag behind the clock by this much.
_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9


class Stamp(NamedTuple):
    """What `stat` says of a path. Times are in nanoseconds."""

    mode: int
    size: int = 0
    modified: int = 0
    """For a folder that is not entered, this is when it was created."""
    changed: int = 0
    """This is 0 if the file had only just changed, so that the next scan reads it again."""
    inode: int = 0

    @classmethod
    def unpack(cls, packed: bytes) -> "Stamp":
        return cls._make(_STAMP.unpack(packed))

    def pack(self) -> bytes:
        return _STAMP.pack(*self)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def pack_stamp(status: os.stat_result) -> bytes:
    inode = status.st_ino & _INODE_MASK
    return _STAMP.pack(
        status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, inode
    )


class Observation(NamedTuple):
    """A path as a scan saw it."""

    stamp: Stamp
    is_ignored: bool
    data: bytes | None
    """None if the file was not copied or the folder not entered. An entered folder has `b""`."""

    def version(self, contents: Contents | None) -> Version | None:
        """Describe the path, and copy its bytes to `contents` if that is given."""
        stamp, data, mode = self.stamp, self.data, stat.S_IMODE(self.stamp.mode)
        if stamp.is_folder and data is None:
            return Version(folder_digest(stamp.inode, stamp.modified), mode)
        if stamp.is_folder:
            return Version(mode=mode, kind="folder")
        if data is None:
            return Version(stat_digest(stamp.inode, stamp.size, stamp.modified), mode)
        digest = contents.put(data) if contents else content_digest(data)
        return Version(digest, kind="link") if stat.S_ISLNK(stamp.mode) else Version(digest, mode)


class Origin(NamedTuple):
    """What is known of the age of a file that is new to the snapshot."""

    born_ns: int
    """This is 0 if the system does not say."""
    modified_ns: int
    has_known_inode: bool
    """True if a file that Keel has a copy of had the same inode."""


@dataclass(frozen=True, slots=True)
class Difference:
    path: Path
    before: Version | None
    after: Version | None
    is_ignored: bool
    changed_at_ns: int
    """For a path that is gone, this is when its folder last changed."""
    identity: tuple[int, int] = (0, 0)
    """The inode and the modification time, which a move keeps. An inode alone may be reused."""
    moved_from: Path | None = None
    is_new_file: bool = False
    """True if a file is at the path that was not there before, whether or not another was."""
    origin: Origin | None = None


def is_earlier(file_time_ns: int, clock_ns: int) -> bool:
    return clock_ns - file_time_ns > (_TICK_NS if file_time_ns % 10**9 else _COARSE_TICK_NS)


def last_change_ns(path: Path) -> int:
    """Return when the path last changed or, if it is gone, the nearest folder that is not."""
    for existing in (path, *path.parents):
        with suppress(OSError):
            return existing.lstat().st_ctime_ns
    return 0
