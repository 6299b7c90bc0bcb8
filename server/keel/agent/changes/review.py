"""Presents the agent's changes as hunks that the user keeps or reverts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from keel.agent.prompting.submission import Draft
from keel.agent.runner import SessionRunner
from keel.changes.committed import CommitTracker, keep_committed_regions
from keel.changes.journal import FileChanges, TrackedFile
from keel.changes.regions import Region, keep_regions, revert_regions, walk_regions
from keel.conversation.entries import Reminder
from keel.conversation.errors import KeelError, ToolError
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.workspace.diffs import line_splices, split_keeping_ends
from keel.workspace.editable import line_decoder_for
from keel.workspace.files import FileState
from keel.workspace.folders import display_path

_prompt = PromptFile("reminders")

ChangeKind = Literal["changed", "created", "deleted"]


@dataclass(frozen=True, slots=True)
class Hunk:
    """One contiguous change that the agent made to a file, which the user can keep or revert."""

    session: str
    id: int
    """The id is unique within the hunk's file."""
    turn: int
    """The position of the prompt that led to it."""
    line: int
    """The line in the file's current text, counted from 0."""
    old: str
    new: str
    edited: bool
    """The user has typed in it, so it can be kept but not reverted."""
    first_line: int
    last_line: int
    """The lines on which it is shown. A deletion is on the line after it, or the file's last."""


@dataclass(frozen=True, slots=True)
class ChangedFile:
    path: Path
    kind: ChangeKind
    added: int
    removed: int
    pending: int
    """The number of hunks that are neither kept nor reverted."""


@dataclass(frozen=True, slots=True)
class RegionFilter:
    """Selects hunks. A field that is None matches every hunk."""

    path: Path | None = None
    hunk: int | None = None
    turn: int | None = None


@dataclass(frozen=True, slots=True)
class RestoredFile:
    path: Path
    outcome: Literal["restored", "recreated", "deleted"]


@dataclass(frozen=True, slots=True)
class Conflict:
    path: Path
    message: str
    """A sentence for the user, with the place and the reason."""


@dataclass
class UndoResult:
    """What a revert, undo or redo did."""

    files: list[RestoredFile] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    """The changes that could not be reverted, and were left in place."""
    commands: list[str] = field(default_factory=list)
    """The commands that ran in the turns concerned. Their effects are not undone."""
    prompt: Draft | None = None
    """The prompt that was taken back, for the user to edit and send again."""

    def add(self, other: "UndoResult") -> None:
        known = {file.path for file in self.files}
        self.files += [file for file in other.files if file.path not in known]
        self.conflicts += other.conflicts

    def record(self, before: FileState, after: str | None) -> None:
        """Note that a file which was in the state `before` now has that text."""
        if after is None:
            self.files.append(RestoredFile(before.path, "deleted"))
        elif before.text is None:
            self.files.append(RestoredFile(before.path, "recreated"))
        else:
            self.files.append(RestoredFile(before.path, "restored"))

    def __str__(self) -> str:
        lines = [f"Conflict: {conflict.message}" for conflict in self.conflicts]
        lines += [f"Not undone: whatever `{command}` did." for command in self.commands]
        if self.files:
            lines.insert(0, f"Restored {', '.join(file.path.name for file in self.files)}.")
        return sanitize_unicode("\n".join(lines) or "No file was changed.")


class Review:
    def __init__(self, runner: SessionRunner) -> None:
        self._runner, self._session = runner, runner.session
        self._journal, self._committed = runner.session.journal, CommitTracker()

    async def hunks(self, path: Path) -> list[Hunk]:
        """Return a file's pending hunks. Their positions follow the text as the user types."""
        if (file := await self._track_file(path.resolve())) is None:
            return []
        text, hunks, line, position = file.changes.text or "", [], 0, 0
        decode, final_line = line_decoder_for(text), text.removesuffix("\n").count("\n")
        for region in filter(_is_pending, file.changes.regions):
            line, position = line + text.count("\n", position, region.start), region.start
            old, _, _ = revert_regions(region.inner, region.old, _is_pending)
            new = text[region.start : region.end]
            if old != new or not new:
                is_edited = new != region.new
                first = line if new else min(line, final_line)
                last = first + max(len(split_keeping_ends(new)) - 1, 0)
                old, new, session = decode(old), decode(new), self._session.id
                hunks.append(
                    Hunk(session, region.id, region.turn, line, old, new, is_edited, first, last)
                )
        return hunks

    async def files(self) -> list[ChangedFile]:
        """Return every file that the session has changed, whether or not the changes are kept."""
        changed = []
        for path in self._journal.paths():
            if (file := await self._track_file(path)) and file.changes.regions:
                text, regions = file.changes.text, file.changes.regions
                before = revert_regions(regions, text or "", lambda _: True)[0]
                splices = line_splices(before, text or "")
                added = sum(len(split_keeping_ends(splice.text)) for splice in splices)
                removed = sum(
                    len(split_keeping_ends(before[splice.start : splice.end])) for splice in splices
                )
                kind = _change_kind(file)
                changed.append(ChangedFile(path, kind, added, removed, len(await self.hunks(path))))
        return changed

    async def change_kind(self, path: Path) -> ChangeKind:
        return _change_kind(file) if (file := await self._track_file(path)) else "changed"

    async def text_before(self, path: Path) -> str:
        """Return the file's text as it would be with its pending hunks reverted."""
        if (file := await self._track_file(path.resolve())) is None:
            raise KeelError(f"This session has not changed {path}.")
        text = revert_regions(file.changes.regions, file.changes.text or "", _is_pending)[0]
        return sanitize_unicode(line_decoder_for(text)(text))

    async def keep(self, only: RegionFilter) -> None:
        async with self._runner.locked(), self._journal.change_lock:
            for path in self._paths(only):
                if (file := await self._track_file(path)) and file.row is not None:
                    regions = keep_regions(file.changes.regions, _region_matcher(only, file))
                    await self._journal.restore(file, replace(file.changes, regions=regions))

    async def revert(self, only: RegionFilter, reason: str = "") -> UndoResult:
        result, places = UndoResult(), []
        async with self._runner.locked(), self._journal.change_lock:
            for path in self._paths(only):
                with record_conflict(path, result):
                    file = await self._track_file(path, strict=True)
                    assert file
                    hunks = [h for h in await self.hunks(path) if h.id == only.hunk]
                    row = await revert_file(self._runner, file, _region_matcher(only, file), result)
                    if row is not None:
                        name = display_path(path, self._session.project.folder)
                        places.append(f"{name}:{hunks[0].line + 1}" if hunks else name)
        if places:
            where, reason = ", ".join(places), reason.strip()
            because = _prompt("reverted-because", places=where, reason=reason)
            text = because if reason else _prompt("reverted", places=where)
            await self._runner.append_entry(Reminder("reverted", text))
        return result

    def _paths(self, only: RegionFilter) -> list[Path]:
        resolved = only.path and only.path.resolve()
        return [path for path in self._journal.paths() if resolved in (None, path)]

    async def _track_file(self, path: Path, strict: bool = False) -> TrackedFile | None:
        if not self._journal.has(path):
            return None
        committed = await self._committed.at_head(path, self._journal.latest(path))
        try:
            file = await self._journal.track_file(self._session.workspace.files.load(path))
        except (ToolError, OSError, UnicodeError):
            if strict:
                raise
            return None
        return TrackedFile(file.state, keep_committed_regions(file.changes, committed), file.row)


async def revert_file(
    runner: SessionRunner,
    file: TrackedFile,
    should_revert: Callable[[Region], bool],
    result: UndoResult,
    for_redo: bool = False,
) -> int | None:
    """Revert the matching regions, and return the new journal row if anything was reverted."""
    journal, path, changes = runner.session.journal, file.state.path, file.changes
    last = journal.latest(path)
    if file.row is None and any(map(should_revert, walk_regions(last.regions))):
        result.conflicts.append(
            Conflict(path, f"{path} was changed on another git branch, {last.head}.")
        )
    if file.row is None:
        return None
    if changes.text is None and journal.changes_in_row(file.row).text is not None:
        if any(should_revert(region) and not region.created for region in changes.regions):
            result.conflicts.append(Conflict(path, f"{path} has been deleted since."))
        return None
    text, remaining, reverted = revert_regions(changes.regions, changes.text or "", should_revert)
    for region in remaining:
        if any(map(should_revert, walk_regions((region,)))):
            line = text.count("\n", 0, region.start) + 1
            result.conflicts.append(
                Conflict(path, f"{path}:{line} has been edited since, and was left alone.")
            )
    if not reverted:
        return None
    if conflict := encoding_conflict(changes, file, reverted):
        result.conflicts.append(Conflict(path, conflict))
        return None
    should_delete = not text and reverted[-1].created
    restored = replace(changes, text=None if should_delete else text, regions=remaining)
    row = await journal.restore(file, restored, for_redo)
    result.record(file.state, restored.text)
    return row


def encoding_conflict(
    changes: FileChanges, file: TrackedFile, regions: Iterable[Region]
) -> str | None:
    """Return a message if reverting would mix a non-UTF-8 file's bytes with decoded text."""
    if changes.reencoded == file.state.reencoded or all(region.old.isascii() for region in regions):
        return None
    advice = "Open it in the editor" if changes.reencoded else "Save and close it"
    return f"{file.state.path} is not UTF-8. {advice}, and try again."


@contextmanager
def record_conflict(path: Path, result: UndoResult) -> Iterator[None]:
    """Record a file error as a conflict, so that it does not stop the other files."""
    try:
        yield
    except (ToolError, OSError, UnicodeError) as error:
        result.conflicts.append(Conflict(path, f"{path} could not be changed: {error}"))


def _is_pending(region: Region) -> bool:
    return not region.kept


def _change_kind(file: TrackedFile) -> ChangeKind:
    if file.changes.text is None:
        return "deleted"
    is_new = any(region.created for region in walk_regions(file.changes.regions))
    return "created" if is_new else "changed"


def _region_matcher(only: RegionFilter, file: TrackedFile) -> Callable[[Region], bool]:
    in_hunk = [region for region in file.changes.regions if only.hunk in (None, region.id)]
    ids = {region.id for region in walk_regions(tuple(in_hunk)) if only.turn in (None, region.turn)}
    return lambda region: region.id in ids and not region.kept
