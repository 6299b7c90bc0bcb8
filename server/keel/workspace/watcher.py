"""Learns from the kernel which paths have changed, so that the others need not be checked.

Only inotify is used, because its queue can be read synchronously: a change that was complete
before `changed_paths` is called is in its result. Portable libraries deliver events from another
thread after a delay, and do not report an overflow.
"""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path

# On a network or shared file system, changes made by another machine raise no event.
_LOCAL_FILE_SYSTEMS = frozenset(
    {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}
)

if sys.platform == "linux":
    from inotify_simple import INotify, flags

    _EVENTS = (
        flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
        | flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF | flags.DELETE_SELF
        | flags.DONT_FOLLOW | flags.EXCL_UNLINK
    )  # fmt: skip

    class Watcher:
        """Watches single folders. A write through a hard link in another folder is not seen."""

        def __init__(self) -> None:
            self._inotify: INotify | None = None
            self._paths: dict[int, str] = {}
            self._is_local: dict[int, bool] = {}
            with suppress(OSError):  # The user may have no inotify instance left.
                self._inotify = INotify()

        def watch(self, folder: str) -> bool:
            """Watch a folder's entries, and return False if its changes would be missed.

            Call it before reading the folder. `folder` has its symlinks resolved.
            """
            return self._add(folder, _EVENTS | flags.ONLYDIR)

        def watch_file(self, path: str) -> bool:
            """Watch one file as `watch` does a folder, including writes through its hard links."""
            return self._add(path, _EVENTS)

        def _add(self, path: str, events: int) -> bool:
            if self._inotify is None:
                return False
            try:
                if (device := os.lstat(path).st_dev) not in self._is_local:
                    self._is_local[device] = _file_system(path) in _LOCAL_FILE_SYSTEMS
                if not self._is_local[device]:
                    return False
                self._paths[self._inotify.add_watch(path, events)] = path
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    self.close()  # The user's editor needs the watches more than Keel does.
                return False
            return True

        def changed_paths(self) -> set[str] | None:
            """Return the paths that changed since the last call, or None if any may have."""
            if self._inotify is None:
                return None
            paths, is_complete = set(), True
            for event in self._inotify.read(timeout=0):
                if event.mask & (flags.Q_OVERFLOW | flags.UNMOUNT):
                    is_complete = False
                elif (folder := self._paths.get(event.wd)) is not None:
                    paths.add(f"{folder.rstrip('/')}/{event.name}" if event.name else folder)
                    if event.mask & flags.IGNORED:
                        del self._paths[event.wd]
            return paths if is_complete else None

        def close(self) -> None:
            if self._inotify:
                self._inotify.close()
            self._inotify, self._paths = None, {}

else:

    class Watcher:
        """Watches nothing, so that callers check every path."""

        def watch(self, folder: str) -> bool:
            return False

        def watch_file(self, path: str) -> bool:
            return False

        def changed_paths(self) -> set[str] | None:
            return None

        def close(self) -> None:
            pass


def _file_system(folder: str) -> str:
    """Return the type of the file system that is mounted last and deepest above the folder."""
    deepest, kind = -1, ""
    for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines():
        _, escaped, file_system, *_ = line.split(" ")
        mount = Path(escaped.replace("\\040", " "))
        if len(mount.parts) >= deepest and Path(folder).is_relative_to(mount):
            deepest, kind = len(mount.parts), file_system
    return kind
