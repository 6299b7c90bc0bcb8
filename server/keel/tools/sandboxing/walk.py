"""Lists folder trees that have no snapshot, and later only what is new in them."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakSet

from keel.changes.scanning.differences import is_earlier
from keel.workspace.watcher import Watcher


class Found(NamedTuple):
    path: str
    is_folder: bool
    is_link: bool = False


class _Listing(NamedTuple):
    stamp: tuple[int, int] | None
    """None if the folder had only just changed, so that a second change might not show."""
    entries: set[Found]


class Walker:
    """Shares one watcher among walks, because a user can have only a few."""

    def __init__(self) -> None:
        self._watcher: Watcher | None = None
        self._walks = WeakSet["Walk"]()

    def walk(self, root: str, max_entries: int) -> "Walk":
        self._watcher = self._watcher or Watcher()
        self._walks.add(walk := Walk(root, max_entries, self._watcher))
        return walk

    def collect_changes(self) -> None:
        paths = self._watcher.changed_paths() if self._watcher else set()
        folders = None if paths is None else {*paths, *map(os.path.dirname, paths)}
        for walk in self._walks:
            walk.suspect(folders)

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()


class Walk:
    """Goes through the folders nearest to the root first, and follows no link below the root."""

    def __init__(self, root: str, max_entries: int, watcher: Watcher) -> None:
        self.root, self._room, self._watcher = root, max_entries, watcher
        # A folder has one watch, which reports under one name.
        self._may_watch = os.path.realpath(root) == root
        self._listings: dict[str, _Listing] = {}
        self._to_check = {root}
        self._unwatched: set[str] = set()
        self.is_cut_short = False

    def suspect(self, folders: set[str] | None) -> None:
        """Note the folders that may have changed. None stands for all."""
        listed = self._listings.keys()
        self._to_check |= listed if folders is None else listed & folders

    def new_entries(self, enters: Callable[[str], bool]) -> Iterator[Found]:
        if not (self._to_check or self._unwatched):
            return
        pending = deque(sorted(self._to_check | self._unwatched, key=len))
        self._to_check, self.is_cut_short = set(), False
        while pending:
            folder = pending.popleft()
            old = self._listings.get(folder)
            if old and old.stamp and old.stamp == _stamp(folder):
                continue
            if not old and self._room <= 0:
                self._to_check |= {folder, *pending}
                self.is_cut_short = True
                return
            known, entries = old.entries if old else set(), self._list(folder)
            self._room -= len(entries) - len(known)
            for gone in known - entries:
                self._forget(gone.path)
            yield from sorted(entries - known)
            pending += sorted(e.path for e in entries if e.is_folder and enters(e.path))

    def _list(self, folder: str) -> set[Found]:
        if self._may_watch and self._watcher.watch(folder):
            self._unwatched.discard(folder)
        else:
            self._unwatched.add(folder)
        listing = self._listings[folder] = _Listing(_stamp(folder), set())
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                listing.entries.add(Found(entry.path, is_folder, entry.is_symlink()))
        return listing.entries

    def _forget(self, folder: str) -> None:
        pending = [folder]
        while pending:
            self._unwatched.discard(folder := pending.pop())
            if listing := self._listings.pop(folder, None):
                self._room += len(listing.entries)
                pending += (entry.path for entry in listing.entries if entry.is_folder)


def _stamp(folder: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(folder)  # noqa: PTH116 - paths are text here, for speed
        if is_earlier(status.st_ctime_ns, time.time_ns()):
            return status.st_ino, status.st_ctime_ns
    return None
