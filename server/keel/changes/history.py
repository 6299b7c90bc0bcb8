"""The change history. It records each write before it is made, so that a crash loses nothing."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from keel.changes.current import FILE_ERRORS, Content
from keel.changes.liveness import Writer
from keel.changes.retention import (
    RECORD_SECONDS,
    RETENTION_SECONDS,
    delete_expired_contents,
    digests_of,
)
from keel.changes.rollback import roll_back, was_made
from keel.changes.scanning.checkpoints import Checkpoints
from keel.changes.unsaved import UnsavedChanges
from keel.changes.writing import Write, apply_writes
from keel.conversation.errors import KeelError
from keel.store.change_records import ChangeRecords
from keel.store.change_types import (
    Author,
    Change,
    ChangeDetails,
    FileChange,
    FileDetails,
    Marks,
    Source,
    Version,
)
from keel.store.contents import Contents
from keel.store.snapshot import delete_unused_snapshots
from keel.store.store import Store
from keel.workspace.disk import clean_up_interrupted_write
from keel.workspace.files import FileChangedError
from keel.workspace.offload import offload
from keel.workspace.workspace import Workspace

_CLEAN_UP_SECONDS = 3600


class ChangeHistory:
    def __init__(self, store: Store, workspace: Workspace) -> None:
        self.workspace, self.files = workspace, workspace.files
        self.records, self.contents = ChangeRecords(store), Contents(store.folder)
        self._writer = Writer(store.folder)
        self.checkpoints = Checkpoints(self.records, self.contents, self._writer)
        self.unsaved = UnsavedChanges(self.records, self.files, self._writer, self.checkpoints)
        workspace.editor.buffers.listener = self.unsaved
        self.homes: set[Path] = set()
        """The folders of the sessions opened here, which may be outside the workspace."""
        self._clean_up: asyncio.Task[None] | None = None
        self.before_clean_up: Callable[[], Awaitable[None]] | None = None
        self.lock = asyncio.Lock()
        """Hold this from reading the files that a change is based on until it is finished."""

    @property
    def folders(self) -> set[Path]:
        return {*self.workspace.folders, *self.homes}

    def save_copy(self, path: Path, data: bytes) -> Path:
        """Put a version where the user can open it, for as long as versions are kept."""
        return self.contents.export(data, path.name)

    def store_version(self, content: Content) -> Version | None:
        if content.data is not None:
            self.contents.put(content.data)
        return content.version

    @asynccontextmanager
    async def recording(
        self, author: Author, source: Source, details: ChangeDetails, files: Sequence[FileChange]
    ) -> AsyncIterator[Change]:
        """Store the intent to change files. The block makes the change, and then finishes it."""
        async with self.checkpoints.excluding(_paths(files)):
            with self.records.store.transaction():
                change = self.records.begin(author, source, details, self._writer.register())
                self.records.add_files(change.id, files)
            self.unsaved.being_written = _paths(files)
            try:
                yield change
            finally:
                self.unsaved.being_written = set()

    async def write(
        self,
        author: Author,
        source: Source,
        details: ChangeDetails,
        writes: list[Write],
        commit: Callable[[Callable[[], None]], None],
    ) -> None:
        """Make all of the writes or none.

        `commit` gets the function that marks the change as whole, and calls it in one transaction
        with whatever else must be stored if and only if the files have changed.
        """
        size = sum(len(write.before.data or b"") + len(write.after.data or b"") for write in writes)
        files = await offload(size, lambda: list(map(self._file_change, writes)))
        async with self.recording(author, source, details, files) as change:
            reached: set[Path] = set()
            try:
                await apply_writes(self.files, writes, reached)
                with self.unsaved.recording_marks(change.id):
                    commit(lambda: self.records.finish(change.id))
            except (Exception, asyncio.CancelledError) as error:
                failed = await roll_back(files, self.files, self.contents, reached)
                if not failed:  # Otherwise the next recovery tries again.
                    with suppress(KeelError):
                        self.records.delete(change.id)
                if not isinstance(error, FILE_ERRORS):
                    raise
                names = ", ".join(map(str, failed))
                state = (
                    f"These could not be put back: {names}." if failed else "Nothing was changed."
                )
                cause = str(error).rstrip(".")
                if isinstance(error, FileChangedError):  # Its own text is for a model.
                    cause = f"{error.path} changed at the same moment"
                raise KeelError(f"The {source} failed: {cause}. {state}") from error

    async def recover(self) -> list[str]:
        """Settle the changes that a crash left unfinished in this workspace, and describe them."""
        messages, folders = [], self.folders
        self.unsaved.settle()
        for change in self.records.unfinished():
            folder = self.records.store.session(change.author.session).folder
            is_here = any(folder.is_relative_to(f) or f.is_relative_to(folder) for f in folders)
            if not (is_here and self.checkpoints.is_abandoned(change)):
                continue
            if change.source in ("command", "job"):
                await self.checkpoints.finish(change)
                continue
            async with self.lock:  # This process may be making the change right now.
                if change in self.records.unfinished():
                    is_edit = change.source == "edit"
                    messages += self._settle_edit(change) if is_edit else await self._abort(change)
        return messages

    def prepare(self, home: Path) -> None:
        """Start the scan that a session's first command needs, and the regular clean-up."""
        self.checkpoints.prepare(self.workspace.checkpoint_roots(home))
        if self._clean_up is None:
            self._clean_up = asyncio.create_task(self._clean_up_regularly())

    async def delete_expired(self) -> None:
        if self.before_clean_up:
            await self.before_clean_up()
        self._writer.delete_leftovers({change.writer or "" for change in self.records.unfinished()})
        self.records.delete_settled(made_before=time.time() - RECORD_SECONDS)
        folder, files = self.records.store.folder, self.records.all_files()
        await asyncio.to_thread(delete_expired_contents, self.contents, files)
        await asyncio.to_thread(delete_unused_snapshots, folder, RETENTION_SECONDS)

    def delete_contents(self, deleted: list[FileChange]) -> None:
        """Delete the versions that only these changes referred to, now that they are gone."""
        last_use = time.time()
        if self.records.unfinished():  # Such a change may have just stored the same bytes.
            last_use = max((file.at for file in deleted), default=0) + 1
        for digest in set(digests_of(deleted)) - set(digests_of(self.records.all_files())):
            self.contents.delete(digest, unless_used_after=last_use)
            self.contents.delete_export(digest)

    async def close(self) -> None:
        if self._clean_up:
            self._clean_up.cancel()
        await self.checkpoints.close()
        self._writer.close()

    async def _clean_up_regularly(self) -> None:
        while True:
            with suppress(KeelError, OSError):
                if self.contents.claim_clean_up(_CLEAN_UP_SECONDS):
                    await self.delete_expired()
            await asyncio.sleep(_CLEAN_UP_SECONDS)

    def _file_change(self, write: Write) -> FileChange:
        before, after = self.store_version(write.before), self.store_version(write.after)
        return FileChange(write.path, FileDetails(before, after, Marks("kept")), write.moved_from)

    async def _abort(self, change: Change) -> list[str]:
        files = self.records.files_of_change(change.id)
        async with self.checkpoints.excluding(_paths(files)):
            failed = await roll_back(files, self.files, self.contents)
        self.records.delete(change.id)
        message = f"The last {change.source} was interrupted, so its files have been put back"
        return [f"{message}, except {', '.join(map(str, failed))}." if failed else f"{message}."]

    def _settle_edit(self, change: Change) -> list[str]:
        """Read each file to learn whether its edit was made. No edit is ever sent twice."""
        messages, not_made = [], []
        for file in self.records.files_of_change(change.id):
            with suppress(*FILE_ERRORS):
                clean_up_interrupted_write(file.path)
            if not (is_made := was_made(file, self.files)):
                not_made.append(file.id)
            if not (file.after and file.after.kind == "folder"):
                outcome = "was made" if is_made else "was not made"
                messages.append(f"A change to {file.path} was interrupted, and {outcome}.")
        with self.records.store.transaction():
            self.records.delete_files(not_made)
            self.records.finish(change.id)
        return messages


def _paths(files: Iterable[FileChange]) -> set[Path]:
    return {path for file in files for path in (file.path, file.moved_from) if path}
