"""Works out all that a revert, undo or redo would write, and what stands in its way."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from keel.changes.current import Content, read_current
from keel.changes.ignore_rules import CACHE_FOLDERS
from keel.changes.reviewing.file_diff import DiffHunk, FileDiff
from keel.changes.reviewing.results import EXISTS_AGAIN, Conflict
from keel.changes.text_forms import Text
from keel.changes.writing import Write, plan_writes
from keel.store.change_types import same_content
from keel.workspace.files import WorkspaceFiles
from keel.workspace.folders import folders_above
from keel.workspace.notebook import NOTEBOOK_SUFFIX, is_valid_notebook


@dataclass(eq=False)
class FileReversal:
    """The hunks to take out of one file."""

    diff: FileDiff
    hunks: list[DiffHunk]
    overwrite: bool = False
    """True if it may replace another file that has taken its former place."""
    path: Path = field(init=False)
    content: Content = field(init=False)
    """`path` and `content` are what the file becomes."""

    def __post_init__(self) -> None:
        self.path, self.content = self.diff.without(self.hunks)

    @property
    def leaves_its_path(self) -> bool:
        is_there = self.diff.current.version is not None
        return is_there and (self.content.version is None or self.path != self.diff.path)

    @property
    def takes_a_new_path(self) -> bool:
        is_elsewhere = self.path != self.diff.path or self.diff.history.is_displaced
        return is_elsewhere and self.content.version is not None


@dataclass
class Plan:
    writes: list[Write]
    reversals: list[FileReversal]
    """Those that `writes` carry out."""
    blocked: list[tuple[FileReversal, Conflict]]


def plan_reversals(
    files: WorkspaceFiles, reversals: list[FileReversal], lost: Iterable[FileDiff]
) -> Plan:
    """Leave out the reversals that cannot be made, and plan the rest together.

    `lost` are the files that should be taken back too, but of which Keel has no copy.
    """
    diffs = (reversal.diff for reversal in reversals)
    current = {diff.path: diff.current for diff in diffs if not diff.history.is_displaced}
    for reversal in reversals:
        if reversal.path not in current:
            current[reversal.path] = read_current(files, reversal.path)
    blocked = _possible_copies(reversals, lost)
    spared = {reversal for reversal, _ in blocked}
    reversals = [reversal for reversal in reversals if reversal not in spared]
    while True:  # A file that stays where it is may be in the way of another.
        wanted = _wanted_contents(reversals, current)
        leaving = {reversal.diff.path for reversal in reversals if reversal.leaves_its_path}
        conflicts = {
            reversal: Conflict(reversal.path, problem)
            for reversal in reversals
            if (problem := _problem(files, reversal, current, wanted, leaving))
        }
        if not conflicts:
            moved = (r for r in reversals if r.takes_a_new_path and r.leaves_its_path)
            writes = plan_writes(current, wanted, {r.path: r.diff.path for r in moved})
            if not (conflicts := _irreversible(reversals, writes)):
                return Plan(writes, reversals, blocked)
        blocked += conflicts.items()
        reversals = [reversal for reversal in reversals if reversal not in conflicts]


def _possible_copies(
    reversals: list[FileReversal], lost: Iterable[FileDiff]
) -> list[tuple[FileReversal, Conflict]]:
    """Spare the files made by a command that also removed a large one, as `gzip` does."""
    removed = {
        change.owner.id: diff.path.name
        for diff in lost
        for change in diff.history.changes
        if change.before and change.before.is_too_large and change.after is None
    }
    return [
        (reversal, Conflict(reversal.diff.path, f"may hold all that is left of {name}"))
        for reversal in reversals
        if reversal.diff.current.kind == "file" and reversal.content.version is None
        if (name := removed.get(reversal.diff.history.changes[0].owner.id))
    ]


def _irreversible(
    reversals: list[FileReversal], writes: list[Write]
) -> dict[FileReversal, Conflict]:
    """Find the reversals that would delete or overwrite a file that Keel cannot copy."""
    doomed = {
        write.moved_from or write.path
        for write in writes
        if (version := write.before.version) and version.is_too_large
        if not same_content(version, write.after.version)
    }
    return {
        reversal: Conflict(path, "is too large for Keel to copy, so it is never removed")
        for reversal in reversals
        for path in (reversal.path, reversal.diff.path)
        if path in doomed
    }


def _wanted_contents(
    reversals: list[FileReversal], current: dict[Path, Content]
) -> dict[Path, Content]:
    wanted = {r.diff.path: Content() for r in reversals if r.leaves_its_path}
    wanted |= {r.path: r.content for r in reversals if r.content.version}
    occupied = folders_above(path for path, content in wanted.items() if content.version)
    for path in sorted(wanted, reverse=True):
        if current[path].kind == "folder" and wanted[path].kind != "folder":
            children = (child for child in path.iterdir() if child.name not in CACHE_FOLDERS)
            if path in occupied or any(c not in wanted or wanted[c].version for c in children):
                del wanted[path]  # A folder stays for as long as it holds something.
    return wanted


def _problem(
    files: WorkspaceFiles,
    reversal: FileReversal,
    current: dict[Path, Content],
    wanted: dict[Path, Content],
    leaving: set[Path],
) -> str | None:
    diff, path, content = reversal.diff, reversal.path, reversal.content
    if content.version is None:
        return None
    if path not in wanted:
        return "is now a folder with other files in it"
    if reversal.takes_a_new_path:
        if diff.current.is_unsaved:
            return f"is now {diff.path.name}, which has unsaved changes"
        is_free = path in leaving or current[path].version is None
        if not (is_free or reversal.overwrite or current[path].resembles(content)):
            return EXISTS_AGAIN
        if content.data is None and current[path].version:
            return "is taken, and the file that was there is too large for Keel to copy"
    if (replaced := current[path].version) and replaced.is_too_large and content.data is not None:
        return "is now too large for Keel to copy"
    if diff.current.version is None or reversal.takes_a_new_path:
        for parent in path.parents:
            kind = wanted[parent].kind if parent in wanted else _kind_on_disk(parent, wanted)
            if kind not in (None, "folder"):
                return f"cannot be put back, because {parent.name} is no longer a folder"
    return "would no longer be a valid notebook" if _breaks_notebook(reversal) else None


def _kind_on_disk(path: Path, wanted: dict[Path, Content]) -> str | None:
    if not os.path.lexists(path) or any(p in wanted and p.is_symlink() for p in path.parents):
        return None
    return "folder" if path.is_dir() and not path.is_symlink() else "file"


def _breaks_notebook(reversal: FileReversal) -> bool:
    """True if a merge leaves half of a cell's JSON. A version that once existed is always fine."""
    if reversal.path.suffix.lower() != NOTEBOOK_SUFFIX or not reversal.content.version:
        return False
    earlier = {change.before.digest for change in reversal.diff.history.changes if change.before}
    before, after = reversal.diff.text, Text.of(reversal.content.file_data)
    if not (before and after) or reversal.content.version.digest in earlier:
        return False
    return not is_valid_notebook(after.text) and is_valid_notebook(before.text)
