"""What a file has besides its content: owner, group, mode and extended attributes."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from keel.store.change_types import FileMetadata


def read_metadata(path: Path) -> FileMetadata:
    status = path.stat()
    mode = stat.S_IMODE(status.st_mode)
    return FileMetadata(mode, status.st_uid, status.st_gid, _attributes(path))


def apply_metadata(path: Path, wanted: FileMetadata) -> bool:
    """Set as much as this user may, and return whether the file now has all of it."""
    current = read_metadata(path)
    if sys.platform != "win32":
        # A user may choose among their own groups, but only root can change the owner.
        if current.group != wanted.group:
            with suppress(OSError):
                os.chown(path, -1, wanted.group)
        if current.owner != wanted.owner:
            with suppress(OSError):
                os.chown(path, wanted.owner, -1)
    if sys.platform == "linux":
        for name in current.attributes.keys() - wanted.attributes.keys():
            with suppress(OSError):  # A new file inherits its folder's access control list.
                os.removexattr(path, name)
        for name, value in wanted.attributes.items():
            with suppress(OSError):
                os.setxattr(path, name, value)
    with suppress(OSError):  # This comes last, since a change of owner clears the setuid bit.
        path.chmod(wanted.mode)
    return read_metadata(path) == wanted


def _attributes(path: Path) -> dict[str, bytes]:
    attributes: dict[str, bytes] = {}
    if sys.platform == "linux":
        with suppress(OSError):  # Not every file system has them.
            for name in os.listxattr(path):
                attributes[name] = os.getxattr(path, name)
    return attributes
