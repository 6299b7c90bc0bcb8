"""Compares a workspace folder with its snapshot, and brings the snapshot up to date.

It runs in a thread. Paths are bytes here, because a first scan handles hundreds of thousands.
"""

import os
import stat
import struct
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from keel.changes.current import stat_digest
from keel.changes.ignore_rules import IGNORE_FILE, IgnoreRules
from keel.store.change_types import Version
from keel.store.contents import MAX_FILE_BYTES, Contents, content_digest
from keel.store.snapshot import Snapshot, SnapshotEntry
from keel.workspace.watcher import Watcher

MAX_ENTRIES, MAX_BYTES = 500_000, 2 * 2**30
MAX_IGNORED_ENTRIES, MAX_IGNORED_BYTES = 50_000, 500 * 2**20
"""Ignored data has a budget of its own, so that it never crowds out source files."""
_SMALL_FILE_BYTES = 2**18
"""Ignore rules are slow, so a smaller file is counted as its folder is, until it changes."""
_VERSION_CONTROL_FOLDERS = frozenset({b".git", b".hg", b".svn", b".jj"})
_SEPARATOR = os.sep.encode()
_STAMP = struct.Struct("<IqqqQ")
# File times move in ticks, so a second change this soon after the first may not show.
_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9
_OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_BINARY", "O_NONBLOCK"))


class TooManyFilesError(Exception):
    pass


class ScanStoppedError(Exception):
    pass


class _Stamp(NamedTuple):
    mode: int
    size: int
    modified: int
    changed: int
    inode: int


@dataclass(frozen=True, slots=True)
class Difference:
    path: Path
    before: Version | None
    after: Version | None
    is_ignored: bool
    changed_at_ns: int
    """For a path that is gone, this is when its folder last changed."""
    inode: int = 0
    moved_from: Path | None = None


@dataclass
class ScanResult:
    differences: list[Difference] = field(default_factory=list)
    repositories: set[Path] = field(default_factory=set)
    """The roots of the git repositories that the scan came across."""


@dataclass(slots=True)
class _Budget:
    entries: int
    bytes: int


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
        self._result, self._is_reporting = ScanResult(), False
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
        self._result, self._is_reporting = ScanResult(), report and self._snapshot.is_complete
        names = {os.path.basename(path) for path in paths or ()}  # noqa: PTH119
        if paths is None or self._root in paths or names & {os.fsencode(IGNORE_FILE), b".git"}:
            self._scan_everything()
        else:
            linked = set(self._hard_linked)
            self._scan_paths(paths)
            if self._hard_linked - linked:  # The file's other name may be anywhere.
                self._scan_everything()
        return self._result

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _scan_everything(self) -> None:
        self._watcher = self._watcher or Watcher()
        self._rules.reload()
        self._is_watching, self._hard_linked = True, set()
        limits = {False: (MAX_ENTRIES, MAX_BYTES), True: (MAX_IGNORED_ENTRIES, MAX_IGNORED_BYTES)}
        for is_ignored, (max_entries, max_bytes) in limits.items():
            entries, size = self._snapshot.totals(is_ignored)
            self._budgets[is_ignored] = _Budget(max_entries - entries, max_bytes - size)
        self._scan_tree(self._root, is_ignored=False)

    def _scan_paths(self, paths: set[bytes]) -> None:
        scanned: set[bytes] = set()
        for path in sorted(paths):
            folder, name = os.path.split(path)
            parent = None if folder == self._root else self._snapshot.entry(*os.path.split(folder))
            is_known = folder == self._root or (parent and _was_entered(parent))
            if is_known and scanned.isdisjoint(_ancestors(path, self._root)):
                old, is_ignored = self._snapshot.entry(folder, name), bool(parent and parent[3])
                # A write through a memory map may leave the times as they were.
                reread = path not in self._hard_linked
                if subfolder := self._check(folder, name, old, is_ignored, reread):
                    scanned.add(path)
                    self._scan_tree(*subfolder)

    def _scan_tree(self, top: bytes, is_ignored: bool, is_new_to_us: bool = False) -> None:
        pending = [(top, is_ignored, is_new_to_us)]
        was_reporting = self._is_reporting
        while pending:
            folder, is_ignored, is_new_to_us = pending.pop()
            assert self._watcher
            self._is_watching &= self._watcher.watch(os.fsdecode(folder))
            try:
                names = os.listdir(folder)  # noqa: PTH208
            except (FileNotFoundError, NotADirectoryError):
                names = []
            except PermissionError:
                continue
            self._is_reporting = was_reporting and not is_new_to_us
            known = self._snapshot.children(folder)
            for name in {*names, *known}:
                if subfolder := self._check(folder, name, known.get(name), is_ignored):
                    pending.append((subfolder[0], subfolder[1], is_new_to_us or subfolder[2]))
        self._is_reporting = was_reporting

    def _check(
        self,
        folder: bytes,
        name: bytes,
        old: SnapshotEntry | None,
        in_ignored_folder: bool,
        reread: bool = False,
    ) -> tuple[bytes, bool, bool] | None:
        """Update one entry. For a folder to enter, return the arguments of `_scan_tree`."""
        if self.stop.is_set():
            raise ScanStoppedError
        path = folder + _SEPARATOR + name
        if name in _VERSION_CONTROL_FOLDERS or path in self._excluded:
            if name == b".git":
                self._result.repositories.add(_to_path(folder))
            return None
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            status = None
        except PermissionError:
            return None
        if status and stat.S_ISDIR(status.st_mode):
            return self._check_folder(path, old, status)
        if status is None or not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            self._hard_linked.discard(path)
            if old:
                self._replace(path, old, None)
            return None
        if status.st_nlink > 1:
            self._hard_linked.add(path)
        if reread or not old or old.stamp != _pack(status):
            self._check_file(path, old, status, in_ignored_folder)
        return None

    def _check_folder(
        self, path: bytes, old: SnapshotEntry | None, status: os.stat_result
    ) -> tuple[bytes, bool, bool] | None:
        is_ignored = self._rules.is_ignored(folder := _to_path(path), is_folder=True)
        was_folder = old is not None and stat.S_ISDIR(_unpack(old).mode)
        was_entered = old is not None and _was_entered(old)
        is_over_budget = is_ignored and not was_entered and self._budgets[True].entries <= 0
        enters = not (is_over_budget or (is_ignored and self._rules.is_rebuildable(folder)))
        stamp = _STAMP.pack(status.st_mode, 0, 0, 0, 0)
        if not old or (old.stamp, old.is_ignored, was_entered) != (stamp, is_ignored, enters):
            # A folder that only begins or ceases to be left out has not itself changed.
            is_quiet = was_folder and was_entered != enters
            new = _NewEntry(stamp, is_ignored, b"" if enters else None, status.st_ctime_ns)
            self._replace(path, old, new, is_quiet)
        return (path, is_ignored, was_folder and not was_entered) if enters else None

    def _check_file(
        self, path: bytes, old: SnapshotEntry | None, status: os.stat_result, is_ignored: bool
    ) -> None:
        if status.st_size > _SMALL_FILE_BYTES:
            is_ignored = self._rules.is_ignored(_to_path(path))
        was_copied = old is not None and old.size is not None
        fits = status.st_size <= MAX_FILE_BYTES and (
            was_copied or (not old and status.st_size <= self._budgets[is_ignored].bytes)
        )
        data = _read(path, status) if fits else None
        stamp = _pack(status, trust_time=_has_settled(status))
        if old and _unpack(old).mode == status.st_mode:
            is_same_file = _unpack(old)._replace(changed=0) == _stamp_of(status)._replace(changed=0)
            if is_same_file if data is None else data == self._snapshot.data(old):
                return self._snapshot.set_stamp(old, stamp)
        return self._replace(path, old, _NewEntry(stamp, is_ignored, data, status.st_ctime_ns))

    def _replace(
        self, path: bytes, old: SnapshotEntry | None, new: "_NewEntry | None", quiet: bool = False
    ) -> None:
        is_reporting = self._is_reporting and not quiet
        stays_entered = new and stat.S_ISDIR(_unpack(new).mode) and new.data is not None
        if old and _was_entered(old) and not stays_entered:
            for entry in self._snapshot.descendants(path):
                if is_reporting:
                    self._report(entry.folder + _SEPARATOR + entry.name, entry, None)
                self._remove(entry)
        if is_reporting:
            self._report(path, old, new)
        if old:
            self._remove(old)
        if new:
            budget = self._budgets[new.is_ignored]
            budget.entries, budget.bytes = budget.entries - 1, budget.bytes - len(new.data or b"")
            if budget.entries < 0 and not new.is_ignored:
                raise TooManyFilesError
            self._snapshot.add(*os.path.split(path), new.stamp, new.is_ignored, new.data)

    def _remove(self, entry: SnapshotEntry) -> None:
        budget = self._budgets[bool(entry.is_ignored)]
        budget.entries, budget.bytes = budget.entries + 1, budget.bytes + (entry.size or 0)
        self._snapshot.remove(entry)

    def _report(self, raw_path: bytes, old: SnapshotEntry | None, new: "_NewEntry | None") -> None:
        path, stamp = _to_path(raw_path), _unpack(new or old)
        # The rules for a deleted file may have been deleted with it.
        is_ignored = bool(old and not new and old.is_ignored) or self._rules.is_ignored(
            path, stat.S_ISDIR(stamp.mode)
        )
        before = self._version(_unpack(old), self._snapshot.data(old), True) if old else None
        after = self._version(stamp, new.data, copy=not is_ignored) if new else None
        if before != after:
            changed_at = new.changed_at_ns if new else _last_change_above(path)
            difference = Difference(path, before, after, is_ignored, changed_at, stamp.inode)
            self._result.differences.append(difference)

    def _version(self, stamp: _Stamp, data: bytes | None, copy: bool) -> Version | None:
        mode = stat.S_IMODE(stamp.mode)
        if stat.S_ISDIR(stamp.mode):
            return None if data is None else Version(mode=mode, kind="folder")
        if data is None:
            return Version(stat_digest(stamp.inode, stamp.size, stamp.modified), mode)
        digest = self._contents.put(data) if copy else content_digest(data)
        return Version(digest, kind="link") if stat.S_ISLNK(stamp.mode) else Version(digest, mode)


class _NewEntry(NamedTuple):
    stamp: bytes
    is_ignored: bool
    data: bytes | None
    changed_at_ns: int


def _read(path: bytes, status: os.stat_result) -> bytes | None:
    with suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(path)  # noqa: PTH115
        descriptor = os.open(path, _OPEN_FLAGS)
        try:
            return os.read(descriptor, status.st_size + 1)
        finally:
            os.close(descriptor)
    return None


def _pack(status: os.stat_result, trust_time: bool = True) -> bytes:
    """Without `trust_time` the stamp matches no later one, so that the file is read again."""
    changed = status.st_ctime_ns if trust_time else 0
    inode = status.st_ino & (2**64 - 1)
    return _STAMP.pack(status.st_mode, status.st_size, status.st_mtime_ns, changed, inode)


def _stamp_of(status: os.stat_result) -> _Stamp:
    return _Stamp._make(_STAMP.unpack(_pack(status)))


def _unpack(entry: SnapshotEntry | _NewEntry | None) -> _Stamp:
    assert entry
    return _Stamp._make(_STAMP.unpack(entry.stamp))


def _was_entered(entry: SnapshotEntry) -> bool:
    return entry.size is not None and stat.S_ISDIR(_unpack(entry).mode)


def _has_settled(status: os.stat_result) -> bool:
    # On Windows, ctime is when the file was created.
    changed = status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns
    return time.time_ns() - changed > (_TICK_NS if changed % 10**9 else _COARSE_TICK_NS)


def _last_change_above(path: Path) -> int:
    for folder in path.parents:
        with suppress(OSError):
            return folder.lstat().st_ctime_ns
    return 0


def _ancestors(path: bytes, root: bytes) -> Iterator[bytes]:
    while len(path := os.path.dirname(path)) > len(root):  # noqa: PTH120
        yield path


def _to_path(path: bytes) -> Path:
    return Path(os.fsdecode(path))
