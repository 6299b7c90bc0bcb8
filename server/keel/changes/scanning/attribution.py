"""Decides which running command a changed file is credited to, and how sure that is.

A scan cannot name the writer. Where another session's command was running too, a change is certain
only if something else points to one command. A background job seldom changes a source file that
exists, so such a change is presumed to be the command's until the job is seen to write there.
"""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from keel.changes.scanning.differences import Difference
from keel.store.change_records import ChangeRecords
from keel.store.change_types import Change, FileChange

_WORD = re.compile(r"""[^\s'"`;&|<>()=]+""")


@dataclass(frozen=True, slots=True)
class OpenCheckpoint:
    change: Change
    died_at_ns: int | None = None
    """Set if its process has died. It is 0 if the time is not known."""

    def was_running_at(self, time_ns: int) -> bool:
        return self.died_at_ns is None or time_ns <= self.died_at_ns


def attribute(
    difference: Difference, root: Path, checkpoints: list[OpenCheckpoint], records: ChangeRecords
) -> tuple[Change, bool]:
    """Return the change that the difference belongs to, and whether that is certain."""
    running = [c.change for c in checkpoints if c.was_running_at(difference.changed_at_ns)]
    commands = [change for change in running if change.source == "command"]
    if not running:
        # The time of a deletion is its folder's, which a later save by the user moves on.
        last = checkpoints[-1].change
        is_named_deletion = difference.after is None and _names(last, difference, root)
        return last, is_named_deletion and last.source == "command"
    if len(running) == len(commands) and _have_one_author(commands):
        named = [change for change in commands[1:] if _names(change, difference, root)]
        return (named or commands)[0], True
    latest = records.latest_at(difference.path)
    if not (latest and latest.owner.source == "job" and latest.owner.writer):
        candidates = [change for change in commands if _names(change, difference, root)] or [
            change
            for change in commands
            if records.was_edited_by(change.author.session, difference.path)
        ]
        if _have_one_author(candidates):
            return candidates[-1], True
    is_presumed = (
        _have_one_author(commands)
        and difference.before is not None
        and not difference.is_ignored
        and not any(
            file.details.caveat == "uncertain"
            for path in filter(None, (difference.path, difference.moved_from))
            for file in records.files_at(path, since=running[0].at)
        )
    )
    return (commands or running)[-1], is_presumed


def doubt_presumed_changes(
    path: Path, root: Path, checkpoints: list[OpenCheckpoint], records: ChangeRecords
) -> None:
    """The path has changed while only jobs ran, so they may have made its earlier changes too."""
    for file in records.files_at(path, since=checkpoints[0].change.at):
        change = file.owner
        if change.source != "command" or file.details.caveat or _names(change, file, root):
            continue
        if not records.was_edited_by(change.author.session, path):
            records.update_files({file.id: replace(file.details, caveat="uncertain")})


def _have_one_author(changes: list[Change]) -> bool:
    """Parallel sub-agents work for one prompt, and are undone together."""
    return len({(change.author.session, change.author.turn) for change in changes}) == 1


def _names(change: Change, difference: Difference | FileChange, root: Path) -> bool:
    """True if the command's text has the file's name, a folder above it, or a glob for it."""
    words = {word.removeprefix("./").rstrip("/") for word in _WORD.findall(change.details.title)}
    for path in filter(None, (difference.path, difference.moved_from)):
        relative = path.relative_to(root) if path.is_relative_to(root) else path
        spellings = [path.name, str(path), *(p.as_posix() for p in (relative, *relative.parents))]
        if any(fnmatchcase(name, word) for name in spellings if name != "." for word in words):
            return True
    return False
