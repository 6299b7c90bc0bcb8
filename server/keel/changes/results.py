"""What a revert, undo or redo reports."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keel.changes.file_diff import DiffHunk, FileDiff
from keel.changes.writing import Write

OnConflict = Literal["stop", "skip", "force"]
"""Change nothing at all; or leave the conflicting files as they are; or overwrite them."""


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


@dataclass(frozen=True, slots=True)
class Outcome:
    files: tuple[RestoredFile, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    left: tuple[LeftFile, ...] = ()
    is_blocked: bool = False
    """True if nothing was changed, because of `conflicts`."""


def conflict_in(diff: FileDiff, hunk: DiffHunk) -> Conflict:
    if hunk.lines:
        return Conflict(diff.path, "has been edited since", hunk.lines.start)
    if diff.current.version is None:
        return Conflict(diff.path, "has been moved or deleted since")
    if diff.history.changes[-1].after is None:
        return Conflict(diff.path, "exists again, with other contents")
    return Conflict(diff.path, "has been edited since")


def restored_files(writes: list[Write], unsaved: Collection[Path] = ()) -> tuple[RestoredFile, ...]:
    """List the writes, without the folders that only came or went with their files."""
    paths = (path for write in writes for path in (write.path, write.moved_from) if path)
    parents = {parent for path in paths for parent in path.parents}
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
