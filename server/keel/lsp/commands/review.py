"""The commands that show, keep, revert and undo the agent's changes."""

from pathlib import Path
from typing import Any

from lsprotocol.types import MessageType
from msgspec import Struct

from keel.agent.changes.review import Choice, Reversal
from keel.agent.views.timeline import turn_prompts
from keel.conversation.errors import KeelError
from keel.lsp.features.hunks import Pending, pending_in
from keel.lsp.focus import file_at
from keel.lsp.pages.page import BeforePage, ChangesPage, before_name
from keel.lsp.window import Window
from keel.workspace.diffs import lines_of
from keel.workspace.folders import shown


class Named(Struct, forbid_unknown_fields=True):
    session: str | None = None


class Choosing(Named):
    uri: str | None = None
    hunk: int | None = None
    line: int | None = None
    """Of the file, from 0: another way to name the hunk."""
    turn: int | bool = False
    """A prompt's position. True is the named hunk's turn, or else the last one to review."""
    all: bool = False
    """Every hunk of every session that this window has used."""


class Reverting(Choosing):
    reason: str = ""


class Listing(Struct, forbid_unknown_fields=True):
    uri: str | None = None


class Comparing(Named, kw_only=True):
    uri: str
    show: bool = True


class Undoing(Named):
    to: int | None = None
    line: int | None = None
    """Of the transcript, from 0: another way to name the prompt."""
    files: bool = True
    conversation: bool = True


async def keep(window: Window, given: Choosing) -> None:
    for session, choice in await _chosen(window, given):
        await (await window.service.review(session)).keep(choice)
        window.changes_moved(session)


async def revert(window: Window, given: Reverting) -> dict[str, Any]:
    whole = Reversal()
    for session, choice in await _chosen(window, given):
        part = await (await window.service.review(session)).revert(choice, given.reason)
        whole.files += [path for path in part.files if path not in whole.files]
        whole.conflicts += part.conflicts
        window.changes_moved(session)
    return _reported(window, whole)


async def undo(window: Window, given: Undoing) -> dict[str, Any]:
    if not (given.files or given.conversation):
        raise KeelError("Undo needs `files`, `conversation` or both.")
    session, to = await window.active_session(given.session), given.to
    if given.line is not None:
        if to is not None:
            raise KeelError("Give `to` or `line`, not both.")
        to = (await window.pages.contents.transcript(session)).turn_at(given.line)
        if to is None:
            raise KeelError("This line is not part of a turn.")
    reversal = await window.service.undo(session, to, given.files, given.conversation)
    return _reported(window, reversal) | {"session": session}


async def redo(window: Window, given: Named) -> dict[str, Any]:
    session = await window.active_session(given.session)
    reversal = await window.service.redo(session)
    return _reported(window, reversal) | {"session": session}


async def prompts(window: Window, given: Named) -> dict[str, Any]:
    session = await window.service.session(await window.active_session(given.session))
    found = [{"position": p.position, "text": p.text} for p in turn_prompts(session.log.branch)]
    return {"session": session.id, "prompts": found}


async def changes(window: Window, given: Listing) -> list[dict[str, Any]]:
    if given.uri:
        paths = [path.resolve()] if (path := file_at(window, given.uri)) else []
    else:
        paths = sorted({p for each in await window.used_sessions() for p in each.journal.paths()})
    pending = {path: await pending_in(window, path) for path in paths}
    return [await _described(window, path, hunks) for path, hunks in pending.items() if hunks]


async def show_changes(window: Window, given: Named) -> dict[str, str]:
    return await window.show(ChangesPage(await window.active_session(given.session)))


async def show_before(window: Window, given: Comparing) -> dict[str, str]:
    path = _file(window, given.uri)
    if not (pending := await pending_in(window, path, given.session)):
        raise KeelError(f"{path.name} has no changes to review.")
    page = BeforePage(_newest_first(window, pending)[0], before_name(path.resolve()))
    return await window.show(page) if given.show else {"uri": await window.pages.publish(page)}


async def _chosen(window: Window, given: Choosing) -> list[tuple[str, Choice]]:
    if given.all:
        return [(each.id, Choice()) for each in reversed(await window.used_sessions())]
    turn = None if isinstance(given.turn, bool) else given.turn
    names_hunk = given.hunk is not None or given.line is not None
    if given.uri is None and not names_hunk:
        if given.turn is False and given.session is None:
            raise KeelError("Say which changes: give a `uri`, a `turn` or a `session`.")
        return [await _in_any_file(window, given.session, given.turn)]
    path = _file(window, given.uri)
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
    sessions = _newest_first(window, named)
    if not names_hunk:
        return [(session, Choice(path, turn=turn)) for session in sessions]
    hunk = next(each.hunk for each in named if each.session == sessions[0])
    return [(sessions[0], Choice(path, hunk.id, turn))]


async def _in_any_file(window: Window, named: str | None, turn: int | bool) -> tuple[str, Choice]:
    session = await window.active_session(named)
    review = await window.service.review(session)
    turns = [hunk.turn for file in await review.files() for hunk in await review.hunks(file.path)]
    if not turns:
        raise KeelError("This session has no changes to review.")
    return session, Choice(turn=max(turns) if turn is True else None if turn is False else turn)


async def _described(window: Window, path: Path, pending: list[Pending]) -> dict[str, Any]:
    session = _newest_first(window, pending)[0]
    hunks = [
        {"session": each.session, "id": each.hunk.id, "line": each.hunk.line}
        | {"count": len(lines_of(each.hunk.new)), "edited": each.hunk.edited}
        | {"old": [line.rstrip("\r\n") for line in lines_of(each.hunk.old)]}
        for each in pending
    ]
    return {
        "uri": window.documents.uri_of(path),
        "name": shown(path, window.service.workspace.home_for(path)),
        "kind": await (await window.service.review(session)).kind_of(path),
        "added": sum(len(lines_of(each.hunk.new)) for each in pending),
        "removed": sum(len(lines_of(each.hunk.old)) for each in pending),
        "before": await window.pages.publish(BeforePage(session, before_name(path))),
        "hunks": hunks,
    }


def _is_named(pending: Pending, given: Choosing) -> bool:
    is_there = given.line is None or pending.first <= given.line <= pending.last
    return is_there and given.hunk in (None, pending.hunk.id)


def _newest_first(window: Window, pending: list[Pending]) -> list[str]:
    """A later session's change may lie on an earlier one's, so it has to be reverted first."""
    age = {session: index for index, session in enumerate(window.used)}
    return sorted({each.session for each in pending}, key=lambda id: -age.get(id, 0))


def _file(window: Window, uri: str | None) -> Path:
    if (path := file_at(window, uri)) is None:
        raise KeelError("This needs the `uri` of a file.")
    return path


def _reported(window: Window, reversal: Reversal) -> dict[str, Any]:
    is_partial = reversal.conflicts or reversal.commands
    taken_back = "" if reversal.prompt is None else "Took the prompt back. "
    level = MessageType.Warning if is_partial else MessageType.Info
    window.client.tell(f"{taken_back}{reversal}", level)
    return {
        "files": [window.documents.uri_of(path) for path in reversal.files],
        "conflicts": reversal.conflicts,
        "commands": reversal.commands,
        "prompt": reversal.prompt,
    }
