"""The commands for what a session or a project may do without a question."""

from typing import Any

from lsprotocol.types import MessageType

from keel.conversation.errors import KeelError
from keel.lsp.commands.command import Commands, Opened, Subject, opened
from keel.lsp.focus import file_at
from keel.lsp.window import Window


class Removing(Subject, kw_only=True):
    id: int


class Switching(Subject, kw_only=True):
    on: bool


async def approvals(window: Window, given: Subject) -> dict[str, Any]:
    session = await _session(window, given)
    found = await window.service.approvals(session) if session else []
    if not (given.session or window.shown_session):
        found = [each for each in found if each.scope == "project"]
    return {"session": session, "approvals": found}


async def remove_approval(window: Window, given: Removing) -> None:
    if (session := await _session(window, given)) is None:
        raise KeelError("This project has no approvals.")
    await window.service.remove_approval(session, given.id)


async def unasked(window: Window, given: Switching) -> Opened:
    session = given.session or await window.session_for_prompt(file_at(window, given.uri))
    await window.service.set_unasked(session, given.on)
    if words := window.activity.running.get(session):  # A title is only sent at the beginning.
        window.progress.report(session, None)
        window.progress.report(session, words)
    if given.on:
        window.client.tell("This session now runs commands unasked.", MessageType.Warning)
    else:
        window.client.tell("This session asks before commands.")
    return await opened(window, session)


async def trust(window: Window, given: Subject) -> None:
    service, near = window.service, file_at(window, given.uri)
    if not await service.trust(near):
        folder = service.project(near).folder
        window.client.tell(f"Nothing that is saved in {folder} waits for your trust.")
    window.diagnostics.check_all()


COMMANDS: Commands = {
    "keel.approvals": (Subject, approvals),
    "keel.removeApproval": (Removing, remove_approval),
    "keel.unasked": (Switching, unasked),
    "keel.trust": (Subject, trust),
}


async def _session(window: Window, given: Subject) -> str | None:
    """A project's approvals are reached through any of its sessions."""
    if named := given.session or window.shown_session:
        return named
    last = await window.service.sessions(file_at(window, given.uri), limit=1)
    return last[0].id if last else None
