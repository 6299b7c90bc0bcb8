"""Describes the differences that the change history finds, as front ends show them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keel.changes.current import Content
from keel.changes.reviewing.file_diff import DiffHunk, FileDiff
from keel.changes.text_forms import Text
from keel.conversation.text import sanitize_unicode
from keel.workspace.diffs import line_splices, split_keeping_ends
from keel.workspace.editable import line_decoder_for
from keel.workspace.encoding import BOM
from keel.workspace.folders import display_path

ChangeKind = Literal["changed", "created", "deleted"]


@dataclass(frozen=True, slots=True)
class Hunk:
    """One contiguous change that the agent made to a file, which the user can keep or revert."""

    session: str
    id: int
    """It stays the same while the user types, and is never given to another hunk."""
    turn: int
    """The position of the prompt that led to it."""
    line: int
    """The line in the file's current text, counted from 0."""
    old: str
    new: str
    edited: bool
    """Someone has changed it since, so it can be kept but not reverted."""
    first_line: int
    last_line: int
    """The lines on which it is shown. A deletion is on the line after it, or the file's last."""
    note: str = ""
    """What lines cannot show: a move, a mode, a link, a folder or a binary file."""


@dataclass(frozen=True, slots=True)
class PendingFile:
    path: Path
    name: str
    """The path relative to its workspace folder."""
    kind: ChangeKind
    hunks: list[Hunk]
    newest_session: str
    moved_from: Path | None
    before: str | None
    """The text without the hunks. It is None for what is not text, and empty for no file."""
    after: str | None

    @property
    def is_text(self) -> bool:
        """False if it is or was a binary file, a link or a folder."""
        return self.before is not None and self.after is not None

    @property
    def note(self) -> str:
        return ", ".join(hunk.note for hunk in self.hunks if hunk.note)


@dataclass(frozen=True, slots=True)
class ChangedFile:
    path: Path
    kind: ChangeKind
    added: int
    removed: int
    pending: int
    """The number of hunks that are neither kept nor reverted."""
    moved_from: Path | None = None
    note: str = ""


def pending_file(diff: FileDiff, home: Path) -> PendingFile:
    hunks, (path, before) = hunks_of(diff, home), diff.without(diff.hunks)
    return PendingFile(
        diff.path,
        display_path(diff.path, home),
        _kind(before, diff.current),
        hunks,
        max(hunks, key=lambda hunk: hunk.id).session,
        None if path == diff.path else path,
        _readable(before),
        _readable(diff.current),
    )


def changed_file(diff: FileDiff, home: Path, pending: int) -> ChangedFile:
    file = pending_file(diff, home)
    before = file.before or ""
    splices = line_splices(before, file.after or "")
    added = sum(len(split_keeping_ends(splice.text)) for splice in splices)
    removed = sum(len(split_keeping_ends(before[splice.start : splice.end])) for splice in splices)
    return ChangedFile(file.path, file.kind, added, removed, pending, file.moved_from, file.note)


def hunks_of(diff: FileDiff, home: Path) -> list[Hunk]:
    authors = {change.id: change.owner.author for change in diff.history.changes}
    lines = diff.text.lines if diff.text else []
    # The agent may have removed the only lines that show which encoding the file is in.
    removed = (line for hunk in diff.hunks if hunk.lines for line in hunk.lines.old)
    decode = line_decoder_for("".join([*lines, *removed]))
    hunks = []
    for hunk in diff.hunks:
        line, count, old, new = 0, 0, "", ""
        if reversal := hunk.lines:
            line, count = reversal.start, reversal.end - reversal.start
            old, new = decode("".join(reversal.old)), decode("".join(lines[line : reversal.end]))
            if line == 0:
                old, new = old.removeprefix(BOM), new.removeprefix(BOM)
        elif hunk.content:
            count, old, new = (
                len(lines),
                _readable(hunk.content) or "",
                _readable(diff.current) or "",
            )
        first = line if count else min(line, max(len(lines) - 1, 0))
        author = authors[max(part.file_change for part in hunk.parts)]
        hunks.append(
            Hunk(
                author.session,
                hunk.id,
                author.turn,
                line,
                old,
                new,
                hunk.is_conflict,
                first,
                first + max(count - 1, 0),
                _note(diff, hunk, home),
            )
        )
    return hunks


def _kind(before: Content, after: Content) -> ChangeKind:
    if after.version is None:
        return "deleted"
    return "created" if before.version is None else "changed"


def _readable(content: Content) -> str | None:
    if content.version is None:
        return ""
    if (text := Text.of(content.file_data)) is None:
        return None
    return sanitize_unicode(line_decoder_for(text.text)(text.text).removeprefix(BOM))


def _note(diff: FileDiff, hunk: DiffHunk, home: Path) -> str:
    if hunk.lines:
        return ""
    (path, before), after = diff.without([hunk]), diff.current
    notes = [f"moved from {display_path(path, home)}"] if path != diff.path else []
    if hunk.content:
        kinds = dict.fromkeys(filter(None, map(_unusual_kind, (before, after))))
        notes += [" → ".join(kinds)] if kinds else []
    old_mode, mode = (content.version and content.version.mode for content in (before, after))
    if old_mode is not None and mode is not None and old_mode != mode:
        notes.append(f"mode {old_mode:o} → {mode:o}")
    return ", ".join(notes)


def _unusual_kind(content: Content) -> str | None:
    if content.kind == "link":
        return f"link to {(content.data or b'').decode(errors='replace')}"
    if content.kind == "folder":
        return "folder"
    return "binary" if content.version and Text.of(content.data) is None else None
