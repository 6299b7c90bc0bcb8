"""Finds what has changed in one workspace folder since any Keel process last looked."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace as replace_field

from keel.changes.git_versions import changed_paths
from keel.changes.scanning.arrivals import with_origins
from keel.changes.scanning.differences import Difference
from keel.changes.scanning.head_moves import HeadMove, follow_repositories, subtract_checkout
from keel.changes.scanning.left_out import follow_left_out
from keel.changes.scanning.moves import pair_moves
from keel.changes.scanning.scanner import Scanner, ScanStoppedError, TooManyFilesError
from keel.changes.scanning.stashes import StashEntry, changed_entries, read_stashes
from keel.locations import ensure_private_folder
from keel.store.change_types import GitHead, Version, same_content
from keel.store.contents import Contents
from keel.store.snapshot import Snapshot, SnapshotCursor, SnapshotEntry
from keel.workspace.folders import repository_root
from keel.workspace.git import read_git_head

_POLL_SECONDS = 0.005


@dataclass
class Findings:
    differences: list[Difference] = field(default_factory=list)
    overwritten: list[Difference] = field(default_factory=list)
    """Uncommitted work that was overwritten when HEAD moved."""
    head_moves: list[HeadMove] = field(default_factory=list)
    committed: set[Path] = field(default_factory=set)
    """The files that differ between the commits that HEAD moved from and to."""
    stashes: list[StashEntry] = field(default_factory=list)
    heads: dict[Path, GitHead] = field(default_factory=dict)
    """Where each repository's HEAD was when these changes were made."""
    deleted_folders: list[Path] = field(default_factory=list)
    """These were not entered, so Keel has no copy of them."""
    is_first_scan: bool = False
    """True if there was no snapshot to compare with."""

    @property
    def is_empty(self) -> bool:
        in_git = self.head_moves or self.stashes
        return not (self.differences or self.overwritten or self.deleted_folders or in_git)

    def head_for(self, path: Path) -> GitHead | None:
        head = next((self.heads[folder] for folder in path.parents if folder in self.heads), None)
        return head and replace_field(head, stashes=())


class FolderSnapshot:
    def __init__(
        self, root: Path, store_folder: Path, contents: Contents, excluded: Collection[Path]
    ) -> None:
        self.root, self._contents = root, contents
        self._snapshot = Snapshot(store_folder, root)
        self._scanner = Scanner(root, self._snapshot, contents, excluded)
        self._task_lock = asyncio.Lock()
        self._process_lock = FileLock(self._snapshot.lock_file, blocking=False, thread_local=False)
        self.is_too_large = False
        self.saves: dict[Path, Version] = {}
        """What the user has saved from the editor since the last scan."""

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Keep other tasks and other processes from scanning."""
        async with self._task_lock:
            while not self._try_to_lock():
                await asyncio.sleep(_POLL_SECONDS)
            try:
                yield
            finally:
                self._process_lock.release()

    @asynccontextmanager
    async def scan(self, report: bool) -> AsyncIterator[Findings]:
        """Yield what has changed. If the block fails, the next scan finds it again.

        Call it under `locked`. Without `report`, the snapshot only catches up.
        """
        if self.is_too_large:
            yield Findings()
            return
        with self._dropped_on_failure():
            findings = await self._scan(report)
            yield findings
            self._snapshot.commit()

    async def entries_since(
        self, cursor: SnapshotCursor | None
    ) -> tuple[SnapshotCursor, list[SnapshotEntry]]:
        """Call it under `locked`, after a scan."""
        with self._snapshot.guard_access():
            if cursor:
                return self._snapshot.entries_since(cursor)
            listing = asyncio.ensure_future(asyncio.to_thread(self._snapshot.entries_since, None))
            try:
                return await asyncio.shield(listing)
            finally:  # The connection must be free before the lock is.
                await asyncio.wait([listing])

    def repositories(self) -> list[Path]:
        """Call it under `locked`, after a scan."""
        with self._snapshot.guard_access():
            return list(self._snapshot.repositories())

    def close(self) -> None:
        self._scanner.close()
        self._snapshot.close()

    async def _scan(self, report: bool) -> Findings:
        self._snapshot.open()
        paths = self._scanner.changed_paths() if self._snapshot.is_complete else None
        if paths == set() and not self._moved_heads(set()):
            return Findings()
        self._scanner.stop.clear()
        scanning = asyncio.ensure_future(asyncio.to_thread(self._find, paths, report))
        try:
            return await asyncio.shield(scanning)
        except asyncio.CancelledError:
            self._scanner.stop.set()
            await asyncio.gather(scanning, return_exceptions=True)
            raise

    def _find(self, paths: set[bytes] | None, report: bool) -> Findings:
        snapshot = self._snapshot
        was_complete = snapshot.is_complete
        try:
            result = self._scanner.scan(paths, report)
        except TooManyFilesError:
            self.is_too_large = True
            self._scanner.close()
            return Findings()
        except ScanStoppedError:
            if not report:  # A short run does not have to begin the first scan again.
                snapshot.commit()
            raise
        if paths is None and (enclosing := repository_root(self.root)):
            result.repositories.add(enclosing)
        findings = Findings(heads=snapshot.repositories())
        moves = self._moved_heads(result.repositories)
        for move in moves:
            snapshot.set_repository(move.root, move.new)
        if not was_complete:
            snapshot.mark_complete()
            findings.is_first_scan = True
        elif report:
            differences = with_origins(list(self._without_saves(result.differences)), result.copied)
            left_out = follow_left_out(list(differences))
            moves = follow_repositories(moves, left_out.destinations)
            self._classify(left_out.others, moves, findings)
            findings.differences += sorted(left_out.moves, key=lambda d: d.path)
            findings.deleted_folders = left_out.deleted
        return findings

    def _moved_heads(self, found: set[Path]) -> list[HeadMove]:
        known = self._snapshot.repositories()
        moves = []
        for root in sorted({*known, *found}):
            new = read_git_head(root) if os.path.lexists(root / ".git") else None
            new = new and replace_field(new, stashes=read_stashes(root))
            if new != known.get(root):
                moves.append(HeadMove(root, known.get(root, GitHead()), new))
        return moves

    def _without_saves(self, differences: list[Difference]) -> Iterator[Difference]:
        for difference in differences:
            if (saved := self.saves.get(difference.path)) is None:
                yield difference
            elif not same_content(saved, difference.after):
                yield replace(difference, before=saved)

    def _classify(
        self, differences: list[Difference], moves: list[HeadMove], findings: Findings
    ) -> None:
        moved = {m.root: m for m in moves if m.new is None or m.new.commit != m.old.commit}
        findings.head_moves = list(moved.values())
        for move in moves:
            if move.new and not move.is_new_repository:
                findings.stashes += changed_entries(move.root, move.old, move.new)
                if move.root in moved and move.new.commit and differences:
                    findings.committed |= changed_paths(move.root, move.old.commit, move.new.commit)
        checkouts = {root: m for root, m in moved.items() if m.new and not m.only_committed}
        findings.heads = {move.root: move.old for move in moves} | findings.heads
        findings.heads |= {root: move.new for root, move in checkouts.items() if move.new}
        by_repository: dict[Path | None, list[Difference]] = defaultdict(list)
        for difference in differences:
            above = difference.path.parents if checkouts else ()
            root = next((folder for folder in above if folder in findings.heads), None)
            by_repository[root].append(difference)
        own = []
        for root, group in by_repository.items():
            if root is None or root not in checkouts:
                own += group
                continue
            for difference, overwrote in subtract_checkout(checkouts[root], group, self._contents):
                (findings.overwritten if overwrote else own).append(difference)
        findings.differences = pair_moves(sorted(own, key=lambda d: d.path), self._contents)

    @contextmanager
    def _dropped_on_failure(self) -> Iterator[None]:
        saves = dict(self.saves)
        try:
            with self._snapshot.guard_access():
                yield
        except BaseException:
            self._scanner.distrust_watcher()
            self._snapshot.close()
            raise
        self.saves = {path: new for path, new in self.saves.items() if saves.get(path) != new}

    def _try_to_lock(self) -> bool:
        with self._snapshot.guard_access(), suppress(Timeout):
            ensure_private_folder(self._snapshot.lock_file.parent)
            self._process_lock.acquire()
            return True
        return False
