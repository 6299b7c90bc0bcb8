"""Undo, redo and rewind: of the files, the conversation, or both."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from keel.agent.changes.commands_run import commands_in
from keel.agent.changes.review import (
    Conflict,
    UndoResult,
    encoding_conflict,
    reported_as_conflict,
    reverse,
)
from keel.agent.prompting.submission import draft_of
from keel.agent.turns import Turns
from keel.changes.journal import Tracked, in_form_of
from keel.changes.regions import Region, every, reversed_where, with_change
from keel.conversation.entries import Entry, Prompt, Redo, Reminder, Rewind, Undo
from keel.conversation.errors import KeelError
from keel.conversation.text import well_formed
from keel.wording import Wording
from keel.workspace.folders import shown

_say = Wording("reminders")


async def undo(turns: Turns, to: int | None, files: bool, conversation: bool) -> UndoResult:
    """Back to just before the prompt at position `to`; by default, the last one."""
    session, result = turns.session, UndoResult()
    journal, log = session.journal, session.log
    async with _idle(turns):
        prompt = _target(turns, to, only_with_changes=not conversation)
        rows: list[tuple[int, int]] = []
        for path in journal.paths() if files else ():
            with reported_as_conflict(path, result):
                now = await journal.tracked(session.workspace.files.load(path))
                rows += await _undo_file(turns, now, prompt.position, result)
        later = [entry for entry in log.branch if entry.position >= prompt.position]
        result.commands = [command.text for command in commands_in(later)] if files else []
        entries: list[Entry] = [Undo(tuple(rows), len(log.entries) - 1 if conversation else None)]
        if conversation:
            earlier = log.branch[: -len(later)]
            entries.append(Rewind(earlier[-1].position if earlier else -1, "undo"))
            result.prompt = draft_of(prompt)
        elif result.files:
            entries.append(Reminder("undone", _say("undone", paths=_names(turns, result))))
        log.append(*entries)
    return result


async def redo(turns: Turns) -> UndoResult:
    """Takes back the last undo, as long as no prompt has been sent since."""
    session, result = turns.session, UndoResult()
    async with _idle(turns):
        undone = _last_undo(session.log.entries)
        for before, after in undone.rows:
            path = session.journal.path_of(before)
            with reported_as_conflict(path, result):
                await _put_back(turns, path, before, after, result)
        entries: list[Entry] = [Redo()]
        if undone.tip is not None:
            entries.append(Rewind(undone.tip, "redo"))
        elif result.files:
            entries.append(Reminder("redone", _say("redone", paths=_names(turns, result))))
        session.log.append(*entries)
    return result


async def _undo_file(
    turns: Turns, now: Tracked, since: int, result: UndoResult
) -> list[tuple[int, int]]:
    """Returns the journal's rows from just before and just after, if the file changed."""

    def wanted(region: Region) -> bool:
        return region.turn >= since

    if now.row is not None and any(map(wanted, every(now.track.regions))):
        # What the user has typed since the agent's last change is part of what a redo returns to.
        journal = turns.session.journal
        if (now.track.text is None) == (journal.track(now.row).text is None):
            now = Tracked(
                now.state, now.track, await journal.restore(now, now.track, for_redo=True)
            )
    after = await reverse(turns, now, wanted, result, for_redo=True)
    return [(now.row, after)] if now.row and after else []


async def _put_back(turns: Turns, path: Path, before: int, after: int, result: UndoResult) -> None:
    """The undo is treated as a change like any other, and reversed: whole, or not at all."""
    journal = turns.session.journal
    now = await journal.tracked(turns.session.workspace.files.load(path))
    done, undone = in_form_of(now.state, journal.track(before), journal.track(after))
    text, earlier = now.track.text, done.text
    regions = with_change((), earlier or "", undone.text or "", Region(0, 0))
    placed = replace(undone, regions=regions).following(text)
    restored, remaining, _ = reversed_where(placed.regions, text or "", lambda _: True)
    is_elsewhere = undone.head != now.track.head and undone.text != text
    if remaining or is_elsewhere or (text is None) != (undone.text is None):
        result.conflicts.append(
            Conflict(path, f"{path} has been edited since the undo, and was left alone.")
        )
        return
    if conflict := encoding_conflict(done, now, regions):
        result.conflicts.append(Conflict(path, conflict))
        return
    is_deleted = earlier is None and not restored
    await journal.restore(now, done.following(None if is_deleted else restored))
    result.record(now.state, None if is_deleted else restored)


@asynccontextmanager
async def _idle(turns: Turns) -> AsyncIterator[None]:
    async with turns.locked() as is_running:
        if is_running:
            raise KeelError("The session is running. Stop it first.")
        async with turns.session.journal.changing:
            yield


def _target(turns: Turns, to: int | None, only_with_changes: bool) -> Prompt:
    journal = turns.session.journal
    tracks = (track for path in journal.paths() for track in journal.newest_of_each_branch(path))
    last_change = max((r.turn for track in tracks for r in every(track.regions)), default=-1)
    for entry in reversed(turns.session.log.branch):
        if isinstance(entry, Prompt) and not entry.steering:
            by_default = to is None and (not only_with_changes or entry.position <= last_change)
            if by_default or entry.position == to:
                return entry
    raise KeelError("There is nothing to undo." if to is None else f"There is no prompt at {to}.")


def _last_undo(entries: list[Entry]) -> Undo:
    redone = 0
    for entry in reversed(entries):
        if isinstance(entry, Prompt):
            break
        if isinstance(entry, Undo) and not redone:
            return entry
        redone += isinstance(entry, Redo) - isinstance(entry, Undo)
    raise KeelError("There is nothing to redo.")


def _names(turns: Turns, result: UndoResult) -> str:
    home = turns.session.project.folder
    return well_formed(", ".join(shown(file.path, home) for file in result.files))
