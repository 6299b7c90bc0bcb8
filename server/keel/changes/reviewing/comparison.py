"""Compares a file's recorded history with the file as it is now."""

from collections.abc import Collection
from dataclasses import replace

from keel.changes.current import Content, read_current
from keel.changes.history import ChangeHistory
from keel.changes.reviewing.file_diff import FileDiff, diff_file
from keel.changes.reviewing.file_history import FileHistory, file_histories, follow_move_back
from keel.store.change_types import FileChange, Status, same_content
from keel.workspace.offload import offload

_MIN_VERSION_BYTES = 4096


def histories_of(history: ChangeHistory, changes: list[FileChange]) -> list[FileHistory]:
    """Group stored changes by file, and find where each file is now."""
    if not changes:
        return []
    return file_histories(changes, history.records.moves_since(changes[0]))


def locate(files: list[FileHistory]) -> list[FileHistory]:
    taken = {file.path for file in files}
    return [follow_move_back(file, taken) for file in files]


async def compare(
    history: ChangeHistory, file: FileHistory, statuses: Collection[Status]
) -> FileDiff:
    """Raises `OSError` if the file cannot be read."""
    current = read_file(history, file)
    file = replace(file, changes=[c for c in file.changes if not is_unsaved(history, c, current)])
    size = max(len(current.data or b""), _MIN_VERSION_BYTES) * len(file.changes)
    return await offload(size, lambda: diff_file(file, current, history.contents, statuses))


def read_file(history: ChangeHistory, file: FileHistory) -> Content:
    if file.is_displaced:
        return Content()
    try:
        return read_current(history.files, file.path, by_stat=file.is_too_large)
    except PermissionError:
        if not all(same_content(change.before, change.after) for change in file.changes):
            raise
        # A name or a mode can be put back without reading the file.
        return read_current(history.files, file.path, by_stat=True)


def is_unsaved(history: ChangeHistory, change: FileChange, current: Content) -> bool:
    """True if the change went into a buffer that was discarded, or that is another window's."""
    if change.details.discarded is not None or history.unsaved.is_in_another_editor(change):
        return True
    stamp = change.details.unsaved_over
    if stamp is None or current.is_unsaved:
        return False
    return stamp == (history.files.disk_stamp(change.path) or ())
