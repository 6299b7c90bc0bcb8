"""What a revert, undo or redo reports."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from keel.changes.retention import RETENTION_DAYS
from keel.changes.reviewing.file_diff import DiffHunk, FileDiff
from keel.changes.writing import Write
from keel.workspace.folders import folders_above

OnConflict = Literal["stop", "skip", "force"]
"""Change nothing at all; or leave the conflicting files as they are; or overwrite them."""
EXISTS_AGAIN = "exists again, with other contents"
NO_COPY = (
    f"Keel has no copy of it: it is too large, the change is over {RETENTION_DAYS} days old, "
    "or the copy was lost"
)


@dataclass(frozen=True, slots=True)
class RestoredFile:
    path: Path
    outcome: Literal["restored", "recreated", "deleted", "moved"]
    moved_from: Path | None = None
    is_unsaved: bool = False
    """True if only the editor's buffer has changed so far."""


@dataclass(frozen=True, slots=True)
class Conflict:
    path: Path
    reason: str
    """It completes a sentence that begins with the file's name."""
    line: int | None = None
    """Counted from 0."""
    can_force: bool = field(default=True, compare=False)
    """False if not even a forced undo would get past it."""

    @property
    def message(self) -> str:
        return self.describe(str(self.path))

    def describe(self, name: str) -> str:
        return f"{name}{'' if self.line is None else f':{self.line + 1}'} {self.reason}."


@dataclass(frozen=True, slots=True)
class LeftFile:
    """A file that changed too, which undo leaves alone without being blocked by it."""

    path: Path
    reason: str
    can_restore: bool = True
    """True if `restore` would take the change back."""
    is_deleted: bool = False


@dataclass(frozen=True, slots=True)
class Outcome:
    files: tuple[RestoredFile, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    left: tuple[LeftFile, ...] = ()
    is_blocked: bool = False
    """True if nothing was changed, because of `conflicts`."""
    followed: tuple[tuple[Path, Path], ...] = ()
    """The old and the new path of each file that was changed where the user has moved it."""
    missing: tuple[Path, ...] = ()
    """Files that were to be deleted, but that someone has moved or deleted already."""


def missing_copy(diff: FileDiff) -> Conflict:
    action = "restored" if diff.current.version else "brought back"
    return Conflict(diff.path, f"cannot be {action}, because {NO_COPY}")


def conflict_in(diff: FileDiff, hunk: DiffHunk) -> Conflict:
    if hunk.lines:
        return Conflict(diff.path, "has been edited since", hunk.lines.start)
    was_deleted = diff.history.changes[-1].after is None
    if diff.current.version is None:
        if was_deleted:
            return Conflict(diff.path, "had someone else's edits when the agent deleted it")
        return Conflict(diff.path, "has been moved or deleted since")
    if was_deleted:
        return Conflict(diff.path, EXISTS_AGAIN)
    return Conflict(diff.path, "has been edited since")


def restored_files(writes: list[Write], unsaved: Collection[Path] = ()) -> tuple[RestoredFile, ...]:
    """List the writes, without the folders that only came or went with their files."""
    paths = (path for write in writes for path in (write.path, write.moved_from) if path)
    parents = folders_above(paths)
    files = []
    for write in writes:
        if write.moved_from:
            files.append(RestoredFile(write.path, "moved", write.moved_from))
        elif write.before.version and write.after.version:
            files.append(RestoredFile(write.path, "restored", is_unsaved=write.path in unsaved))
        elif write.path not in parents:
            files.append(
                RestoredFile(write.path, "recreated" if write.after.version else "deleted")
            )
    return tuple(files)
