"""The commands for what a session may do without a question."""

from typing import Any

import msgspec
from lsprotocol.types import MessageType
from msgspec import Struct

from keel.conversation.errors import KeelError
from keel.lsp.focus import file_at
from keel.lsp.pages.page import TranscriptPage
from keel.lsp.window import Window


class Scope(Struct, kw_only=True, forbid_unknown_fields=True):
    session: str | None = None
    uri: str | None = None
    """A file in the project that is meant, for a window that has no session yet."""


class Removing(Scope):
    id: int


class Switching(Scope):
    on: bool


async def approvals(window: Window, given: Scope) -> dict[str, Any]:
    session = await _session(window, given)
    found = await window.service.approvals(session) if session else []
    if not (given.session or window.shown_session):
        found = [each for each in found if each.scope == "project"]
    return {"session": session, "approvals": msgspec.to_builtins(found)}


async def remove_approval(window: Window, given: Removing) -> None:
    if (session := await _session(window, given)) is None:
        raise KeelError("This project has no approvals.")
    await window.service.remove_approval(session, given.id)


async def unasked(window: Window, given: Switching) -> dict[str, str]:
    session = given.session or await window.session_for_prompt(file_at(window, given.uri))
    await window.service.set_unasked(session, given.on)
    if words := window.activity.running.get(session):  # A title is only sent at the beginning.
        window.progress.report(session, None)
        window.progress.report(session, words)
    if given.on:
        window.client.tell("This session now runs commands unasked.", MessageType.Warning)
    else:
        window.client.tell("This session asks before commands.")
    return {"session": session, "transcript": await window.pages.publish(TranscriptPage(session))}


async def _session(window: Window, given: Scope) -> str | None:
    """A project's approvals are reached through any of its sessions."""
    if named := given.session or window.shown_session:
        return named
    last = await window.service.sessions(file_at(window, given.uri), limit=1)
    return last[0].id if last else None
