"""Records what commands change, by scanning the workspace before and after each.

A running command is an unfinished change in the store. So whichever process scans next credits
what it finds to the right command, even if that command's own process has died.
"""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Collection, Coroutine, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace as replace_field

from keel.changes.current import FILE_ERRORS, Content, read_saved
from keel.changes.ignore_rules import IgnoreRules
from keel.changes.liveness import Writer
from keel.changes.scanning.attribution import OpenCheckpoint
from keel.changes.scanning.folder_snapshot import FolderSnapshot
from keel.changes.scanning.scan_recorder import ScanRecorder
from keel.changes.text_forms import BufferForm
from keel.conversation.errors import KeelError
from keel.permissions.sensitive_files import keel_data_paths
from keel.store.change_records import ChangeRecords
from keel.store.change_types import (
    Author,
    Change,
    ChangeDetails,
    Source,
)
from keel.store.contents import Contents
from keel.store.snapshot import DamagedSnapshotError, SnapshotCursor, SnapshotEntry
from keel.workspace.buffers import Buffer

_logger = logging.getLogger(__name__)

_LATE_SAVE_SECONDS = 5
"""How long after a scan an editor may still report that the change was its user's save."""
_SNAPSHOT_LOST = "ran while Keel's copy of the workspace was lost, so some changes may remain."


class Listing(NamedTuple):
    cursor: SnapshotCursor
    entries: list[SnapshotEntry]
    repositories: list[Path]


class Checkpoints:
    def __init__(self, records: ChangeRecords, contents: Contents, writer: Writer) -> None:
        self._records, self._contents, self._writer = records, contents, writer
        self._recorder = ScanRecorder(records)
        self._folders: dict[Path, FolderSnapshot] = {}
        self._ignore_rules: dict[Path, IgnoreRules] = {}
        self._roots_scanned: set[Path] = set()
        self._running: set[int] = set()
        self._first_scans: dict[Path, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.times_recorded = 0
        """Grows whenever a scan has found a change."""

    def prepare(self, roots: Iterable[Path]) -> None:
        """Begin the first scan of each folder, so that the first command need not wait for it."""
        for root in roots:
            if root not in self._folders:
                self._first_scans[root] = self._start(self._scan(self._folder(root)))

    def ignore_rules(self, root: Path) -> IgnoreRules:
        """Return a folder's rules as they are now. Scans have their own, in their thread."""
        rules = self._ignore_rules.setdefault(root, IgnoreRules(root))
        rules.reload()
        return rules

    async def covered(self, roots: Collection[Path]) -> list[Path]:
        """Return the folders that are small enough for checkpoints. It waits for a first scan."""
        for root in roots:
            if root not in self._roots_scanned:
                await self._scan(self._folder(root))
                self._roots_scanned.add(root)
        return [root for root in roots if not self._folder(root).is_too_large]

    async def listing(self, root: Path, cursor: SnapshotCursor | None) -> Listing:
        """Return the paths in a covered folder that are new or changed since the cursor."""
        async with (folder := self._folder(root)).locked():
            await self._scan_while_locked(folder)
            return Listing(*await folder.entries_since(cursor), folder.repositories())

    async def repositories(self, roots: Collection[Path]) -> set[Path]:
        """Return the roots of the repositories that the last scans of these folders saw."""
        found: set[Path] = set()
        for folder in map(self._folder, roots):
            async with folder.locked():
                found.update(folder.repositories())
        return found

    async def begin(
        self, author: Author, source: Source, details: ChangeDetails, roots: Collection[Path]
    ) -> Change:
        """Take the checkpoint before a command. `end` must follow."""
        for root in roots:
            await self._scan(self._folder(root))
        covered = (os.fsencode(root) for root in roots if not self._folder(root).is_too_large)
        details = replace_field(details, roots=tuple(covered))
        change = self._records.begin(author, source, details, self._writer.register())
        self._writer.record_time_of_death()
        self._running.add(change.id)
        return change

    def end(self, change: Change) -> asyncio.Task[None]:
        """Take the checkpoint after a command, in a task, so that Stop cannot cut it short."""
        return self._start(self.finish(change))

    async def finish(self, change: Change) -> None:
        try:
            for root in change.roots:
                await self._scan(self._folder(root))
            self._records.finish(change.id)
        finally:
            self._running.discard(change.id)

    def is_abandoned(self, change: Change) -> bool:
        """True if nobody is going to finish a command's change."""
        if change.writer == self._writer.name:
            return change.id not in self._running
        return not self._writer.is_alive(change.writer or "")

    async def catch_up(self, roots: Collection[Path]) -> None:
        """Record what the commands and jobs that are still running have changed so far."""
        await asyncio.gather(*self._tasks - {*self._first_scans.values()}, return_exceptions=True)
        for folder in self._watched_folders(roots):
            await self._scan(folder)

    @asynccontextmanager
    async def excluding(self, paths: Collection[Path]) -> AsyncIterator[None]:
        """Keep what Keel itself writes to these paths from being credited to a running command."""
        async with AsyncExitStack() as stack:
            for folder in (folders := self._watched_folders(paths)):
                await stack.enter_async_context(folder.locked())
                await self._scan_while_locked(folder)
            try:
                yield
            finally:
                for folder in folders:
                    await self._scan_while_locked(folder, excluded=set(paths))

    def editing_began(self, path: Path) -> None:
        """Record what a running command has written so far, which the user is now building on."""
        with suppress(KeelError):
            for folder in self._watched_folders([path]):
                self._start(self._scan(folder))

    def user_saved(self, path: Path, buffer: Buffer | None) -> None:
        """Keep what the user wrote from being credited to a command, even by an earlier scan."""
        since = time.time() - _LATE_SAVE_SECONDS
        with suppress(KeelError, *FILE_ERRORS):
            if not (
                (folders := self._watched_folders([path]))
                or self._recorder.scanned_since(path, since)
            ):
                return
            saved = on_disk = read_saved(path)
            if buffer and on_disk.version and on_disk.data is not None:
                data = BufferForm.of(buffer, on_disk.data).encode(buffer.text)
                if not on_disk.resembles(typed := Content.of_file(data, on_disk.version.mode)):
                    saved = typed  # The command has already written over the save.
            if not (version := saved.version):
                return
            if saved.data is not None:
                self._contents.put(saved.data)

            async def scan_and_correct(folder: FolderSnapshot) -> None:
                async with folder.locked():  # A scan that is under way does not know of the save.
                    self._recorder.subtract_save(path, version, on_disk.version, since)
                    await self._scan_while_locked(folder)

            self._recorder.subtract_save(path, version, on_disk.version, since)
            for folder in folders:
                folder.saves[path] = version
                self._start(scan_and_correct(folder))

    async def close(self) -> None:
        for task in self._first_scans.values():
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for folder in self._folders.values():
            folder.close()

    def _folder(self, root: Path) -> FolderSnapshot:
        if root not in self._folders:
            store = self._records.store
            own = [*keel_data_paths(), *store.own_paths()]
            self._folders[root] = FolderSnapshot(root, store.folder, self._contents, own)
        return self._folders[root]

    def _watched_folders(self, paths: Collection[Path]) -> list[FolderSnapshot]:
        """Return the folders that hold any of the paths, and in which a command is running."""
        roots = {root for change in self._records.unfinished() for root in change.roots}
        holding = (root for root in roots if any(path.is_relative_to(root) for path in paths))
        return [self._folder(root) for root in sorted(holding)]

    async def _scan(self, folder: FolderSnapshot) -> None:
        async with folder.locked():
            await self._scan_while_locked(folder)

    async def _scan_while_locked(
        self, folder: FolderSnapshot, excluded: Collection[Path] = ()
    ) -> None:
        try:
            await self._scan_and_record(folder, excluded)
        except DamagedSnapshotError:
            await self._scan_and_record(folder, excluded)

    async def _scan_and_record(self, folder: FolderSnapshot, excluded: Collection[Path]) -> None:
        checkpoints = [
            OpenCheckpoint(change, self._died_at_ns(change))
            for change in self._records.unfinished()
            if folder.root in change.roots
        ]
        async with folder.scan(report=bool(checkpoints)) as findings:
            for checkpoint in checkpoints if findings.is_first_scan else ():
                self._records.add_notes(checkpoint.change.id, [_SNAPSHOT_LOST])
            if not findings.is_empty:
                self.times_recorded += 1
                with self._records.store.transaction():
                    self._recorder.record(folder.root, findings, checkpoints, excluded)

    def _died_at_ns(self, change: Change) -> int | None:
        return self._writer.died_at_ns(change.writer or "") if self.is_abandoned(change) else None

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def forget(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                _logger.warning("A scan of the workspace failed", exc_info=error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(forget)
        return task
