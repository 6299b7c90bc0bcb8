"""Compares a file with what it would be without some of its recorded changes.

Review shows this difference as hunks. Revert, undo and redo write the other side of it.
"""

import dataclasses
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from keel.changes.current import Content
from keel.changes.merge import Part, Reversal, Rewinder, TextChange, apply_reversals, parts_of
from keel.changes.reviewing.file_history import FileHistory
from keel.changes.text_forms import Text, restyler
from keel.store.change_types import WHOLE_FILE, FileChange, Marks, Status, Version, same_content
from keel.store.contents import Contents, MissingContentError
from keel.workspace.line_matching import DiffBlock

_IDS_PER_FILE_CHANGE = 10**7
_MAX_REMEMBERED_CHANGES = 2000
_parts_by_digests: dict[tuple[str, str], list[DiffBlock]] = {}


@dataclass(frozen=True, slots=True, eq=False)
class DiffHunk:
    """What is kept or reverted as one: a run of lines, the name and mode, or the whole file."""

    parts: tuple[Part, ...]
    lines: Reversal | None = None
    content: Content | None = None
    """What the whole file was, if it was created, deleted or replaced, or is not text."""
    path: Path | None = None
    """Where the file was, if it has been moved."""
    mode: int | None = None
    """The mode that it had, if that has been changed."""
    is_conflict: bool = False

    @property
    def id(self) -> int:
        """It stays the same while the user types, and is never given to another change."""
        newest = max(self.parts, key=lambda part: (part.file_change, -part.key))
        return newest.file_change * _IDS_PER_FILE_CHANGE + newest.key + 1


@dataclass
class FileDiff:
    history: FileHistory
    current: Content
    hunks: list[DiffHunk] = field(default_factory=list)
    keys: dict[int, set[int]] = field(default_factory=dict)
    """The keys of all the parts of each change, by its id."""
    lacks_copy: bool = False
    """True if an earlier version is not in the content store, so that nothing can be reverted."""

    @property
    def path(self) -> Path:
        return self.history.path

    @cached_property
    def text(self) -> Text | None:
        return Text.of(self.current.file_data)

    def without(self, hunks: Iterable[DiffHunk]) -> tuple[Path, Content]:
        """Return where the file would be, and what it would hold, with these hunks reverted."""
        path, content, mode, reversals = self.path, self.current, None, []
        for hunk in hunks:
            path, content = hunk.path or path, hunk.content or content
            mode = mode if hunk.mode is None else hunk.mode
            if hunk.lines:
                reversals.append(hunk.lines)
        if reversals:
            assert self.text
            content = _with_lines(content, self.text, reversals)
        return path, content if mode is None else _with_mode(content, mode)

    def marks_after(self, parts: Iterable[Part], status: Status) -> dict[int, Marks]:
        """Return the marks that the changes get when these of their parts are kept or reverted."""
        changes = {change.id: change for change in self.history.changes}
        statuses: dict[int, dict[int, Status]] = {}
        for id, key in parts:
            if id not in statuses:
                statuses[id] = {k: changes[id].details.marks.of(k) for k in self.keys[id]}
            statuses[id][key] = status
        return {id: new_marks(changes[id], by_key) for id, by_key in statuses.items()}


def diff_file(
    history: FileHistory, current: Content, contents: Contents, statuses: Collection[Status]
) -> FileDiff:
    """Find the parts of the history that have one of `statuses` in the file's current content."""
    diff = FileDiff(history, current)
    comparer = _Comparer(diff, contents, statuses)
    try:
        diff.hunks = comparer.compare()
    except MissingContentError:
        diff.lacks_copy = True
    return diff


class _NotTextError(Exception):
    pass


class _Comparer:
    def __init__(self, diff: FileDiff, contents: Contents, statuses: Collection[Status]) -> None:
        self._diff, self._contents, self._statuses = diff, contents, statuses
        changes, self._deletions = _join_rewrites(diff.history.changes)
        self._newest_first = changes[::-1]
        self._last_text: tuple[str, Text | None] = "", None

    def compare(self) -> list[DiffHunk]:
        hunks = self._hunks()
        if not (deletions := self._deletions):
            return hunks
        # A deletion has the parts of the change that it is joined to, so both get the same marks.
        self._diff.keys |= {old: self._diff.keys[new] for new, old in deletions.items()}

        def with_deletions(parts: tuple[Part, ...]) -> tuple[Part, ...]:
            return (*parts, *(Part(deletions[id], key) for id, key in parts if id in deletions))

        return [dataclasses.replace(hunk, parts=with_deletions(hunk.parts)) for hunk in hunks]

    def _hunks(self) -> list[DiffHunk]:
        diff = self._diff
        try:
            if diff.current.version is None:
                raise _NotTextError
            reversals = self._reversals(self._newest_first, diff.text)
        except _NotTextError:
            return self._whole_file()
        lines = diff.text.lines if diff.text else []
        return self._name_and_mode() + [
            DiffHunk(reversal.parts, reversal, is_conflict=reversal.is_conflict)
            for reversal in reversals
            if lines[reversal.start : reversal.end] != reversal.old
        ]

    def _reversals(self, changes: list[FileChange], current: Text | None) -> list[Reversal]:
        rewinder = Rewinder(current.lines if current else [])
        for change in changes:
            keys = self._diff.keys[change.id] = set()
            if change.moved_from or _changes_mode(change):
                keys.add(WHOLE_FILE)
            if same_content(change.before, change.after):
                continue
            after, before = self._text(change.after), self._text(change.before)
            if not (current and before.encoding == after.encoding == current.encoding):
                raise _NotTextError
            blocks = _remembered_parts(change, before, after)
            keys.update(block.old_start for block in blocks)
            selected = [block for block in blocks if self._is_selected(change, block.old_start)]
            versions = before.lines, after.lines
            if after.lines != rewinder.lines:
                restyle = restyler(after, Text.of_lines(rewinder.lines, current.encoding))
                versions = restyle(before.lines), restyle(after.lines)
            rewinder.take_back(TextChange(change.id, *versions, selected))
        return rewinder.reversals

    def _name_and_mode(self) -> list[DiffHunk]:
        version = self._diff.current.version
        assert version
        path, mode, parts = self._diff.path, version.mode, []
        for change in self._newest_first:
            if WHOLE_FILE in self._diff.keys[change.id] and self._is_selected(change, WHOLE_FILE):
                parts.append(Part(change.id, WHOLE_FILE))
                path, mode = change.moved_from or path, _mode_before(change, mode)
        old_path = None if path == self._diff.path else path
        old_mode = None if mode == version.mode else mode
        if old_path is None and old_mode is None:
            return []
        return [DiffHunk(tuple(parts), path=old_path, mode=old_mode)]

    def _whole_file(self) -> list[DiffHunk]:
        diff = self._diff
        path, content, is_conflict, parts = diff.path, diff.current, False, list[Part]()
        hunks = []
        for change in self._newest_first:
            later, (content, was_edited) = content, self._before(change, content)
            if was_edited and not is_conflict and later.version and not diff.current.version:
                # The agent deleted someone's edits with the file. That alone can be taken back.
                moved_from = None if path == diff.path else path
                hunks = [DiffHunk(tuple(parts), None, later, moved_from)] if parts else []
                parts = []
            is_conflict |= was_edited
            if self._is_selected(change, WHOLE_FILE):
                path = change.moved_from or path
            keys = diff.keys[change.id]
            parts += [Part(change.id, key) for key in keys if self._is_selected(change, key)]
        if hunks and parts:
            return [*hunks, DiffHunk(tuple(parts), None, content, path, is_conflict=True)]
        old_path = None if path == diff.path else path
        is_same = content.version == diff.current.version and not (old_path and content.version)
        if is_same or not parts:
            return hunks
        return [DiffHunk(tuple(parts), None, content, old_path, is_conflict=is_conflict)]

    def _before(self, change: FileChange, content: Content) -> tuple[Content, bool]:
        """Take one change out of the content, and say whether that loses someone's work."""
        mode = content.version.mode if content.version else None
        if self._is_selected(change, WHOLE_FILE):
            mode = _mode_before(change, mode)
        try:
            if content.version is None:
                raise _NotTextError
            reversals = self._reversals([change], text := Text.of(content.file_data))
        except _NotTextError:
            self._diff.keys[change.id] = {WHOLE_FILE}
        else:
            merged = _with_lines(content, text, reversals) if text else content
            return _with_mode(merged, mode), any(reversal.is_conflict for reversal in reversals)
        if same_content(content.version, change.before):
            return content, False
        before = Content.stored(change.before, self._contents)
        if same_content(content.version, change.after):
            is_same_kind = content.kind == before.kind and mode is not None
            return _with_mode(before, mode) if is_same_kind else before, False
        if content.file_data is None or (change.after and change.after.is_too_large):
            return before, True
        try:
            return before, not content.resembles(Content.stored(change.after, self._contents))
        except MissingContentError:  # What a command writes to an ignored file is not copied.
            return before, True

    def _is_selected(self, change: FileChange, key: int) -> bool:
        return change.details.marks.of(key) in self._statuses

    def _text(self, version: Version | None) -> Text:
        if version is None or version.kind != "file":
            raise _NotTextError
        # The version before one change is usually the version after the next older one.
        if self._last_text[0] != version.digest:
            try:
                self._last_text = version.digest, Text.of(self._contents.get(version.digest))
            except MissingContentError:
                raise _NotTextError from None
        if (text := self._last_text[1]) is None:
            raise _NotTextError
        return text


def _remembered_parts(change: FileChange, before: Text, after: Text) -> list[DiffBlock]:
    """A change's own diff stays the same, and review needs it again after each keystroke."""
    assert change.before and change.after
    key = change.before.digest, change.after.digest
    if (parts := _parts_by_digests.get(key)) is None:
        if len(_parts_by_digests) >= _MAX_REMEMBERED_CHANGES:
            _parts_by_digests.clear()
        parts = _parts_by_digests[key] = parts_of(before.lines, after.lines)
    return parts


def _join_rewrites(changes: list[FileChange]) -> tuple[list[FileChange], dict[int, int]]:
    """Restate a deletion and the creation that follows it as one edit, under the latter's id.

    Also return the id of each such deletion, by that of its creation.
    """
    joined, deletions = list[FileChange](), dict[int, int]()
    for change in changes:
        if joined and joined[-1].after is None and change.before is None:
            old, new = joined[-1].before, change.after
            if old and new and old.kind == new.kind == "file":
                deletions[change.id] = joined.pop().id
                details = replace(change.details, before=old)
                joined.append(dataclasses.replace(change, details=details))
                continue
        joined.append(change)
    return joined, deletions


def _changes_mode(change: FileChange) -> bool:
    modes = {version and version.mode for version in (change.before, change.after)}
    return len(modes) == 2 and None not in modes


def _mode_before(change: FileChange, mode: int | None) -> int | None:
    """Return the mode without the change. One that the user has set since then stays."""
    if change.before and change.after and _changes_mode(change) and mode == change.after.mode:
        return change.before.mode
    return mode


def _with_lines(content: Content, text: Text, reversals: list[Reversal]) -> Content:
    assert content.version
    data = text.encode_lines(apply_reversals(text.lines, reversals))
    return Content.of_file(data, content.version.mode)


def _with_mode(content: Content, mode: int | None) -> Content:
    return Content(content.version and replace(content.version, mode=mode), content.data)


def new_marks(change: FileChange, statuses: dict[int, Status]) -> Marks:
    """Return the marks for a change whose parts now have these statuses."""
    present, old = set(statuses.values()), change.details.marks
    usual: Status = (
        "pending" if "pending" in present else "kept" if "kept" in present else "reverted"
    )
    parts = {key: status for key, status in statuses.items() if status != usual}
    if old.moved_back_at:  # The change no longer shows that it was a move.
        parts[WHOLE_FILE] = "reverted"
    is_moved_back = change.moved_from and statuses.get(WHOLE_FILE) == "reverted"
    return Marks(usual, parts, time.time() if is_moved_back else old.moved_back_at)
