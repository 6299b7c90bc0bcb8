"""Undo, redo and rewind: of the files, the conversation, or both."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from keel.agent.changes.review import (
    Conflict,
    UndoResult,
    encoding_conflict,
    record_conflict,
    revert_file,
)
from keel.agent.changes.shell_commands import executed_commands
from keel.agent.prompting.submission import draft_of
from keel.agent.runner import SessionRunner
from keel.changes.journal import TrackedFile, convert_to_encoding_of
from keel.changes.regions import Region, record_change, revert_regions, walk_regions
from keel.conversation.entries import Entry, Prompt, Redo, Reminder, Rewind, Undo
from keel.conversation.errors import KeelError
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.workspace.folders import display_path

_prompt = PromptFile("reminders")


async def undo(turns: SessionRunner, to: int | None, files: bool, conversation: bool) -> UndoResult:
    """Back to just before the prompt at position `to`; by default, the last one."""
    session, result = turns.session, UndoResult()
    journal, log = session.journal, session.log
    async with _idle(turns):
        prompt = _target(turns, to, only_with_changes=not conversation)
        rows: list[tuple[int, int]] = []
        for path in journal.paths() if files else ():
            with record_conflict(path, result):
                now = await journal.track_file(session.workspace.files.load(path))
                rows += await _undo_file(turns, now, prompt.position, result)
        later = [entry for entry in log.branch if entry.position >= prompt.position]
        result.commands = [command.text for command in executed_commands(later)] if files else []
        entries: list[Entry] = [Undo(tuple(rows), len(log.entries) - 1 if conversation else None)]
        if conversation:
            earlier = log.branch[: -len(later)]
            entries.append(Rewind(earlier[-1].position if earlier else -1, "undo"))
            result.prompt = draft_of(prompt)
        elif result.files:
            entries.append(Reminder("undone", _prompt("undone", paths=_names(turns, result))))
        log.append(*entries)
    return result


async def redo(turns: SessionRunner) -> UndoResult:
    """Takes back the last undo, as long as no prompt has been sent since."""
    session, result = turns.session, UndoResult()
    async with _idle(turns):
        undone = _last_undo(session.log.entries)
        for before, after in undone.rows:
            path = session.journal.path_of(before)
            with record_conflict(path, result):
                await _put_back(turns, path, before, after, result)
        entries: list[Entry] = [Redo()]
        if undone.tip is not None:
            entries.append(Rewind(undone.tip, "redo"))
        elif result.files:
            entries.append(Reminder("redone", _prompt("redone", paths=_names(turns, result))))
        session.log.append(*entries)
    return result


async def _undo_file(
    turns: SessionRunner, now: TrackedFile, since: int, result: UndoResult
) -> list[tuple[int, int]]:
    """Returns the journal's rows from just before and just after, if the file changed."""

    def wanted(region: Region) -> bool:
        return region.turn >= since

    if now.row is not None and any(map(wanted, walk_regions(now.track.regions))):
        # What the user has typed since the agent's last change is part of what a redo returns to.
        journal = turns.session.journal
        if (now.track.text is None) == (journal.changes_in_row(now.row).text is None):
            now = TrackedFile(
                now.state, now.track, await journal.restore(now, now.track, for_redo=True)
            )
    after = await revert_file(turns, now, wanted, result, for_redo=True)
    return [(now.row, after)] if now.row and after else []


async def _put_back(
    turns: SessionRunner, path: Path, before: int, after: int, result: UndoResult
) -> None:
    """The undo is treated as a change like any other, and reversed: whole, or not at all."""
    journal = turns.session.journal
    now = await journal.track_file(turns.session.workspace.files.load(path))
    done, undone = convert_to_encoding_of(
        now.state, journal.changes_in_row(before), journal.changes_in_row(after)
    )
    text, earlier = now.track.text, done.text
    regions = record_change((), earlier or "", undone.text or "", Region(0, 0))
    placed = replace(undone, regions=regions).rebased_on(text)
    restored, remaining, _ = revert_regions(placed.regions, text or "", lambda _: True)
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
    await journal.restore(now, done.rebased_on(None if is_deleted else restored))
    result.record(now.state, None if is_deleted else restored)


@asynccontextmanager
async def _idle(turns: SessionRunner) -> AsyncIterator[None]:
    async with turns.locked() as is_running:
        if is_running:
            raise KeelError("The session is running. Stop it first.")
        async with turns.session.journal.change_lock:
            yield


def _target(turns: SessionRunner, to: int | None, only_with_changes: bool) -> Prompt:
    journal = turns.session.journal
    tracks = (track for path in journal.paths() for track in journal.newest_of_each_branch(path))
    last_change = max((r.turn for track in tracks for r in walk_regions(track.regions)), default=-1)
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


def _names(turns: SessionRunner, result: UndoResult) -> str:
    home = turns.session.project.folder
    return sanitize_unicode(", ".join(display_path(file.path, home) for file in result.files))
