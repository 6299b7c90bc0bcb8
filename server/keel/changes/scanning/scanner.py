"""Compares a workspace folder with its snapshot, and brings the snapshot up to date.

It runs in a thread. Paths are bytes here, because a scan handles hundreds of thousands.
"""

import os
import stat
import sys
import threading
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from keel.birth_time import birth_time_ns
from keel.changes.ignore_rules import (
    IGNORE_FILE,
    IgnoreRules,
    is_installation_or_cache,
    is_tagged_as_cache,
)
from keel.changes.scanning.differences import (
    Difference,
    Observation,
    Stamp,
    is_earlier,
    last_change_ns,
    pack_stamp,
)
from keel.store.contents import MAX_FILE_BYTES, Contents
from keel.store.snapshot import Snapshot, SnapshotEntry
from keel.workspace.watcher import Watcher

MAX_ENTRIES, MAX_BYTES = 500_000, 2 * 2**30
MAX_IGNORED_ENTRIES, MAX_IGNORED_BYTES = 50_000, 500 * 2**20
"""Ignored data has a budget of its own, so that it never crowds out source files."""
_SMALL_FILE_BYTES = 2**18
"""Ignore rules are slow, so a smaller file is counted as its folder is."""
VERSION_CONTROL_FOLDERS = frozenset({".git", ".hg", ".svn", ".jj"})
_NEVER_COPIED = frozenset(map(os.fsencode, VERSION_CONTROL_FOLDERS))
_CHANGES_THE_RULES = frozenset({os.fsencode(IGNORE_FILE), b".git"})
_SEPARATOR = os.sep.encode()
_OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_BINARY", "O_NONBLOCK"))


class TooManyFilesError(Exception):
    pass


class ScanStoppedError(Exception):
    pass


@dataclass
class ScanResult:
    differences: list[Difference] = field(default_factory=list)
    repositories: set[Path] = field(default_factory=set)
    """The roots of the git repositories that the scan came across."""
    copied: set[tuple[int, int]] = field(default_factory=set)
    """The identities of the changed files that the snapshot had a copy of."""


@dataclass(slots=True)
class _Budget:
    entries: int
    bytes: int


class _Folder(NamedTuple):
    path: bytes
    is_ignored: bool
    reports: bool
    """False if nobody asked for differences, or if the snapshot did not cover the folder."""


class Scanner:
    def __init__(
        self, root: Path, snapshot: Snapshot, contents: Contents, excluded: Collection[Path]
    ) -> None:
        self._root, self._snapshot, self._contents = os.fsencode(root), snapshot, contents
        self._excluded = set(map(os.fsencode, excluded))
        self._rules = IgnoreRules(root)
        self._watcher: Watcher | None = None
        self._is_watching = False
        """True while the watcher is known to report every change since the last scan."""
        self._hard_linked: set[bytes] = set()
        """A write through another link raises no event here, so these are always checked."""
        self._budgets: dict[bool, _Budget] = {}
        """What is left for ignored entries, and for the others."""
        self._result = ScanResult()
        self.stop = threading.Event()
        """Setting this ends a scan with `ScanStoppedError`."""

    def changed_paths(self) -> set[bytes] | None:
        """Return the paths to pass to `scan`, or None if everything has to be checked."""
        paths = self._watcher.changed_paths() if self._watcher else None
        if paths is None or not self._is_watching:
            return None
        return {*map(os.fsencode, paths), *self._hard_linked}

    def distrust_watcher(self) -> None:
        """Check everything at the next scan, because the result of this one is lost."""
        self._is_watching = False

    def scan(self, paths: set[bytes] | None, report: bool) -> ScanResult:
        """Update the snapshot without committing it. Differences are only kept with `report`."""
        self._result, report = ScanResult(), report and self._snapshot.is_complete
        names = {path.rpartition(_SEPARATOR)[2] for path in paths or ()}
        if paths is None or self._root in paths or names & _CHANGES_THE_RULES:
            self._scan_everything(report)
            return self._result
        linked = set(self._hard_linked)
        self._scan_paths(paths, report)
        if self._hard_linked - linked:  # The file's other name may be anywhere.
            self._scan_everything(report)
        return self._result

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _scan_everything(self, report: bool) -> None:
        self._watcher = self._watcher or Watcher()
        self._rules.reload()
        self._is_watching, self._hard_linked = True, set()
        limits = {False: (MAX_ENTRIES, MAX_BYTES), True: (MAX_IGNORED_ENTRIES, MAX_IGNORED_BYTES)}
        for is_ignored, (max_entries, max_bytes) in limits.items():
            entries, size = self._snapshot.totals(is_ignored)
            self._budgets[is_ignored] = _Budget(max_entries - entries, max_bytes - size)
        self._scan_tree(_Folder(self._root, False, report))

    def _scan_paths(self, paths: set[bytes], report: bool) -> None:
        scanned_trees: set[bytes] = set()
        for path in sorted(paths):
            above, name = os.path.split(path)
            if not scanned_trees.isdisjoint(_ancestors(path, self._root)):
                continue
            if above == self._root:
                folder = _Folder(above, False, report)
            elif (parent := self._snapshot.entry(*os.path.split(above))) and _was_entered(parent):
                folder = _Folder(above, parent.is_ignored, report)
            else:
                continue
            # A write through a memory map may leave the times as they were.
            reread = path not in self._hard_linked
            if subfolder := self._check(folder, name, self._snapshot.entry(above, name), reread):
                scanned_trees.add(path)
                self._scan_tree(subfolder)

    def _scan_tree(self, top: _Folder) -> None:
        assert self._watcher
        pending = [top]
        while pending:
            if self.stop.is_set():
                raise ScanStoppedError
            folder = pending.pop()
            self._is_watching &= self._watcher.watch(os.fsdecode(folder.path))
            try:
                names = os.listdir(folder.path)  # noqa: PTH208
            except (FileNotFoundError, NotADirectoryError):
                names = []
            except PermissionError:
                continue
            known = self._snapshot.children(folder.path)
            for name in {*names, *known}:
                if subfolder := self._check(folder, name, known.get(name)):
                    pending.append(subfolder)

    def _check(
        self, folder: _Folder, name: bytes, old: SnapshotEntry | None, reread: bool = False
    ) -> _Folder | None:
        """Update one entry. If it is a folder that has to be scanned too, return it."""
        path = folder.path + _SEPARATOR + name
        if name == b".git":
            self._result.repositories.add(_to_path(folder.path))
        if path in self._excluded:
            return None
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            status = None
        except PermissionError:
            return None
        if status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            if status.st_nlink > 1:
                self._hard_linked.add(path)
            if reread or not old or old.stamp != pack_stamp(status):
                self._check_file(folder, name, old, status)
            return None
        self._hard_linked.discard(path)
        if status and stat.S_ISDIR(status.st_mode):
            return self._check_folder(folder, name, old, status)
        if old:
            self._replace(folder, name, old, None)
        return None

    def _check_folder(
        self, parent: _Folder, name: bytes, old: SnapshotEntry | None, status: os.stat_result
    ) -> _Folder | None:
        path = parent.path + _SEPARATOR + name
        is_ignored = name in _NEVER_COPIED or self._rules.is_ignored(_to_path(path), is_folder=True)
        was_entered = old is not None and _was_entered(old)
        enters = not is_ignored or not (
            name in _NEVER_COPIED
            or self._may_leave_out(_to_path(path), was_entered)
            or (not was_entered and self._budgets[True].entries <= 0)
        )
        # A folder that only begins or ceases to be left out has not itself changed.
        if old and Stamp.unpack(old.stamp).is_folder and was_entered != enters:
            parent = parent._replace(reports=False)
        stamp = Stamp(status.st_mode)
        if not enters:
            inode = Stamp.unpack(pack_stamp(status)).inode
            stamp = stamp._replace(modified=birth_time_ns(path), inode=inode)
        new = Observation(stamp, is_ignored, b"" if enters else None)
        if not (old and old.stamp == new.stamp.pack()) or (old.is_ignored, was_entered) != (
            is_ignored,
            enters,
        ):
            self._replace(parent, name, old, new)
        return _Folder(path, is_ignored, parent.reports) if enters else None

    def _may_leave_out(self, folder: Path, was_entered: bool) -> bool:
        """A new ignore rule does not end the cover of what may be the user's own files."""
        return self._rules.is_rebuildable(folder) and (
            not was_entered or is_installation_or_cache(folder) or is_tagged_as_cache(folder)
        )

    def _check_file(
        self, folder: _Folder, name: bytes, old: SnapshotEntry | None, status: os.stat_result
    ) -> None:
        if self.stop.is_set():
            raise ScanStoppedError
        path, is_ignored = folder.path + _SEPARATOR + name, folder.is_ignored
        if status.st_size > _SMALL_FILE_BYTES:
            is_ignored = self._rules.is_ignored(_to_path(path))
        room = self._budgets[is_ignored].bytes + ((old.size or 0) if old else 0)
        fits = status.st_size <= min(MAX_FILE_BYTES, max(room, (old.size or 0) if old else 0))
        data = _read(path, status) if fits and name not in _NEVER_COPIED else None
        if not (old or folder.reports) and _has_settled(status):  # As in a first scan.
            return self._add(folder, name, pack_stamp(status), is_ignored, data)
        stamp = Stamp.unpack(pack_stamp(status))
        if not _has_settled(status):
            stamp = stamp._replace(changed=0)
        old_stamp = Stamp.unpack(old.stamp) if old else Stamp(0)
        if (
            old
            and data is None
            and stamp._replace(mode=old_stamp.mode, changed=old_stamp.changed) == old_stamp
        ):
            data = self._snapshot.data(old)  # Its mode no longer lets it be read.
        if old and old_stamp.mode == stamp.mode:
            if data is None or old.size is None:
                is_same = old_stamp._replace(changed=0) == stamp._replace(changed=0)
            else:
                is_same = data == self._snapshot.data(old)
            if is_same:
                self._note_copy(old)
                return self._snapshot.set_stamp(old, stamp.pack())
        return self._replace(folder, name, old, Observation(stamp, is_ignored, data))

    def _replace(
        self, folder: _Folder, name: bytes, old: SnapshotEntry | None, new: Observation | None
    ) -> None:
        path = folder.path + _SEPARATOR + name
        stays_entered = new and new.stamp.is_folder and new.data is not None
        if old and _was_entered(old) and not stays_entered:
            for entry in self._snapshot.descendants(path):
                if folder.reports:
                    self._report(entry.folder + _SEPARATOR + entry.name, entry, None)
                self._remove(entry)
        if folder.reports:
            self._report(path, old, new)
        if old:
            self._remove(old)
        if new:
            self._add(folder, name, new.stamp.pack(), new.is_ignored, new.data)

    def _add(
        self, folder: _Folder, name: bytes, stamp: bytes, is_ignored: bool, data: bytes | None
    ) -> None:
        budget = self._budgets[is_ignored]
        budget.entries -= 1
        budget.bytes -= len(data or b"")
        if budget.entries < 0 and not is_ignored:
            raise TooManyFilesError
        self._snapshot.add(folder.path, name, stamp, is_ignored, data)

    def _remove(self, entry: SnapshotEntry) -> None:
        budget = self._budgets[entry.is_ignored]
        budget.entries += 1
        budget.bytes += entry.size or 0
        self._snapshot.remove(entry)

    def _note_copy(self, entry: SnapshotEntry) -> None:
        if entry.size is not None and not (stamp := Stamp.unpack(entry.stamp)).is_folder:
            self._result.copied.add((stamp.inode, stamp.modified))

    def _report(
        self, raw_path: bytes, entry: SnapshotEntry | None, new: Observation | None
    ) -> None:
        path, old = _to_path(raw_path), None
        if entry:
            self._note_copy(entry)
            old = Observation(
                Stamp.unpack(entry.stamp), entry.is_ignored, self._snapshot.data(entry)
            )
        latest = new or old
        assert latest
        # The rules for a deleted file may have been deleted with it.
        is_ignored = (not new and latest.is_ignored) or self._rules.is_ignored(
            path, latest.stamp.is_folder
        )
        before = old.version(self._contents) if old else None
        after = new.version(None if is_ignored else self._contents) if new else None
        if before != after:
            identity = latest.stamp.inode, latest.stamp.modified
            found = Difference(path, before, after, is_ignored, last_change_ns(path), identity)
            if new and not new.stamp.is_folder and not (old and old.stamp.inode == new.stamp.inode):
                found = replace(found, is_new_file=True)
            self._result.differences.append(found)


def _read(path: bytes, status: os.stat_result) -> bytes | None:
    try:
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(path)  # noqa: PTH115
        descriptor = os.open(path, _OPEN_FLAGS)
        try:
            return os.read(descriptor, status.st_size + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return None


def _was_entered(entry: SnapshotEntry) -> bool:
    return entry.size is not None and Stamp.unpack(entry.stamp).is_folder


def _has_settled(status: os.stat_result) -> bool:
    """False while a second change might leave the file's times as they are."""
    # On Windows, ctime is when the file was created.
    changed = status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns
    return is_earlier(changed, time.time_ns())


def _ancestors(path: bytes, root: bytes) -> Iterator[bytes]:
    while len(path := path.rpartition(_SEPARATOR)[0]) > len(root):
        yield path


def _to_path(path: bytes) -> Path:
    return Path(os.fsdecode(path))
