"""Works out which hunks a command to keep or revert means."""

from pathlib import Path

from keel.agent.changes.review import Choice
from keel.conversation.errors import KeelError
from keel.lsp.commands.command import Named
from keel.lsp.features.hunks import Pending, pending_in
from keel.lsp.focus import file_at
from keel.lsp.window import Window


class Choosing(Named):
    uri: str | None = None
    hunk: int | None = None
    line: int | None = None
    """Of the file, from 0: another way to name the hunk."""
    turn: int | bool = False
    """A prompt's position. True is the named hunk's turn, or else the last one to review."""
    all: bool = False
    """Every hunk of every session that this window has used."""


async def hunks_chosen(window: Window, given: Choosing) -> list[tuple[str, Choice]]:
    if given.all:
        return [(each.id, Choice()) for each in reversed(await window.used_sessions())]
    turn = None if isinstance(given.turn, bool) else given.turn
    names_hunk = given.hunk is not None or given.line is not None
    if given.uri is None and not names_hunk:
        if given.turn is False and given.session is None:
            raise KeelError("Say which changes: give a `uri`, a `turn` or a `session`.")
        return [await _in_any_file(window, given.session, given.turn)]
    path = required_file(window, given.uri)
    pending = await pending_in(window, path, given.session)
    named = [each for each in pending if _is_named(each, given)]
    if not named and given.hunk is not None:
        raise KeelError("That hunk is no longer pending: it was kept, reverted or replaced.")
    if given.turn is True:
        if not (named and names_hunk):
            return [await _in_any_file(window, given.session, True)]
        return [(named[0].session, Choice(turn=named[0].hunk.turn))]
    if not named:
        where = f"Line {given.line + 1} of " if pending and given.line is not None else ""
        raise KeelError(f"{where}{path.name} has no changes to review.")
    sessions = newest_first(window, named)
    if not names_hunk:
        return [(session, Choice(path, turn=turn)) for session in sessions]
    hunk = next(each.hunk for each in named if each.session == sessions[0])
    return [(sessions[0], Choice(path, hunk.id, turn))]


def newest_first(window: Window, pending: list[Pending]) -> list[str]:
    """A later session's change may lie on an earlier one's, so it has to be reverted first."""
    age = {session: index for index, session in enumerate(window.used)}
    return sorted({each.session for each in pending}, key=lambda id: -age.get(id, 0))


def required_file(window: Window, uri: str | None) -> Path:
    if (path := file_at(window, uri)) is None:
        raise KeelError("This needs the `uri` of a file.")
    return path


async def _in_any_file(window: Window, named: str | None, turn: int | bool) -> tuple[str, Choice]:
    session = await window.meant(named, window.last_active)
    review = await window.service.review(session)
    turns = [hunk.turn for file in await review.files() for hunk in await review.hunks(file.path)]
    if not turns:
        raise KeelError("This session has no changes to review.")
    return session, Choice(turn=max(turns) if turn is True else None if turn is False else turn)


def _is_named(pending: Pending, given: Choosing) -> bool:
    is_there = given.line is None or pending.first <= given.line <= pending.last
    return is_there and given.hunk in (None, pending.hunk.id)
