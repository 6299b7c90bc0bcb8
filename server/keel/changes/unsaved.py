"""Follows the changes that are only in a buffer, until it is saved or discarded.

A discard can be taken back, since an editor closes and reopens a buffer to change its language,
restores it after a restart, and has its own undo.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from keel.changes.liveness import Writer
from keel.changes.scanning.checkpoints import Checkpoints
from keel.conversation.errors import KeelError
from keel.store.change_records import ChangeRecords
from keel.store.change_types import FileChange, FileDetails, Marks
from keel.workspace.buffers import Buffer
from keel.workspace.encoding import text_digest
from keel.workspace.files import WorkspaceFiles


class UnsavedChanges:
    """This is the editor's `BufferListener`."""

    def __init__(
        self,
        records: ChangeRecords,
        files: WorkspaceFiles,
        writer: Writer,
        checkpoints: Checkpoints,
    ) -> None:
        self._records, self._files = records, files
        self._writer, self._checkpoints = writer, checkpoints
        self._cache: tuple[object, list[FileChange]] = None, []
        self.being_written: set[Path] = set()
        """Keel is changing these buffers itself, which is no discard."""

    def in_buffer(self, path: Path, details: FileDetails) -> FileDetails:
        """Return the details of a change that is only in this editor's buffer so far."""
        return replace(details, unsaved_over=self._stamp(path), unsaved_in=self._writer.register())

    def is_in_another_editor(self, change: FileChange) -> bool:
        owner = change.details.unsaved_in
        if owner in (None, self._writer.name) or change.details.discarded is not None:
            return False
        return self._is_disk_unchanged(change) and self._writer.is_alive(owner or "")

    @contextmanager
    def recording_marks(self, change: int) -> Iterator[None]:
        """Note the marks that an undo sets for unsaved files, so that a discard can reset them."""
        earlier = {path: self._marks_at(path, change) for path, _ in self._files.all_unsaved()}
        yield
        if not earlier:
            return
        # The undo is already stored, so a failure here must not roll its files back.
        with suppress(KeelError, OSError), self._records.store.transaction():
            written = {file.path: file for file in self._records.files_of_change(change)}
            for path, marks in earlier.items():
                now = self._marks_at(path, change)
                replaced = {id: old for id, old in marks.items() if now.get(id, old) != old}
                file = written.get(path)
                details = file.details if file else FileDetails(marks=Marks("kept"))
                details = replace(self.in_buffer(path, details), other_marks=replaced)
                if file and file.after and self._files.is_awaiting_save(path):
                    self._records.update_files({file.id: details})
                elif replaced and not file and self._records.change(change):
                    # Nothing was written, since the user had already taken the change out.
                    self._records.add_files(change, [FileChange(path, details)])

    def settle(self) -> None:
        """Take over, or count as discarded, what was in the editor of a process that has ended."""
        for change in reversed(self._changes()):
            with suppress(OSError):
                self._settle(change)

    def text_changed(self, buffer: Buffer, previous: str | None, is_new_base: bool) -> None:
        if is_new_base:
            self._checkpoints.editing_began(buffer.path)
        with suppress(KeelError, OSError):
            changes = self._changes(buffer.path)
            if not changes or buffer.path in self.being_written:
                return
            if buffer.sync_state() != "clean":
                digests = {text_digest(buffer.text), "" if previous is None else None} - {None}
                for change in changes:
                    if change.details.discarded in digests and self._is_disk_unchanged(change):
                        self._set_discarded(change, None)
            elif previous is not None:
                self._discard(buffer.path, previous)
            if previous is None:
                self.settle()

    def file_written(self, path: Path, buffer: Buffer | None) -> None:
        self._checkpoints.user_saved(path, buffer)
        with suppress(KeelError):
            for change in self._own(path) if buffer else ():
                self._set_saved(change)

    def closed(self, buffer: Buffer) -> None:
        with suppress(KeelError, OSError):
            if buffer.sync_state() != "clean":
                self._discard(buffer.path, buffer.text)

    def _settle(self, change: FileChange) -> None:
        details = change.details
        if details.discarded is not None or details.unsaved_in == self._writer.name:
            return
        if details.unsaved_in and self._writer.is_alive(details.unsaved_in):
            return
        buffer = self._files.editor.buffers.get(change.path)
        if buffer and buffer.sync_state() in ("unsaved", "conflict"):
            adopted = replace(details, unsaved_in=self._writer.register())
            self._records.update_files({change.id: adopted})
        elif self._is_disk_unchanged(change):
            self._set_discarded(change, "")
        else:
            self._set_saved(change)

    def _discard(self, path: Path, text: str) -> None:
        for change in reversed(self._own(path)):
            if self._is_disk_unchanged(change):
                self._set_discarded(change, text_digest(text))

    def _set_discarded(self, change: FileChange, digest: str | None) -> None:
        with self._records.store.transaction():
            if not (stored := self._records.file(change.id)):
                return
            others = filter(None, map(self._records.file, stored.details.other_marks))
            marks = {file.id: file.details.marks for file in others}
            self._records.set_marks(stored.details.other_marks)
            owner = self._writer.register() if digest is None else None
            details = replace(stored.details, discarded=digest, other_marks=marks, unsaved_in=owner)
            self._records.update_files({change.id: details})

    def _set_saved(self, change: FileChange) -> None:
        with self._records.store.transaction():
            if stored := self._records.file(change.id):
                saved = replace(stored.details, unsaved_over=None, unsaved_in=None, other_marks={})
                self._records.update_files({change.id: saved})

    def _own(self, path: Path) -> list[FileChange]:
        return [c for c in self._changes(path) if c.details.unsaved_in == self._writer.name]

    def _changes(self, path: Path | None = None) -> list[FileChange]:
        if self._cache[0] != (version := self._records.version()):
            self._cache = version, self._records.unsaved_files()
        return [change for change in self._cache[1] if path in (None, change.path)]

    def _marks_at(self, path: Path, except_change: int) -> dict[int, Marks]:
        """Return the marks of the file's changes, also of those under its earlier names."""
        paths, marks = [path], {}
        for name in paths:
            for file in self._records.files_at(name, since=0):
                if file.owner.id != except_change:
                    marks[file.id] = file.details.marks
                if file.moved_from and file.moved_from not in paths:
                    paths.append(file.moved_from)
        return marks

    def _is_disk_unchanged(self, change: FileChange) -> bool:
        return change.details.unsaved_over == self._stamp(change.path)

    def _stamp(self, path: Path) -> tuple[int, ...]:
        return self._files.disk_stamp(path) or ()
