"""The agent's changes as hunks that the user keeps or reverts."""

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
from keel.workspace.editable import decoder_for
from keel.workspace.files import FileState
from keel.workspace.folders import display_path

_prompt = PromptFile("reminders")

ChangeKind = Literal["changed", "created", "deleted"]


@dataclass(frozen=True, slots=True)
class Hunk:
    session: str
    id: int
    """Unique within its file."""
    turn: int
    """The position of the prompt that led to it."""
    line: int
    """From 0, in the file as it is now."""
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
    """The hunks that are neither kept nor reverted."""


@dataclass(frozen=True, slots=True)
class RegionFilter:
    """Which hunks. What is None does not narrow it."""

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
    """What was left as it is."""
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
        else:
            self.files.append(
                RestoredFile(before.path, "recreated" if before.text is None else "restored")
            )

    def __str__(self) -> str:
        lines = [f"Conflict: {conflict.message}" for conflict in self.conflicts]
        lines += [f"Not undone: whatever `{command}` did." for command in self.commands]
        if self.files:
            lines.insert(0, f"Restored {', '.join(file.path.name for file in self.files)}.")
        return sanitize_unicode("\n".join(lines) or "No file was changed.")


class Review:
    def __init__(self, turns: SessionRunner) -> None:
        self._turns, self._session = turns, turns.session
        self._journal, self._committed = turns.session.journal, CommitTracker()

    async def hunks(self, path: Path) -> list[Hunk]:
        """The pending ones. They follow the text as the user types."""
        if (now := await self._tracked(path.resolve())) is None:
            return []
        text, hunks, line, position = now.track.text or "", [], 0, 0
        show, final_line = decoder_for(text), text.removesuffix("\n").count("\n")
        for region in (each for each in now.track.regions if not each.kept):
            line, position = line + text.count("\n", position, region.start), region.start
            old, _, _ = revert_regions(region.inner, region.old, lambda each: not each.kept)
            new = text[region.start : region.end]
            if old != new or not new:
                is_edited = new != region.new
                first = line if new else min(line, final_line)
                last = first + max(len(split_keeping_ends(new)) - 1, 0)
                hunks.append(
                    Hunk(
                        self._session.id,
                        region.id,
                        region.turn,
                        line,
                        show(old),
                        show(new),
                        is_edited,
                        first,
                        last,
                    )
                )
        return hunks

    async def files(self) -> list[ChangedFile]:
        """All that the session has changed, kept or not."""
        changed = []
        for path in self._journal.paths():
            if (now := await self._tracked(path)) and now.track.regions:
                text, regions = now.track.text, now.track.regions
                before = revert_regions(regions, text or "", lambda _: True)[0]
                splices = line_splices(before, text or "")
                added = sum(len(split_keeping_ends(each.text)) for each in splices)
                removed = sum(
                    len(split_keeping_ends(before[each.start : each.end])) for each in splices
                )
                kind = _kind(now)
                changed.append(ChangedFile(path, kind, added, removed, len(await self.hunks(path))))
        return changed

    async def change_kind(self, path: Path) -> ChangeKind:
        return _kind(now) if (now := await self._tracked(path)) else "changed"

    async def text_before(self, path: Path) -> str:
        """The file as it would be with its pending hunks reverted."""
        if (now := await self._tracked(path.resolve())) is None:
            raise KeelError(f"This session has not changed {path}.")
        text = revert_regions(now.track.regions, now.track.text or "", lambda e: not e.kept)[0]
        return sanitize_unicode(decoder_for(text)(text))

    async def keep(self, choice: RegionFilter) -> None:
        async with self._turns.locked(), self._journal.change_lock:
            for path in self._paths(choice):
                if (now := await self._tracked(path)) and now.row is not None:
                    regions = keep_regions(now.track.regions, _chosen(choice, now))
                    await self._journal.restore(now, replace(now.track, regions=regions))

    async def revert(self, choice: RegionFilter, reason: str = "") -> UndoResult:
        result, places = UndoResult(), []
        async with self._turns.locked(), self._journal.change_lock:
            for path in self._paths(choice):
                with record_conflict(path, result):
                    now = await self._tracked(path, strict=True)
                    assert now
                    hunks = [h for h in await self.hunks(path) if h.id == choice.hunk]
                    if (
                        await revert_file(self._turns, now, _chosen(choice, now), result)
                        is not None
                    ):
                        name = display_path(path, self._session.project.folder)
                        places.append(f"{name}:{hunks[0].line + 1}" if hunks else name)
        if places:
            where, reason = ", ".join(places), sanitize_unicode(reason.strip())
            because = _prompt("reverted-because", places=where, reason=reason)
            told = because if reason else _prompt("reverted", places=where)
            await self._turns.append_entry(Reminder("reverted", told))
        return result

    def _paths(self, choice: RegionFilter) -> list[Path]:
        chosen = choice.path and choice.path.resolve()
        return [path for path in self._journal.paths() if chosen in (None, path)]

    async def _tracked(self, path: Path, strict: bool = False) -> TrackedFile | None:
        if not self._journal.has(path):
            return None
        committed = await self._committed.at_head(path, self._journal.latest(path))
        try:
            now = await self._journal.track_file(self._session.workspace.files.load(path))
        except (ToolError, OSError, UnicodeError):
            if strict:
                raise
            return None
        return TrackedFile(now.state, keep_committed_regions(now.track, committed), now.row)


async def revert_file(
    turns: SessionRunner,
    now: TrackedFile,
    wanted: Callable[[Region], bool],
    result: UndoResult,
    for_redo: bool = False,
) -> int | None:
    """Returns the journal's new row, if anything was reversed."""
    journal, path, track = turns.session.journal, now.state.path, now.track
    last = journal.latest(path)
    if now.row is None and any(map(wanted, walk_regions(last.regions))):
        result.conflicts.append(
            Conflict(path, f"{path} was changed on another git branch, {last.head}.")
        )
    if now.row is None:
        return None
    if track.text is None and journal.changes_in_row(now.row).text is not None:
        if any(wanted(each) and not each.created for each in track.regions):
            result.conflicts.append(Conflict(path, f"{path} has been deleted since."))
        return None
    text, remaining, gone = revert_regions(track.regions, track.text or "", wanted)
    for region in remaining:
        if any(map(wanted, walk_regions((region,)))):
            line = text.count("\n", 0, region.start) + 1
            result.conflicts.append(
                Conflict(path, f"{path}:{line} has been edited since, and was left alone.")
            )
    if not gone:
        return None
    if conflict := encoding_conflict(track, now, gone):
        result.conflicts.append(Conflict(path, conflict))
        return None
    is_unmade = not text and gone[-1].created
    restored = replace(track, text=None if is_unmade else text, regions=remaining)
    row = await journal.restore(now, restored, for_redo)
    result.record(now.state, restored.text)
    return row


def encoding_conflict(
    track: FileChanges, now: TrackedFile, regions: Iterable[Region]
) -> str | None:
    """Text from an editor's reading of a legacy file must not go among its bytes, or vice versa."""
    if track.reencoded == now.state.reencoded or all(region.old.isascii() for region in regions):
        return None
    advice = "Open it in the editor" if track.reencoded else "Save and close it"
    return f"{now.state.path} is not UTF-8. {advice}, and try again."


@contextmanager
def record_conflict(path: Path, result: UndoResult) -> Iterator[None]:
    """One file that cannot be changed does not stop the others."""
    try:
        yield
    except (ToolError, OSError, UnicodeError) as error:
        result.conflicts.append(Conflict(path, f"{path} could not be changed: {error}"))


def _kind(now: TrackedFile) -> ChangeKind:
    is_new = any(each.created for each in walk_regions(now.track.regions))
    return "deleted" if now.track.text is None else "created" if is_new else "changed"


def _chosen(choice: RegionFilter, now: TrackedFile) -> Callable[[Region], bool]:
    within = [each for each in now.track.regions if choice.hunk in (None, each.id)]
    ids = {each.id for each in walk_regions(tuple(within)) if choice.turn in (None, each.turn)}
    return lambda region: region.id in ids and not region.kept
