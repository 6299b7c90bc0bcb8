"""Records what commands change, by scanning the workspace before and after each.

A running command is an unfinished change in the store. So whichever process scans next credits
what it finds to the right command, even if that command's own process has died.
"""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Coroutine, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace as replace_field

from keel.changes.arrivals import was_moved_in
from keel.changes.attribution import OpenCheckpoint, attribute, doubt_presumed_changes
from keel.changes.current import FILE_ERRORS, Content, read_saved
from keel.changes.differences import Difference
from keel.changes.folder_snapshot import Findings, FolderSnapshot
from keel.changes.head_moves import runs_git
from keel.changes.ignore_rules import IgnoreRules
from keel.changes.liveness import Writer
from keel.changes.stashes import holds_earlier_work, protect_applied
from keel.changes.text_forms import BufferForm
from keel.conversation.errors import KeelError
from keel.conversation.escaping import escape_invisible
from keel.permissions.sensitive_files import keel_data_paths
from keel.store.change_records import ChangeRecords
from keel.store.change_types import (
    Author,
    Caveat,
    Change,
    ChangeDetails,
    FileChange,
    FileDetails,
    Marks,
    Source,
    Version,
    same_content,
)
from keel.store.contents import Contents, content_digest
from keel.store.snapshot import DamagedSnapshotError, SnapshotCursor, SnapshotEntry
from keel.workspace.buffers import Buffer

_logger = logging.getLogger(__name__)

_LATE_SAVE_SECONDS = 5
"""How long after a scan an editor may still report that the change was its user's save."""
_NOT_KEPT = "deleted {}, which Keel does not keep and cannot bring back."
_SNAPSHOT_LOST = "ran while Keel's copy of the workspace was lost, so some changes may remain."


class Listing(NamedTuple):
    cursor: SnapshotCursor
    entries: list[SnapshotEntry]
    repositories: list[Path]


class Checkpoints:
    def __init__(self, records: ChangeRecords, contents: Contents, writer: Writer) -> None:
        self._records, self._contents, self._writer = records, contents, writer
        self._folders: dict[Path, FolderSnapshot] = {}
        self._ignore_rules: dict[Path, IgnoreRules] = {}
        self._roots_scanned: set[Path] = set()
        self._running: set[int] = set()
        self._before_merge: dict[Path, tuple[int, Version | None]] = {}
        """For a path whose last record joins two scans: its change, and the version between."""
        self._first_scans: dict[Path, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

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
            if not ((folders := self._watched_folders([path])) or self._scanned(path, since)):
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
                    self._subtract_save(path, version, on_disk.version, since)
                    await self._scan_while_locked(folder)

            self._subtract_save(path, version, on_disk.version, since)
            for folder in folders:
                folder.saves[path] = version
                self._start(scan_and_correct(folder))

    def _scanned(self, path: Path, since: float) -> FileChange | None:
        """Return the path's last change, if a scan has found it since that time."""
        latest = self._records.latest_at(path)
        is_from_scan = latest and latest.at >= since and latest.owner.source in ("command", "job")
        return latest if is_from_scan else None

    def _subtract_save(
        self, path: Path, saved: Version, on_disk: Version | None, since: float
    ) -> None:
        if not (latest := self._scanned(path, since)):
            return
        before, after = latest.before, latest.after
        if same_content(after, saved):
            change, earlier = self._before_merge.pop(path, (None, None))
            after = earlier if change == latest.owner.id else before
        elif same_content(after, on_disk):
            before = saved
        # To save under a new name, VS Code first creates an empty file.
        is_placeholder = before is None and after and after.digest == content_digest(b"")
        if is_placeholder or (before == after and not latest.moved_from):
            self._records.delete_files([latest.id])
        elif (before, after) != (latest.before, latest.after):
            details = replace_field(latest.details, before=before, after=after)
            self._records.update_files({latest.id: details})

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
                with self._records.store.transaction():
                    self._record(folder.root, findings, checkpoints, excluded)

    def _died_at_ns(self, change: Change) -> int | None:
        return self._writer.died_at_ns(change.writer or "") if self.is_abandoned(change) else None

    def _record(
        self,
        root: Path,
        findings: Findings,
        checkpoints: list[OpenCheckpoint],
        excluded: Collection[Path],
    ) -> None:
        checkpoints = [c for c in checkpoints if self._records.change(c.change.id)]
        if not checkpoints:  # They ended with nothing to record, or their session was deleted.
            return
        files: dict[int, list[FileChange]] = defaultdict(list)
        paths = (path for d in findings.differences for path in (d.path, d.moved_from) if path)
        parents = {parent for path in paths for parent in path.parents}
        overwritten = {difference.path for difference in findings.overwritten}
        commands = [c.change for c in checkpoints if c.change.source == "command"]
        last = (commands or [checkpoints[-1].change])[-1]
        stashes = {path: entry.commit for entry in findings.stashes for path in entry.paths}
        popped: set[Path] = set()
        for entry in findings.stashes:
            if holds_earlier_work(entry, last, self._records):
                protect_applied(entry, self._records)
                popped |= entry.paths
        for found in (*findings.differences, *findings.overwritten):
            if found.path in excluded or not (difference := self._unrecorded(found, checkpoints)):
                continue
            change, is_certain = attribute(difference, root, checkpoints, self._records)
            is_implied = _is_implied(difference, parents)
            if change.source == "job":
                doubt_presumed_changes(difference.path, root, checkpoints, self._records)
            elif is_implied:  # Undo deletes a folder only if that leaves it empty.
                is_certain = True
            elif difference.path in findings.committed and not runs_git(change.details.title):
                is_certain = False
            caveat: Caveat | None = "ignored" if difference.is_ignored else None
            if not is_certain:
                caveat = "uncertain"
            elif not popped.isdisjoint((difference.path, difference.moved_from)):
                caveat = "stash"
            elif difference.path in overwritten:
                caveat = "checkout"
            elif was_moved_in(difference, change):
                caveat = "moved-in"
            # A folder that came or went with its files is reviewed through those files.
            marks = Marks("kept" if is_implied else "pending")
            head = findings.head_for(difference.path)
            details = FileDetails(difference.before, difference.after, marks, caveat, head)
            details = replace_field(details, stash=stashes.get(difference.path))
            if file := self._merged(
                FileChange(difference.path, details, difference.moved_from), change
            ):
                files[change.id].append(file)
        for id, changed in files.items():
            self._records.add_files(id, changed)
        if commands:
            self._add_notes(last, root, findings)

    def _add_notes(self, command: Change, root: Path, findings: Findings) -> None:
        notes = [move.describe(command.details.title) for move in findings.head_moves]
        if findings.deleted_folders:
            names = ", ".join(str(path.relative_to(root)) for path in findings.deleted_folders)
            notes.append(_NOT_KEPT.format(escape_invisible(names)))
        if notes:
            self._records.add_notes(command.id, notes)

    def _unrecorded(self, found: Difference, running: list[OpenCheckpoint]) -> Difference | None:
        """Subtract what was recorded by a scan that was cut short before it saved its snapshot."""
        latest = self._records.latest_at(found.path)
        if latest is None or (latest.before, latest.moved_from) != (found.before, found.moved_from):
            return found
        if all(checkpoint.change.id != latest.owner.id for checkpoint in running):
            return found
        if any(move.moved_from == found.path for move in self._records.moves_since(latest)):
            return found
        rest = replace(found, before=latest.after, moved_from=None)
        return None if rest.before == rest.after else rest

    def _merged(self, file: FileChange, change: Change) -> FileChange | None:
        """Fold a file's change into the one that the same command made just before, if any."""
        self._before_merge.pop(file.path, None)
        latest = None if file.moved_from else self._records.latest_at(file.path)
        if latest is None or latest.owner.id != change.id or latest.moved_from:
            return file
        is_same_kind = latest.details.caveat == file.details.caveat
        if not (is_same_kind and latest.after == file.before and not latest.details.marks.parts):
            return file
        if latest.details.marks != file.details.marks:
            return file
        self._records.delete_files([latest.id])
        self._before_merge[file.path] = change.id, file.before
        merged = replace(file, details=replace_field(file.details, before=latest.before))
        return None if merged.before == merged.after else merged

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def forget(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                _logger.warning("A scan of the workspace failed", exc_info=error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(forget)
        return task


def _is_implied(difference: Difference, parents: set[Path]) -> bool:
    is_new_or_gone = difference.before is None or difference.after is None
    return is_new_or_gone and difference.path in parents
