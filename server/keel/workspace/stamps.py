"""Remembers file stamps from step to step, so that an unchanged file costs no `stat`."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from keel.workspace.disk import FileStamp, file_stamp, is_settled
from keel.workspace.watcher import Watcher

MAX_WATCHES = 4000
"""Further paths are checked with `stat`, since the user's other programs need watches too."""
WARM_UP_CHECKS = 10
"""Closing a watcher blocks for milliseconds, which a run of a few steps would not win back."""


class StampCache:
    """Caches a stamp only if the file, and every folder above it, is watched.

    Any other path is checked with `stat` each time, as is one that leads through a symlink.
    """

    def __init__(self) -> None:
        self._watcher: Watcher | None = None
        self._checks, self._is_closed = 0, False
        self._is_current = False
        self._owners: dict[tuple[int, int], str] = {}
        """The path by which each device and inode was last watched."""
        self._stamps: dict[str, FileStamp | None] = {}
        self._watched: set[str] = set()
        self._unwatchable: set[str] = set()
        self._folders: set[str] = set()
        self._dependents: dict[str, set[str]] = {}
        """The paths that each event outdates. Keys are case-folded, as folders may ignore case."""

    @contextmanager
    def current(self) -> Iterator[None]:
        """Catch up on all changes so far, and use the cache in the block, which must not await."""
        was_current = self._is_current
        self._is_current = was_current or self._catch_up()
        try:
            yield
        finally:
            self._is_current = was_current

    def get(self, path: str) -> FileStamp | None:
        """Return what `file_stamp` would. Outside a `current` block, it simply calls that."""
        if not self._is_current:
            return file_stamp(path)
        if path in self._stamps:
            return self._stamps[path]
        trigger = None if path in self._unwatchable else self._watch_from_root(path)
        stamp = file_stamp(path)
        if trigger is None:
            self._unwatchable.add(path)
        elif is_settled(stamp):
            self._stamps[path] = stamp
            self._dependents.setdefault(trigger.casefold(), set()).add(path)
        return stamp

    def clear(self) -> None:
        if self._watcher and len(self._owners) >= MAX_WATCHES:  # Many may be of no use by now.
            self._watcher.close()
            self._watcher, self._owners = Watcher(), {}
        for cache in (
            self._stamps,
            self._watched,
            self._unwatchable,
            self._folders,
            self._dependents,
        ):
            cache.clear()

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher, self._is_closed = None, True

    def _catch_up(self) -> bool:
        """Drop what has changed, and return False if nothing can be watched."""
        if self._watcher is None:
            self._checks += 1
            if self._is_closed or self._checks <= WARM_UP_CHECKS:
                return False
            self._watcher = Watcher()
        changed = self._watcher.changed_paths()
        if changed is None or not self._folders.isdisjoint(map(str.casefold, changed)):
            self.clear()
        else:
            for path in changed:
                # A folder's own stamp changes with its entries.
                for trigger in (path, path.rpartition("/")[0] or "/"):
                    for dependent in self._dependents.pop(trigger.casefold(), ()):
                        self._stamps.pop(dependent, None)
                        if dependent.casefold() not in self._folders:
                            self._watched.discard(dependent)
        return self._watch("/")

    def _watch_from_root(self, path: str) -> str | None:
        """Return the path or its first missing ancestor, or None if a change could be missed.

        Each folder is watched before its entry is looked at, so no change falls in between.
        """
        names, current = path.split("/"), ""
        if names[0] or not {"", ".", ".."}.isdisjoint(names[1:]):
            return None
        for name in names[1:]:
            current = f"{current}/{name}"
            try:
                if not self._watch(current):
                    return None
            except FileNotFoundError:
                break
            except OSError:
                return None
        return current

    def _watch(self, path: str) -> bool:
        if path in self._watched:
            return True
        assert self._watcher
        status = os.lstat(path)
        inode, is_folder = (status.st_dev, status.st_ino), stat.S_ISDIR(status.st_mode)
        owner = self._owners.get(inode, path)
        # An inode has one watch, whose events cannot name both of two links or mounts.
        is_shared = owner != path and owner in self._watched
        is_full = inode not in self._owners and len(self._owners) >= MAX_WATCHES
        if is_shared or is_full or not (is_folder or stat.S_ISREG(status.st_mode)):
            return False
        if not (self._watcher.watch(path) if is_folder else self._watcher.watch_file(path)):
            return False
        self._owners[inode] = path
        self._watched.add(path)
        if is_folder:
            self._folders.add(path.casefold())
        else:
            self._dependents.setdefault(path.casefold(), set()).add(path)
        return True
