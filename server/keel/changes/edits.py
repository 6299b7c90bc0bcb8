"""Makes and records the changes of an edit tool: all of a call's files, or none."""

import asyncio
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from keel.changes.current import FILE_ERRORS, Content, read_saved
from keel.changes.history import ChangeHistory
from keel.changes.rollback import roll_back, was_made
from keel.changes.text_forms import BufferForm
from keel.store.change_types import (
    Author,
    Change,
    ChangeDetails,
    FileChange,
    FileDetails,
    Marks,
    Version,
)
from keel.store.contents import MissingContentError
from keel.workspace.files import FileChangedError, FileState, UnconfirmedEditError
from keel.workspace.folders import repository_root
from keel.workspace.git import read_git_head
from keel.workspace.metadata import read_metadata
from keel.workspace.offload import offload, yield_to_event_loop
from keel.workspace.write_lock import write_lock


@dataclass(frozen=True, slots=True)
class FileEdit:
    state: FileState
    text: str | None
    """The whole new text, or None to delete the file."""
    moved_from: Path | None = None
    """Another edit of the same call deletes that file."""


class EditFailedError(Exception):
    """The cause is in `__cause__`."""

    def __init__(self, had_begun: bool, not_put_back: list[Path]) -> None:
        self.had_begun, self.not_put_back = had_begun, not_put_back


async def apply_edits(
    history: ChangeHistory, author: Author, home: Path, edits: list[FileEdit]
) -> None:
    """The caller holds `history.lock`, and has checked that each file is as in its `state`."""
    files = await _describe(history, home, edits)
    async with history.recording(author, "edit", ChangeDetails(), files) as change:
        done = 0
        try:
            for edit in edits:
                if done:
                    await yield_to_event_loop()
                async with write_lock(edit.state.path):
                    await history.files.change(edit.state, edit.text)
                done += 1
        except (*FILE_ERRORS, asyncio.CancelledError) as error:
            failed = await _give_up(history, change, edits[: done + 1], error)
            if isinstance(error, asyncio.CancelledError):
                raise
            raise EditFailedError(done > 0, failed) from error
        _finish(history, change)


async def _describe(history: ChangeHistory, home: Path, edits: list[FileEdit]) -> list[FileChange]:
    size = sum(len(edit.state.text or "") + len(edit.text or "") for edit in edits)
    contents = await offload(size, lambda: [_contents(history, edit) for edit in edits])
    versions = await offload(size, lambda: [list(map(history.store_version, c)) for c in contents])
    by_path = {edit.state.path: pair for edit, pair in zip(edits, versions, strict=True)}
    moved_away = {edit.moved_from for edit in edits}
    rules = history.checkpoints.ignore_rules(home)
    files = list(_new_folders(edits))
    for edit in edits:
        path, source = edit.state.path, edit.moved_from
        if path in moved_away:
            continue
        before, after = by_path[source or path][0], by_path[path][1]
        if before and edit.text is None:
            before = replace(before, metadata=read_metadata(path))
        if before and after and source:
            after = replace(after, mode=before.mode)
        root = repository_root(path.parent)
        is_ignored = rules.is_ignored(path) and rules.is_ignored(source or path)
        details = FileDetails(
            before,
            after,
            Marks(),
            "ignored" if is_ignored else None,
            read_git_head(root) if root else None,
        )
        files.append(FileChange(path, details, source))
    return files


def _contents(history: ChangeHistory, edit: FileEdit) -> tuple[Content, Content]:
    """Return the file's bytes before and after, as they are or would be saved."""
    state, buffer = edit.state, history.files.editor.buffers.get(edit.state.path)
    form = BufferForm(state.encoding, "")
    if buffer and state.version is not None:
        form = BufferForm.of(buffer, read_saved(state.path).data or b"")
    mode = None if state.mode is None else stat.S_IMODE(state.mode)
    before, after = (
        Content() if text is None else Content.of_file(form.encode(text), mode)
        for text in (state.text, edit.text)
    )
    if state.version is not None and (saved := read_saved(state.path)).resembles(before):
        before = saved  # A buffer may show a final newline that the file does not have.
    return before, after


def _new_folders(edits: list[FileEdit]) -> Iterator[FileChange]:
    folders = {f for edit in edits for f in edit.state.path.parents if not f.exists()}
    for folder in sorted(folders):
        yield FileChange(folder, FileDetails(None, Version(kind="folder"), Marks("kept")))


def _finish(history: ChangeHistory, change: Change) -> None:
    """Correct the record with what only the editor knew: whether it saved, and which bytes."""
    files, updates = history.files, dict[int, FileDetails]()
    for file in history.records.files_of_change(change.id) if files.editor.buffers else ():
        if not (file.after and files.editor.buffers.get(file.path)):
            continue
        if files.is_awaiting_save(file.path):
            updates[file.id] = history.unsaved.in_buffer(file.path, file.details)
            continue
        with suppress(*FILE_ERRORS, MissingContentError):
            if (saved := read_saved(file.path)).resembles(
                Content.stored(file.after, history.contents)
            ):
                updates[file.id] = replace(file.details, after=history.store_version(saved))
    with history.records.store.transaction():
        history.records.update_files(updates)
        history.records.finish(change.id)


async def _give_up(
    history: ChangeHistory, change: Change, reached: list[FileEdit], error: BaseException
) -> list[Path]:
    """Roll back what was done, and keep the record only of what may still differ."""
    last = reached[-1].state.path
    # An edit that was sent to the editor may still land. If it does not, review will not find it.
    may_land = {last} if isinstance(error, asyncio.CancelledError | UnconfirmedEditError) else set()
    paths = {edit.state.path for edit in reached}
    if isinstance(error, FileChangedError):
        paths.remove(last)
    files = history.records.files_of_change(change.id)
    begun = [f for f in files if any(path.is_relative_to(f.path) for path in paths)]
    failed = await roll_back(begun, history.files, history.contents)
    kept = [file for file in begun if file.path in may_land or was_made(file, history.files)]
    with history.records.store.transaction():
        history.records.delete_files(file.id for file in files if file not in kept)
        history.records.finish(change.id)
    left = (file.path for file in kept if file.path in paths - {last})
    return sorted({*failed, *left})
