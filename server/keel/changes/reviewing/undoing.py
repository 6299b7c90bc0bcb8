"""Takes a set of recorded changes back, all of them or none."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from keel.changes.current import FILE_ERRORS, Content, read_saved
from keel.changes.history import ChangeHistory
from keel.changes.ignore_rules import REBUILDABLE_FOLDERS
from keel.changes.reviewing.comparison import compare, histories_of, is_unsaved, locate
from keel.changes.reviewing.file_diff import FileDiff, new_marks
from keel.changes.reviewing.file_history import FileHistory
from keel.changes.reviewing.plan import FileReversal, plan_reversals
from keel.changes.reviewing.results import (
    EXISTS_AGAIN,
    NO_COPY,
    Conflict,
    LeftFile,
    OnConflict,
    Outcome,
    conflict_in,
    missing_copy,
    restored_files,
)
from keel.changes.scanning.stashes import stashed_paths
from keel.store.change_types import (
    WHOLE_FILE,
    Author,
    ChangeDetails,
    FileChange,
    Source,
    same_content,
)
from keel.store.contents import MissingContentError
from keel.workspace.folders import containing_folder, repository_root
from keel.workspace.git import read_head, switched_branch_in_place
from keel.workspace.offload import yield_to_event_loop

_REASONS = {
    "moved-in": "it was moved here from a place that Keel does not keep, and may be the only copy",
    "uncertain": "another program may have changed it",
    "stash": "its change came from a stash entry that is gone",
    "checkout": "it had uncommitted changes when a command moved HEAD",
    "ignored": "git ignores it",
}
_EDIT_SECONDS = 2
"""An edit is recorded just before it is written, and a command's change afterwards."""
_FILES_PER_YIELD = 20


@dataclass
class _Survey:
    reversals: list[FileReversal] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    unforceable: list[Conflict] = field(default_factory=list)
    left: list[LeftFile] = field(default_factory=list)
    lost: list[FileDiff] = field(default_factory=list)
    followed: list[tuple[Path, Path]] = field(default_factory=list)
    missing: list[Path] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Undoing:
    author: Author
    source: Source
    on_conflict: OnConflict
    commit: Callable[[Callable[[], None], list[Path]], None]
    """Gets the function that records the undo, and the restored paths.

    It calls the function in the transaction that rewinds the conversation, so that a crash cannot
    separate the two.
    """
    is_restore: bool = False
    """True if the user has named the files, so that ignored ones are overwritten too."""

    def overwrites(self, file: FileHistory) -> bool:
        """Force reaches only what would have been listed as a conflict."""
        return self.on_conflict == "force" and (self.is_restore or not _is_ignored(file))


def split_by_caveat(
    history: ChangeHistory, changes: list[FileChange]
) -> tuple[list[FileChange], list[LeftFile]]:
    """Return the changes that an undo takes back, and the files that it only lists.

    An ignored file comes back if it was deleted or moved, or if an edit tool changed it.
    """
    undone = {change.id for change in changes if change.details.caveat is None}
    for file in histories_of(history, [c for c in changes if c.details.caveat == "ignored"]):
        if any(c.after is None or c.moved_from or c.owner.source == "edit" for c in file.changes):
            undone.update(change.id for change in file.changes)
    left = files_with_caveats(history, [change for change in changes if change.id not in undone])
    return [change for change in changes if change.id in undone], left


def files_with_caveats(history: ChangeHistory, changes: list[FileChange]) -> list[LeftFile]:
    left = []
    for file in histories_of(history, [change for change in changes if change.details.caveat]):
        before, after = file.changes[0].before, file.changes[-1].after
        is_folder = all(version is None or version.kind == "folder" for version in (before, after))
        if not is_folder and (before != after or file.former_paths):
            caveats = {change.details.caveat for change in file.changes}
            reason = next(_REASONS[caveat] for caveat in _REASONS if caveat in caveats)
            left.append(LeftFile(file.path, reason, is_deleted=after is None))
    return left


async def take_back(history: ChangeHistory, changes: list[FileChange], undoing: Undoing) -> Outcome:
    """The caller holds `history.lock`."""
    survey = _Survey()
    for count, file in enumerate(locate(histories_of(history, changes)), 1):
        try:
            await _examine(history, file, undoing.overwrites(file), survey)
        except FILE_ERRORS as error:
            survey.unforceable.append(Conflict(file.path, f"cannot be read ({error})"))
        if count % _FILES_PER_YIELD == 0:
            await yield_to_event_loop()
    plan = plan_reversals(history.files, survey.reversals, survey.lost)
    for reversal, conflict in plan.blocked:
        if _is_ignored(reversal.diff.history) and not undoing.is_restore:
            survey.left.append(LeftFile(conflict.path, f"git ignores it, and it {conflict.reason}"))
        elif conflict.reason == EXISTS_AGAIN:
            survey.conflicts.append(conflict)
        else:
            survey.unforceable.append(conflict)
    unforceable = [replace(conflict, can_force=False) for conflict in survey.unforceable]
    conflicts = tuple(sorted([*survey.conflicts, *unforceable], key=lambda c: c.path))
    if conflicts and undoing.on_conflict != "skip":
        return Outcome(conflicts=conflicts, is_blocked=True)

    undone = [change for reversal in plan.reversals for change in reversal.diff.history.changes]

    restored = restored_files(plan.writes)

    def commit(finish: Callable[[], None]) -> None:
        def record() -> None:
            finish()
            history.records.set_marks(
                {c.id: new_marks(c, {WHOLE_FILE: "reverted"}) for c in undone}
            )

        undoing.commit(record, [file.path for file in restored])

    details = ChangeDetails(earlier_marks={change.id: change.details.marks for change in undone})
    await history.write(undoing.author, undoing.source, details, plan.writes, commit)
    restored = restored_files(plan.writes, history.files.awaiting_save())
    written = {reversal.diff.path for reversal in plan.reversals}
    followed = tuple(move for move in survey.followed if move[1] in written)
    return Outcome(
        restored, conflicts, tuple(survey.left), followed=followed, missing=tuple(survey.missing)
    )


async def _examine(
    history: ChangeHistory, file: FileHistory, is_forced: bool, survey: _Survey
) -> None:
    diff = await compare(history, file, {"pending", "kept"})
    if diff.current.version is None and (moved := await _find_moved(history, file)):
        diff = await compare(history, replace(file, path=moved), {"pending", "kept"})
        survey.followed.append((file.path, moved))
    if any(map(history.unsaved.is_in_another_editor, file.changes)):
        reason = "has the change in an editor, not saved. Undo it there, or save it first"
        survey.unforceable.append(Conflict(file.path, reason))
        return
    is_gone = diff.current.is_unsaved and diff.history.changes and not diff.hunks
    if is_gone and same_content(read_saved(diff.path).version, diff.history.changes[-1].after):
        reason = "the change is gone in the editor, but that is not saved"
        survey.left.append(LeftFile(diff.path, reason, can_restore=False))
    if any(is_unsaved(history, change, diff.current) for change in file.changes):
        survey.left.append(LeftFile(file.path, "its edit was never saved", can_restore=False))
    if not diff.history.changes:
        return
    if diff.lacks_copy:
        survey.lost.append(diff)
        if _is_ignored(file):
            is_deleted = diff.current.version is None
            survey.left.append(LeftFile(file.path, NO_COPY, False, is_deleted))
        else:
            survey.unforceable.append(missing_copy(diff))
        return
    buffer = history.files.editor.buffers.get(diff.path)
    is_by_edit = any(change.owner.source == "edit" for change in file.changes)
    if buffer and is_by_edit and buffer.sync_state() == "conflict":
        reason = "has changed both in the editor and on disk. Save or reload it first"
        survey.unforceable.append(Conflict(diff.path, reason))
        return
    conflicts = [conflict_in(diff, hunk) for hunk in diff.hunks if hunk.is_conflict]
    if elsewhere := _conflict_with_git(diff):
        conflicts = [elsewhere]
    is_ignored = _is_ignored(file)
    if is_forced and elsewhere and not diff.hunks:
        return  # The change stays pending, for when it comes back.
    if not conflicts or is_forced or (is_ignored and diff.current.version is None):
        survey.reversals.append(FileReversal(diff, diff.hunks, overwrite=is_forced))
        last = diff.history.changes[-1].after
        if last and last.kind != "folder" and not (diff.hunks or diff.current.version):
            survey.missing.append(diff.path)
    elif is_ignored:
        survey.left.append(LeftFile(diff.path, "git ignores it, and it has been changed since"))
    else:
        survey.conflicts += conflicts


def _is_ignored(file: FileHistory) -> bool:
    return all(change.details.caveat == "ignored" for change in file.changes)


def _conflict_with_git(diff: FileDiff) -> Conflict | None:
    """Report a change that is not here now, because it is on another branch or in the stash."""
    first, last = diff.history.changes[0], diff.history.changes[-1]
    is_as_left = same_content(diff.current.version, last.after) and diff.path == last.path
    made_on, root = last.details.head, repository_root(diff.path.parent)
    if is_as_left or not (root and made_on and made_on.name) or last.details.caveat:
        return None
    if "folder" in (first.before and first.before.kind, last.after and last.after.kind):
        return None
    here = read_head(root)
    is_same_line = here in (None, made_on.name) or switched_branch_in_place(
        root, made_on.name, here or "", made_on.reflog_size
    )
    if not is_same_line:
        name = made_on.name.removeprefix("refs/heads/")
        return Conflict(diff.path, f"was changed on another git branch, {name}")
    paths = {diff.path, last.path, *diff.history.former_paths}
    if not diff.hunks and any(paths & stash for stash in stashed_paths(root, since=last.at)):
        return Conflict(diff.path, "no longer has the change, which may be in git's stash")
    return None


async def _find_moved(history: ChangeHistory, file: FileHistory) -> Path | None:
    """Find where the user has moved an edited file: the one with its bytes and its time."""
    first, last = file.changes[0], file.changes[-1]
    root = containing_folder(file.path, list(history.folders))
    if not (root and first.before and last.after and last.after.kind == "file"):
        return None
    if last.after.is_too_large or file.is_displaced or last.details.caveat:
        return None
    with suppress(MissingContentError):
        wanted = Content.stored(last.after, history.contents)
        written_by = last.at + (_EDIT_SECONDS if last.owner.source == "edit" else 0)
        matches = await asyncio.to_thread(_files_like, root, wanted, last.at, written_by)
        return matches[0] if len(matches) == 1 and wanted.data else None
    return None


def _files_like(root: Path, wanted: Content, since: float, written_by: float) -> list[Path]:
    """Return the files with these bytes that have been put in their place since that time.

    A move keeps the modification time, so a file that was written later is a copy.
    """
    matches = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = set(subfolders) - REBUILDABLE_FOLDERS - {".git"}
        for name in names:
            with suppress(OSError):
                status = os.lstat(f"{folder}{os.sep}{name}")
                was_moved = status.st_ctime >= since - 1 and status.st_mtime <= written_by
                if was_moved and status.st_size == len(wanted.data or b""):
                    path = Path(folder, name)
                    if same_content(read_saved(path).version, wanted.version):
                        matches.append(path)
    return matches
