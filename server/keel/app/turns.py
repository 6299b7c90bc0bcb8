"""Starts and stops turns on the user's behalf, choosing the session that each one belongs to."""

import asyncio
from pathlib import Path

from keel.agent.prompting.project_setup import prepare_project
from keel.agent.prompting.submission import Draft, Submission
from keel.agent.runtime import Runtime
from keel.app.activity import Activity
from keel.app.events import Event, EventBus
from keel.app.session import Session
from keel.app.sessions import Sessions
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice, TurnStarted
from keel.conversation.model_request import Effort
from keel.conversation.requests import Response, SessionRequest, confirm, yes_or_no
from keel.store.log import SessionBusyError


class TurnControl:
    def __init__(
        self, runtime: Runtime, events: EventBus, activity: Activity, sessions: Sessions
    ) -> None:
        self._runtime, self._events = runtime, events
        self._activity, self._sessions = activity, sessions
        self._creating = asyncio.Lock()
        self._placeholder_id: str | None = None
        """A session that was begun only to hold a choice, before any file gave it a folder."""
        self._offer: asyncio.Future[Response | None] | None = None
        events.subscribe(self._on_event)

    async def current_or_new(self, near: Path | None = None) -> Session:
        """Return the current session, beginning one if there is none."""
        async with self._creating:
            current, lost_id = await self._sessions.current(), self._sessions.current_id
            if current and not await self._is_placeholder_elsewhere(current, near):
                return current
            session = await self._sessions.create(near)
            self._sessions.make_current(session.id)
            if lost_id and not current:
                message = f"There is no session {lost_id}. Keel has begun a new one."
                self._events.emit(Notice(session.id, message))
            return session

    async def choose(
        self, agent: str | None = None, model: str | None = None, effort: Effort | None = None
    ) -> None:
        """Store a choice with the current session, so that it outlasts a restart."""
        had_session = await self._sessions.current()
        session = await self.current_or_new()
        if not had_session:
            self._placeholder_id = session.id
        await session.choose(agent, model, effort)

    async def send(self, session: Session, submission: Submission) -> Session:
        """Send a prompt, offering a fork if another process runs the session.

        Returns the session that took the prompt.
        """
        if await (await session.state()).log.stays_locked_elsewhere():
            request = SessionRequest(
                session=session.id,
                title="Another window runs this session. Send the prompt to a fork?",
                detail="The fork has the conversation so far, and works on the same files.",
                options=yes_or_no("Fork", "Cancel"),
            )
            if not await confirm(self._activity.ask, request):
                raise SessionBusyError
            session = await self._sessions.fork(session.id)
            self._sessions.make_current(session.id)
        await session.prompt(submission)
        self._sessions.mark_prompted(session.id)
        return session

    async def cancel(self, id: str | None = None) -> list[Draft]:
        """Stop a session, and return its queued prompts.

        By default it is the current one, or if that is idle, the code actions that are running.
        """
        if id := id or (self._sessions.current_id if self._is_current_running() else None):
            return await (await self._sessions.get(id)).cancel()
        drafts = await current.cancel() if (current := await self._sessions.current()) else []
        for running_id in list(self._activity.running):
            session = await self._sessions.get(running_id)
            if (await session.info()).kind == "action":
                drafts += await session.cancel()
        return drafts

    async def interrupted(self, id: str | None = None) -> Session | None:
        """Return the session, by default the folder's last, if a crash interrupted its turn."""
        store = await self._runtime.store()
        for info in [store.session(id)] if id else await self._sessions.recent(limit=1):
            if info.in_turn and await (await self._runtime.runner(info.id)).was_interrupted():
                return await self._sessions.get(info.id)
        return None

    async def offer_to_continue(self, id: str | None = None) -> Session | None:
        """Ask about an interrupted turn, and return its session if the turn goes on.

        The question is withdrawn when another is asked or any turn starts.
        """
        self._withdraw_offer()
        try:
            session = await self.interrupted(id)
        except KeelError:
            return None  # The next prompt reports what is wrong.
        if session is None:
            return None
        detail = (await session.info()).title
        if queued := await session.queued():
            detail += f" (prompts not yet sent: {len(queued)})"
        title = "Keel was stopped in the middle of a turn. Continue it?"
        request = SessionRequest(
            session=session.id,
            title=title,
            detail=detail,
            options=yes_or_no("Continue", "Leave it"),
        )
        self._offer = offer = asyncio.ensure_future(self._activity.ask(request))
        try:
            await asyncio.wait([offer])
        finally:
            offer.cancel()
        if offer.cancelled() or (response := offer.result()) is None:
            return None
        resume = request.chosen(response).kind != "reject"
        runner = await self._runtime.runner(session.id)
        if resume:
            await self._sessions.open(session.id)
            await prepare_project(runner.session, None)
        if not await runner.resolve_interrupted_turn(resume) and resume:
            self._events.emit(Notice(session.id, "That turn has been dealt with in the meantime."))
        return session if resume else None

    async def _is_placeholder_elsewhere(self, session: Session, near: Path | None) -> bool:
        if near is None or session.id != self._placeholder_id:
            return False
        self._placeholder_id, info = None, await session.info()
        return not info.title and info.folder != self._runtime.workspace.home_for(near)

    def _is_current_running(self) -> bool:
        return self._sessions.current_id in self._activity.running

    def _withdraw_offer(self) -> None:
        if self._offer:
            self._offer.cancel()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TurnStarted):
            self._withdraw_offer()
