"""Stores what a scan has found as the changes of the commands that were running."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as replace_field

from keel.changes.scanning.arrivals import was_moved_in
from keel.changes.scanning.attribution import OpenCheckpoint, attribute, doubt_presumed_changes
from keel.changes.scanning.differences import Difference
from keel.changes.scanning.folder_snapshot import Findings
from keel.changes.scanning.head_moves import runs_git
from keel.changes.scanning.stashes import holds_earlier_work, protect_applied
from keel.conversation.escaping import escape_invisible
from keel.store.change_records import ChangeRecords
from keel.store.change_types import (
    Caveat,
    Change,
    FileChange,
    FileDetails,
    Marks,
    Version,
    same_content,
)
from keel.store.contents import content_digest

_NOT_KEPT = "deleted {}, which Keel does not keep and cannot bring back."


class ScanRecorder:
    def __init__(self, records: ChangeRecords) -> None:
        self._records = records
        self._before_merge: dict[Path, tuple[int, Version | None]] = {}
        """For a path whose last record joins two scans: its change, and the version between."""

    def record(
        self,
        root: Path,
        findings: Findings,
        checkpoints: list[OpenCheckpoint],
        excluded: Collection[Path],
    ) -> None:
        """Credit each difference to one of the running commands. Call it in a transaction."""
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
            caveat = _caveat(difference, change, popped, overwritten) if is_certain else "uncertain"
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

    def scanned_since(self, path: Path, since: float) -> FileChange | None:
        """Return the path's last change, if a scan has found it since that time."""
        latest = self._records.latest_at(path)
        is_from_scan = latest and latest.at >= since and latest.owner.source in ("command", "job")
        return latest if is_from_scan else None

    def subtract_save(
        self, path: Path, saved: Version, on_disk: Version | None, since: float
    ) -> None:
        """Take a save that the editor reported late out of what a scan has just recorded."""
        if not (latest := self.scanned_since(path, since)):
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


def _caveat(
    difference: Difference, change: Change, popped: set[Path], overwritten: set[Path]
) -> Caveat | None:
    """Return why undo should only list a change that is certainly the command's, if it should."""
    if not popped.isdisjoint((difference.path, difference.moved_from)):
        return "stash"
    if difference.path in overwritten:
        return "checkout"
    if was_moved_in(difference, change):
        return "moved-in"
    return "ignored" if difference.is_ignored else None


def _is_implied(difference: Difference, parents: set[Path]) -> bool:
    is_new_or_gone = difference.before is None or difference.after is None
    return is_new_or_gone and difference.path in parents
