"""Undoes and redoes turns, in the files, the conversation or both."""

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
from keel.prompt_files import PromptFile
from keel.workspace.folders import display_path

_prompt = PromptFile("reminders")


async def undo(
    runner: SessionRunner, to: int | None, files: bool, conversation: bool
) -> UndoResult:
    """Go back to just before the prompt at position `to`. By default it is the last prompt."""
    session, result = runner.session, UndoResult()
    journal, log = session.journal, session.log
    async with _lock_while_idle(runner):
        prompt = _find_target_prompt(runner, to, only_with_changes=not conversation)
        rows: list[tuple[int, int]] = []
        for path in journal.paths() if files else ():
            with record_conflict(path, result):
                file = await journal.track_file(session.workspace.files.load(path))
                rows += await _undo_file(runner, file, prompt.position, result)
        later = [entry for entry in log.branch if entry.position >= prompt.position]
        result.commands = [command.text for command in executed_commands(later)] if files else []
        entries: list[Entry] = [Undo(tuple(rows), len(log.entries) - 1 if conversation else None)]
        if conversation:
            earlier = log.branch[: -len(later)]
            entries.append(Rewind(earlier[-1].position if earlier else -1, "undo"))
            result.prompt = draft_of(prompt)
        elif result.files:
            entries.append(Reminder("undone", _prompt("undone", paths=_path_list(runner, result))))
        log.append(*entries)
    return result


async def redo(runner: SessionRunner) -> UndoResult:
    """Reverse the last undo, provided that no prompt has been sent since."""
    session, result = runner.session, UndoResult()
    async with _lock_while_idle(runner):
        undone = _last_undo(session.log.entries)
        for before, after in undone.rows:
            path = session.journal.path_of(before)
            with record_conflict(path, result):
                await _redo_file(runner, path, before, after, result)
        entries: list[Entry] = [Redo()]
        if undone.tip is not None:
            entries.append(Rewind(undone.tip, "redo"))
        elif result.files:
            entries.append(Reminder("redone", _prompt("redone", paths=_path_list(runner, result))))
        session.log.append(*entries)
    return result


async def _undo_file(
    runner: SessionRunner, file: TrackedFile, since: int, result: UndoResult
) -> list[tuple[int, int]]:
    """Return the journal rows from just before and just after the undo, if the file changed."""

    def should_revert(region: Region) -> bool:
        return region.turn >= since

    if file.row is not None and any(map(should_revert, walk_regions(file.changes.regions))):
        # Record what the user has typed since the agent's last change, so that a redo restores it.
        journal = runner.session.journal
        if (file.changes.text is None) == (journal.changes_in_row(file.row).text is None):
            file = TrackedFile(
                file.state, file.changes, await journal.restore(file, file.changes, for_redo=True)
            )
    after = await revert_file(runner, file, should_revert, result, for_redo=True)
    return [(file.row, after)] if file.row and after else []


async def _redo_file(
    runner: SessionRunner, path: Path, before: int, after: int, result: UndoResult
) -> None:
    """Treat the undo as an ordinary change and revert it, either completely or not at all."""
    journal = runner.session.journal
    file = await journal.track_file(runner.session.workspace.files.load(path))
    before_undo, after_undo = convert_to_encoding_of(
        file.state, journal.changes_in_row(before), journal.changes_in_row(after)
    )
    text, original = file.changes.text, before_undo.text
    regions = record_change((), original or "", after_undo.text or "", Region(0, 0))
    rebased = replace(after_undo, regions=regions).rebased_on(text)
    restored, remaining, _ = revert_regions(rebased.regions, text or "", lambda _: True)
    is_on_other_branch = after_undo.head != file.changes.head and after_undo.text != text
    if remaining or is_on_other_branch or (text is None) != (after_undo.text is None):
        result.conflicts.append(
            Conflict(path, f"{path} has been edited since the undo, and was left alone.")
        )
        return
    if conflict := encoding_conflict(before_undo, file, regions):
        result.conflicts.append(Conflict(path, conflict))
        return
    is_deleted = original is None and not restored
    await journal.restore(file, before_undo.rebased_on(None if is_deleted else restored))
    result.record(file.state, None if is_deleted else restored)


@asynccontextmanager
async def _lock_while_idle(runner: SessionRunner) -> AsyncIterator[None]:
    async with runner.locked() as is_running:
        if is_running:
            raise KeelError("The session is running. Stop it first.")
        async with runner.session.journal.change_lock:
            yield


def _find_target_prompt(runner: SessionRunner, to: int | None, only_with_changes: bool) -> Prompt:
    journal, last_change = runner.session.journal, -1
    for path in journal.paths():
        for changes in journal.newest_of_each_branch(path):
            for region in walk_regions(changes.regions):
                last_change = max(last_change, region.turn)
    for entry in reversed(runner.session.log.branch):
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
        if isinstance(entry, Redo):
            redone += 1
        elif isinstance(entry, Undo):
            if not redone:
                return entry
            redone -= 1
    raise KeelError("There is nothing to redo.")


def _path_list(runner: SessionRunner, result: UndoResult) -> str:
    home = runner.session.project.folder
    return ", ".join(display_path(file.path, home) for file in result.files)
