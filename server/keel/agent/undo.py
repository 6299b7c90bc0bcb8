"""Undoes and redoes turns, in the files, the conversation or both."""

import time
from bisect import bisect_left
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from keel.agent.prompting.submission import Draft, draft_of
from keel.agent.runner import SessionRunner
from keel.agent.session_state import SessionState
from keel.changes.retention import RECORD_DAYS, RECORD_SECONDS
from keel.changes.reviewing.results import Conflict, LeftFile, OnConflict, Outcome, RestoredFile
from keel.changes.reviewing.undoing import Undoing, split_by_caveat, take_back
from keel.conversation.entries import Entry, Prompt, Redo, Reminder, Rewind, Undo
from keel.conversation.errors import KeelError
from keel.conversation.escaping import escape_invisible
from keel.conversation.text import sanitize_unicode, truncate
from keel.prompt_files import PromptFile
from keel.store.change_types import AGENT_SOURCES, Author, Change, FileChange, Marks, Source
from keel.workspace.folders import display_path

_prompt = PromptFile("reminders")

_MAX_LISTED_FILES = 50
_QUOTE_LENGTH = 80


class NothingToUndoError(KeelError):
    def __init__(self) -> None:
        super().__init__("There is nothing to undo.")


@dataclass
class UndoResult:
    """What a revert, undo or redo did. `str` gives it as text for the user."""

    folder: Path
    """File names in the text are relative to this."""
    headline: str = ""
    """A sentence that names the prompt."""
    files: tuple[RestoredFile, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    is_blocked: bool = False
    """True if the conflicts stopped it, so that neither files nor conversation have changed."""
    left: tuple[LeftFile, ...] = ()
    """Files that changed too, but that are ignored or may not be the agent's."""
    commands: list[str] = field(default_factory=list)
    """The commands that did something which undo cannot take back."""
    notes: list[str] = field(default_factory=list)
    """Sentences that say what that was."""
    prompt: Draft | None = None
    """The prompt that was taken back, for the user to edit and send again."""
    followed: tuple[tuple[Path, Path], ...] = ()
    """The old and the new path of each file that was changed where the user has moved it."""
    missing: tuple[Path, ...] = ()
    """Files that were to be deleted, but that someone has moved or deleted already."""

    @classmethod
    def of(cls, outcome: Outcome, folder: Path, headline: str = "") -> "UndoResult":
        fields = outcome.files, outcome.conflicts, outcome.is_blocked, outcome.left
        return cls(folder, headline, *fields, followed=outcome.followed, missing=outcome.missing)

    def __str__(self) -> str:
        lines = [self.headline] if self.headline else []
        lines += _limited([self._describe(file) for file in self.files])
        if not (self.files or self.is_blocked):
            lines.append("No file was changed.")
        lines += _limited([f"Conflict: {c.describe(self._name(c.path))}" for c in self.conflicts])
        lines += _limited([self._describe_left(file) for file in self.left])
        names = [(self._name(old), self._name(new)) for old, new in self.followed]
        lines += _limited([f"Followed {old} to {new}, where it was moved." for old, new in names])
        gone = "is no longer there. If it was moved, it stays in its new place."
        lines += _limited([f"{self._name(path)} {gone}" for path in self.missing])
        return sanitize_unicode("\n".join([*lines, *self.notes]))

    def _describe(self, file: RestoredFile) -> str:
        if file.moved_from:
            return f"Moved {self._name(file.moved_from)} to {self._name(file.path)}."
        where = " in the editor, not saved" if file.is_unsaved else ""
        return f"{file.outcome.capitalize()} {self._name(file.path)}{where}."

    def _describe_left(self, file: LeftFile) -> str:
        if file.is_deleted:
            return f"Did not bring back {self._name(file.path)}: {file.reason}."
        return f"Left {self._name(file.path)} as it is: {file.reason}."

    def _name(self, path: Path) -> str:
        return escape_invisible(display_path(path, self.folder)).replace("\n", "\\n")


async def undo(
    runner: SessionRunner, to: int | None, files: bool, conversation: bool, on_conflict: OnConflict
) -> UndoResult:
    """Go back to just before the prompt at position `to`. By default it is the last prompt."""
    session, log = runner.session, runner.session.log
    async with _lock_while_idle(runner):
        turn_of, recorded = (
            _turn_finder(log.entries),
            session.changes.records.undoable_files(session.id),
        )
        changed_turns = {turn_of(file.owner) for file in recorded}
        prompt = _find_prompt(log.branch, to, None if conversation else changed_turns)
        # Prompts that an earlier rewind took out of the conversation keep their changes.
        turns = {entry.position for entry in log.branch if entry.position >= prompt.position}
        selected = [
            file
            for file in (recorded if files else ())
            if turn_of(file.owner) in turns or (file.owner.source == "job" and file.at > prompt.at)
        ]
        undone, left = split_by_caveat(session.changes, selected)

        prompts = [e for e in log.branch if isinstance(e, Prompt) and e.position in turns]

        def entries(restored: Collection[Path]) -> list[Entry]:
            if not conversation:
                return [Undo(), *_reminder("undone", restored, session)]
            earlier = log.branch[: -len(turns)]
            rewind = Rewind(earlier[-1].position if earlier else -1, "undo")
            return [Undo(tip=len(log.entries) - 1), rewind]

        outcome = await _take_back(session, undone, "undo", on_conflict, entries)
    quote = _quote(prompt)
    if outcome.is_blocked:
        return UndoResult.of(
            outcome,
            session.project.folder,
            f"Nothing was undone, because of conflicts in the changes of {quote}",
        )
    headline = f"Took back the {'prompt' if conversation else 'changes of'} {quote}"
    result = UndoResult.of(outcome, session.project.folder, headline)
    result.left += tuple(left)
    result.prompt = draft_of(prompt) if conversation else None
    for change in session.changes.records.changes_of(session.id) if files else ():
        if change.source in AGENT_SOURCES and turn_of(change) in turns:
            _add_what_remains(change, result)
    if files and (original := _original_with_changes(session, prompts)):
        result.notes.append(
            f"Changes from before the fork belong to session {original}, and stay. To take them "
            f"back: keel undo --session {original} --to {prompt.position} --files"
        )
    if files and prompt.at < time.time() - RECORD_SECONDS:
        result.notes.append(
            f"Changes over {RECORD_DAYS} days old are not undone, unless they still await review."
        )
    return result


async def redo(runner: SessionRunner, on_conflict: OnConflict) -> UndoResult:
    """Reverse the last undo or revert, provided that no prompt has been sent since."""
    session, records = runner.session, runner.session.changes.records
    async with _lock_while_idle(runner):
        entry = action_to_redo(session.log.entries, records.last_revert(session.id))
        if entry is None:
            raise KeelError("There is nothing to redo.")
        if isinstance(entry, Change):
            return await _redo_revert(session, entry, on_conflict)
        changes = records.changes_of(session.id)
        undos = [c for c in changes if (c.source, c.author.turn) == ("undo", entry.position)]

        def entries(restored: Collection[Path]) -> list[Entry]:
            if entry.tip is None:
                return [Redo(), *_reminder("redone", restored, session)]
            return [Redo(), Rewind(entry.tip, "redo")]

        def restore_marks() -> None:
            for change in undos:
                records.set_marks(change.details.earlier_marks)

        files = [file for change in undos for file in records.files_of_change(change.id)]
        outcome = await _take_back(session, files, "redo", on_conflict, entries, restore_marks)
    prompts = [e for e in session.log.branch if isinstance(e, Prompt) and not e.steering]
    headline = "Took back the last undo."
    if outcome.is_blocked:
        headline = "Nothing was redone."
    elif entry.tip is not None and prompts:
        headline = f"Brought back the prompt {_quote(prompts[-1])}"
    return UndoResult.of(outcome, session.project.folder, headline)


async def _redo_revert(
    session: SessionState, revert: Change, on_conflict: OnConflict
) -> UndoResult:
    records = session.changes.records
    files = records.files_of_change(revert.id)

    def entries(restored: Collection[Path]) -> list[Entry]:
        return _reminder("redone", restored, session)

    def restore_marks() -> None:
        # The skipped files count too, so that the next redo goes on to the action before.
        taken_back = {file.id: Marks("reverted") for file in files}
        records.set_marks(revert.details.earlier_marks | taken_back)

    outcome = await _take_back(session, files, "redo", on_conflict, entries, restore_marks)
    headline = "Nothing was redone." if outcome.is_blocked else "Took back the last revert."
    return UndoResult.of(outcome, session.project.folder, headline)


async def restore(runner: SessionRunner, paths: Collection[Path]) -> UndoResult:
    """Take back changes that undo only lists, overwriting what has been written since."""
    session = runner.session
    async with _lock_while_idle(runner):
        turn_of = _turn_finder(session.log.entries)
        on_branch = {entry.position for entry in session.log.branch}
        selected: list[FileChange] = []
        for path in paths:
            files = [
                file
                for file in session.changes.records.undoable_files(session.id)
                if file.details.caveat and file.touches(path)
            ]
            if not files:
                raise KeelError(f"Undo has left no change in {path}. `keel changes` lists them.")
            # Go back as far as the conversation has been undone, or else by one prompt.
            turns = [turn_of(file.owner) for file in files]
            earliest = min((turn for turn in turns if turn not in on_branch), default=turns[-1])
            selected += files[turns.index(earliest) :]

        def entries(restored: Collection[Path]) -> list[Entry]:
            return [Undo(), *_reminder("undone", restored, session)]

        selected = sorted({file.id: file for file in selected}.values(), key=lambda file: file.id)
        outcome = await _take_back(session, selected, "undo", "force", entries, is_restore=True)
    return UndoResult.of(outcome, session.project.folder)


async def _take_back(
    session: SessionState,
    files: list[FileChange],
    source: Source,
    on_conflict: OnConflict,
    entries: Callable[[Collection[Path]], list[Entry]],
    also: Callable[[], None] = lambda: None,
    is_restore: bool = False,
) -> Outcome:
    """Change the files, and log `entries` in the transaction that records that."""

    def commit(finish: Callable[[], None], restored: Collection[Path]) -> None:
        def along_with() -> None:
            finish()
            also()

        if logged := entries(restored):
            session.log.append(*logged, along_with=along_with)
        else:
            with session.log.store.transaction():
                along_with()

    author = Author(session.id, len(session.log.entries))
    undoing = Undoing(author, source, on_conflict, commit, is_restore)
    return await take_back(session.changes, files, undoing)


@asynccontextmanager
async def _lock_while_idle(runner: SessionRunner) -> AsyncIterator[None]:
    async with runner.locked() as is_running:
        if is_running:
            raise KeelError("The session is running. Stop it first.")
        session = runner.session
        await session.recover_changes()
        await session.changes.checkpoints.catch_up([session.project.folder])
        async with session.changes.lock:
            yield


def _turn_finder(entries: list[Entry]) -> Callable[[Change], int]:
    """A slash command's snippets run before its prompt is logged, and belong to that prompt."""
    starts = [e.position for e in entries if isinstance(e, Prompt) and not e.steering]

    def turn_of(change: Change) -> int:
        index = bisect_left(starts, change.author.turn)
        return starts[index] if index < len(starts) else change.author.turn

    return turn_of


def _find_prompt(branch: list[Entry], to: int | None, among: set[int] | None) -> Prompt:
    for entry in reversed(branch):
        if isinstance(entry, Prompt) and not entry.steering:
            by_default = to is None and (among is None or entry.position in among)
            if by_default or entry.position == to:
                return entry
    raise NothingToUndoError() if to is None else KeelError(f"There is no prompt at {to}.")


def _original_with_changes(session: SessionState, prompts: list[Prompt]) -> str | None:
    """If the session is a fork, find the one that still has changes from prompts that it copied."""
    records = session.changes.records
    for prompt in prompts:
        for other in records.sessions_that_changed(prompt.position, since=prompt.at):
            if other == session.id:
                continue
            turns = {file.owner.author.turn for file in records.undoable_files(other)}
            entries = records.store.entries(other) if prompt.position in turns else []
            if any((e.position, e.at) == (prompt.position, prompt.at) for e in entries):
                return other
    return None


def action_to_redo(entries: list[Entry], last_revert: Change | None) -> Undo | Change | None:
    """Return the later of a session's last undo and last revert, unless a prompt has followed."""
    undo = _undo_to_redo(entries)
    previous = undo or next((e for e in reversed(entries) if isinstance(e, Prompt)), None)
    return last_revert if last_revert and not (previous and previous.at > last_revert.at) else undo


def _undo_to_redo(entries: list[Entry]) -> Undo | None:
    """Return the last undo that has been neither redone nor followed by a prompt."""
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
    return None


def _add_what_remains(change: Change, result: UndoResult) -> None:
    details = change.details
    command = f"`{escape_invisible(truncate(details.title, _QUOTE_LENGTH))}`"
    notes = [f"{command} {note}" for note in details.notes]
    if details.reaches_outside:
        notes.append(f"Not undone: whatever {command} did beyond the files that Keel keeps.")
    if notes:
        result.commands.append(details.title)
        result.notes += notes


def _reminder(kind: str, paths: Collection[Path], session: SessionState) -> list[Entry]:
    names = _limited([display_path(path, session.project.folder) for path in paths])
    return [Reminder(kind, _prompt(kind, paths=", ".join(names)))] if paths else []


def _quote(prompt: Prompt) -> str:
    return f'"{escape_invisible(truncate(prompt.command or prompt.text, _QUOTE_LENGTH))}"'


def _limited(lines: list[str]) -> list[str]:
    more = len(lines) - _MAX_LISTED_FILES
    return [*lines[:_MAX_LISTED_FILES], f"… and {more:,} more."] if more > 0 else lines
