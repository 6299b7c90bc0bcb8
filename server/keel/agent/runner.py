"""Runs a session's loop as a task, under its lock, and says how it ended."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from msgspec.structs import replace

from keel.agent.failed_prompts import entries_that_replace, unanswered_prompt
from keel.agent.loop import run_until_idle
from keel.agent.session_state import SessionState
from keel.agent.steps.inbox import preceding_prompt
from keel.agent.steps.tool_calls import close_unfinished_calls
from keel.conversation.entries import CompactionDue, Failure, Pin, Prompt, Reminder, Undo
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice, TurnEnded, TurnStarted
from keel.conversation.model_request import Effort
from keel.conversation.redaction import redact
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.store.errors import StoreError
from keel.store.store import Delivery, InboxDelivery

_prompt = PromptFile("reminders")
_logger = logging.getLogger(__name__)


class SessionRunner:
    def __init__(self, session: SessionState) -> None:
        self.session = session
        self._taking, self._is_held = asyncio.Lock(), False
        self._task: asyncio.Task[None] | None = None
        self._is_interrupted = False
        self._ended: asyncio.Future[TurnEnded] | None = None

    @property
    def running(self) -> bool:
        return self._task is not None

    async def enqueue_prompt(
        self, prompt_after: Callable[[Prompt | None], Prompt], wanted: Delivery
    ) -> None:
        """When this returns the prompt is stored, and a running loop will find it.

        A prompt takes its defaults from the one before it, which is only known under the lock.
        """
        session = self.session
        async with self.locked() as is_running:
            delivery: InboxDelivery = wanted if is_running else "now"
            self._admit(prompt_after(preceding_prompt(session, delivery)), delivery)

    @property
    def can_retry(self) -> bool:
        """Whether the last turn failed before the model had the last word."""
        entries = (
            e for e in reversed(self.session.log.branch) if not isinstance(e, Pin | Reminder)
        )
        has_failed = isinstance(next(entries, None), Failure)
        return has_failed and not self.running and self._owes_reply()

    async def retry(self, prompt_after: Callable[[Prompt], Prompt]) -> None:
        """Run a failed turn again. `prompt_after` says which agent, model and effort to use."""
        session = self.session
        async with self.locked():
            if not (self.can_retry and (last := session.turn_state.prompt)):
                raise KeelError("There is no failed turn to retry.")
            # A slash command with its own agent or model keeps them.
            chosen = last if last.resumes else prompt_after(last)
            if _settings_of(chosen) == _settings_of(last):
                self._resume()
            elif unanswered_prompt(session.log.branch):
                agent, model, effort = _settings_of(chosen)
                again = replace(last, agent=agent, model=model, effort=effort, at=chosen.at)
                self._admit(replace(again, model_chosen=chosen.model_chosen), "now")
            else:
                self._admit(replace(chosen, text=_prompt("continued"), canned=True), "now")

    async def withdraw(self, id: int | None = None) -> list[Prompt]:
        """Take one prompt, or all of them, out of the inbox."""
        store = self.session.log.store
        async with self.locked():
            taken = [row for row in store.inbox(self.session.id) if id in (None, row.id)]
            with store.transaction():
                store.remove_from_inbox(taken)
        return [row.prompt for row in taken]

    async def append_entry(self, entry: Pin | CompactionDue | Reminder) -> None:
        """Logs what the user asked for, at once or at the running turn's next boundary."""
        async with self.locked() as is_running:
            self.session.deferred_entries.append(entry)
            if isinstance(entry, CompactionDue):
                self._start()
            if not is_running:
                self.session.log_deferred()

    async def wait(self) -> TurnEnded | None:
        """How the running or the last turn ended. Giving up the wait does not cancel it."""
        return await asyncio.shield(self._ended) if self._ended else None

    async def cancel(self, interrupted: bool = False) -> None:
        """Prompts that are still in the inbox stay there, and go with the next one.

        A turn that is `interrupted` was not stopped by the user, who will be offered to continue
        it.
        """
        if self._task:
            if not self._task.cancelling():
                self._is_interrupted = interrupted
                self._task.cancel()
            await self.wait()

    async def was_interrupted(self) -> bool:
        if self.session.log.is_locked_elsewhere():
            return False
        async with self.locked() as is_running:
            return not is_running and self._has_work_left()

    async def resolve_interrupted_turn(self, go_on: bool) -> bool:
        """Continues a turn that was cut short, or ends it. False if there is none."""
        session = self.session
        async with self.locked() as is_running:
            if is_running or not self._has_work_left():
                return False
            inbox = session.log.store.inbox(session.id)
            session.has_queued_prompts = bool(inbox)
            if not go_on:
                self._record(TurnEnded(session.id, "cancelled"))
            elif self._owes_reply() and all(each.delivery != "now" for each in inbox):
                session.log.append(Reminder("continued", _prompt("continued")))
                self._start(needs_reply=True)
            else:
                self._start()
            return True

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

    def _admit(self, prompt: Prompt, delivery: InboxDelivery) -> None:
        session = self.session
        failed = unanswered_prompt(session.log.branch) if self.can_retry else None
        if failed and failed.text == prompt.text:
            # The user has sent a failed prompt again, and the model must not get it twice.
            if (failed.attachments, _settings_of(failed)) == (
                prompt.attachments,
                _settings_of(prompt),
            ):
                return self._resume()
            session.log.append(*entries_that_replace(failed, session.log.branch))
        session.log.store.enqueue_prompt(session.id, prompt, delivery)
        session.has_queued_prompts = True
        return self._start()

    def _resume(self) -> None:
        store, id = self.session.log.store, self.session.id
        store.set_in_turn(id, True)
        self.session.has_queued_prompts = bool(store.inbox(id))
        self._start(needs_reply=True)

    def _has_work_left(self) -> bool:
        """Under the lock, with no turn running."""
        session, store = self.session, self.session.log.store
        if not store.session(session.id).in_turn:
            return False
        close_unfinished_calls(session)
        if self._owes_reply() or store.inbox(session.id):
            return True
        store.set_in_turn(session.id, False)
        return False

    def _owes_reply(self) -> bool:
        """Not after an undo, with which the user has dealt with the turn."""
        latest = (e for e in reversed(self.session.log.entries) if isinstance(e, Prompt | Undo))
        return isinstance(next(latest, None), Prompt) and not self.session.history.is_answered

    def _start(self, needs_reply: bool = False) -> None:
        if not self._task:
            self._is_interrupted = False
            self._ended = asyncio.get_running_loop().create_future()
            self._task = asyncio.create_task(run_until_idle(self.session, needs_reply))
            self._task.add_done_callback(self._end)
            self.session.emit(TurnStarted(self.session.id))

    def _end(self, task: asyncio.Task[None]) -> None:
        session, ended = self.session, _ending(self.session.id, task)
        try:
            close_unfinished_calls(session)
            session.log_deferred()
            if not (self._is_interrupted and ended.outcome == "cancelled"):
                self._record(ended)
        except StoreError as error:  # The next run closes the calls. The log cannot say why.
            session.emit(Notice(session.id, ended.message or str(error)))
        finally:
            if not self._is_held:
                session.log.unlock()
            self._task = None
            assert self._ended
            self._ended.set_result(ended)
            session.emit(ended)

    def _record(self, ended: TurnEnded) -> None:
        session = self.session
        session.log.store.set_in_turn(session.id, False)
        if ended.outcome == "failed":
            session.log.append(Failure(ended.message))
        elif (
            ended.outcome == "cancelled"
            and session.turn_state.prompt
            and not session.history.is_answered
        ):
            session.log.append(Reminder(kind="stopped", text=_prompt("stopped")))
        if session.has_queued_prompts and (count := len(session.log.store.inbox(session.id))):
            kept = f"Prompts not yet sent: {count}. They will go with your next one."
            session.emit(Notice(session.id, kept))


def _settings_of(prompt: Prompt) -> tuple[str, str, Effort | None]:
    return prompt.agent, prompt.model, prompt.effort


def _ending(session: str, task: asyncio.Task[None]) -> TurnEnded:
    if task.cancelled():
        return TurnEnded(session, "cancelled")
    error = task.exception()
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if error is None:
        return TurnEnded(session, "done")
    if isinstance(error, KeelError):
        return TurnEnded(session, "failed", sanitize_unicode(str(error)))
    _logger.error("The turn failed", exc_info=error)
    return TurnEnded(
        session, "failed", redact(f"Keel failed unexpectedly: {error!r}. See its log.")
    )
