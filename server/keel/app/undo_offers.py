"""Asks the user how to go on after an undo or redo that was blocked, or that left files."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from typing import Protocol

from keel.agent.undo import UndoResult
from keel.app.activity import Activity
from keel.app.events import Event, EventBus
from keel.app.session import Session
from keel.conversation.entries import Prompt, Redo, Undo
from keel.conversation.errors import KeelError
from keel.conversation.escaping import escape_line
from keel.conversation.events import EntryLogged, TurnStarted
from keel.conversation.requests import Option, Response, SessionRequest, yes_or_no
from keel.workspace.folders import display_path

_SKIP = Option(id="skip", label="Skip those files", kind="allow_once")
_OVERWRITE = Option(id="force", label="Overwrite them", kind="answer")
_CANCEL = Option(id="reject", label="Cancel", kind="reject")


class UndoAttempt(Protocol):
    """Runs the same undo or redo again."""

    def __call__(self, *, skip_conflicts: bool, force: bool) -> Awaitable[UndoResult]: ...


class UndoOffers:
    """One question is open at most. A turn, an undo, a redo or a newer question withdraws it."""

    def __init__(self, events: EventBus, activity: Activity) -> None:
        self._activity = activity
        self._open: asyncio.Future[Response | None] | None = None
        events.subscribe(self._on_event)

    async def follow_up(
        self,
        session: Session,
        result: UndoResult,
        attempt: UndoAttempt,
        was_forced: bool,
        offers_restore: bool,
    ) -> AsyncIterator[UndoResult]:
        """Ask what `result` calls for, carry out each answer, and yield what it did."""
        while result.is_blocked:
            can_force = not was_forced and all(c.can_force for c in result.conflicts)
            options = (_SKIP, _OVERWRITE, _CANCEL) if can_force else (_SKIP, _CANCEL)
            lines = [c.describe(display_path(c.path, result.folder)) for c in result.conflicts]
            title = f"{result.headline.removesuffix('.')}. What about these conflicts?"
            if (choice := await self._ask(session, title, lines, options)) is None:
                return
            was_forced = choice == _OVERWRITE
            yield (result := await attempt(skip_conflicts=choice == _SKIP, force=was_forced))
        if offers_restore and (left := [file for file in result.left if file.can_restore]):
            lines = [f"{display_path(file.path, result.folder)}: {file.reason}" for file in left]
            title = "Restore these files too? That overwrites what was written to them since."
            if await self._ask(session, title, lines, yes_or_no("Restore", "Leave them")):
                yield await session.restore(*(file.path for file in left))

    async def _ask(
        self, session: Session, title: str, lines: list[str], options: tuple[Option, ...]
    ) -> Option | None:
        """Return the choice, or None if the question was rejected or withdrawn."""
        detail = "\n".join(map(escape_line, lines))
        request = SessionRequest(session=session.id, title=title, detail=detail, options=options)
        asked_at = await _last_move(session)
        self._withdraw()
        self._open = answer = asyncio.ensure_future(self._activity.ask(request))
        try:
            await asyncio.wait([answer])
        finally:
            answer.cancel()
        if answer.cancelled() or (choice := request.chosen(answer.result())).kind == "reject":
            return None
        if await _last_move(session) != asked_at:
            raise KeelError("The session has gone on in another window, so nothing was changed.")
        return choice

    def _withdraw(self) -> None:
        if self._open:
            self._open.cancel()

    def _on_event(self, event: Event) -> None:
        match event:
            case TurnStarted() | EntryLogged(_, Undo() | Redo()):
                self._withdraw()


async def _last_move(session: Session) -> int | None:
    """Return the position of the last prompt, undo or redo, whichever process logged it."""
    entries = reversed((await session.latest_log()).entries)
    return next((e.position for e in entries if isinstance(e, Prompt | Undo | Redo)), None)
