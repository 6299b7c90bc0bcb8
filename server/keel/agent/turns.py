"""Runs a session's loop as a task, under its lock, and says how it ended."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from keel.agent.calls import close_unfinished_calls
from keel.agent.inbox import prompt_before
from keel.agent.loop import run_until_idle
from keel.agent.session import Session
from keel.conversation.entries import CompactionDue, Failure, Pin, Prompt, Reminder
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice, TurnEnded, TurnStarted
from keel.conversation.text import well_formed
from keel.store.database import StoreError
from keel.store.store import Delivery, Waits
from keel.wording import Wording

_say = Wording("reminders")
_logger = logging.getLogger(__name__)


class Turns:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._taking, self._is_held = asyncio.Lock(), False
        self._task: asyncio.Task[None] | None = None
        self._ended: asyncio.Future[TurnEnded] | None = None

    @property
    def running(self) -> bool:
        return self._task is not None

    async def admit(
        self, prompt_after: Callable[[Prompt | None], Prompt], wanted: Delivery
    ) -> None:
        """When this returns the prompt is stored, and a running loop will find it.

        A prompt takes its defaults from the one before it, which is only known under the lock.
        """
        session = self.session
        async with self.locked() as is_running:
            delivery: Waits = wanted if is_running else "now"
            prompt = prompt_after(prompt_before(session, delivery))
            session.log.store.admit(session.id, prompt, delivery)
            session.has_mail = True
            self._start()

    async def note(self, entry: Pin | CompactionDue | Reminder) -> None:
        """Logs what the user asked for, at once or at the running turn's next boundary."""
        async with self.locked() as is_running:
            self.session.deferred.append(entry)
            if not is_running:
                self.session.log_deferred()
            if isinstance(entry, CompactionDue):
                self._start()

    async def wait(self) -> TurnEnded | None:
        """How the running or the last turn ended. Giving up the wait does not cancel it."""
        return await asyncio.shield(self._ended) if self._ended else None

    async def cancel(self) -> None:
        """Prompts that are still in the inbox stay there, and go with the next one."""
        if self._task:
            if not self._task.cancelling():
                self._task.cancel()
            await self.wait()

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[bool]:
        """Holds the session's lock, one holder at a time. Yields whether a turn is running."""
        async with self._taking:
            while self._task and (self._task.done() or self._task.cancelling()):
                await self.wait()
            if not self._task:
                self.session.lock()
            try:
                self._is_held = True
                yield self.running
            finally:
                self._is_held = False
                if not self._task:
                    self.session.log.unlock()

    def _start(self) -> None:
        if not self._task:
            self._ended = asyncio.get_running_loop().create_future()
            self._task = asyncio.create_task(run_until_idle(self.session))
            self._task.add_done_callback(self._end)
            self.session.emit(TurnStarted(self.session.id))

    def _end(self, task: asyncio.Task[None]) -> None:
        session, ended = self.session, _ending(self.session.id, task)
        try:
            with suppress(StoreError):  # The next run closes them, and the user hears below.
                close_unfinished_calls(session)
                session.log_deferred()
                if ended.outcome == "failed":
                    session.log.append(Failure(ended.message))
                elif ended.outcome == "cancelled" and not session.view.is_answered:
                    session.log.append(Reminder(kind="stopped", text=_say("stopped")))
                if session.has_mail and (count := len(session.log.store.inbox(session.id))):
                    kept = f"Prompts not yet sent: {count}. They will go with your next one."
                    session.emit(Notice(session.id, kept))
        finally:
            if not self._is_held:
                session.log.unlock()
            self._task = None
            assert self._ended
            self._ended.set_result(ended)
            session.emit(ended)


def _ending(session: str, task: asyncio.Task[None]) -> TurnEnded:
    if task.cancelled():
        return TurnEnded(session, "cancelled")
    error = task.exception()
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if error is None:
        return TurnEnded(session, "done")
    if isinstance(error, KeelError):
        return TurnEnded(session, "failed", well_formed(str(error)))
    _logger.error("The turn failed", exc_info=error)
    return TurnEnded(session, "failed", f"Keel failed unexpectedly: {error!r}. See its log.")
