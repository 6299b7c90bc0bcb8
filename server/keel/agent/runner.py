"""Runs a session's agent loop as a task, under the session's lock, and reports how it ended."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from keel.agent.definitions.agents import ASK, BUILD, PLAN
from keel.agent.loop import run_until_idle
from keel.agent.session_state import SessionState
from keel.agent.steps.inbox import preceding_prompt
from keel.agent.steps.tool_calls import close_unfinished_calls
from keel.conversation.entries import (
    Compaction,
    CompactionDue,
    Entry,
    Failure,
    Pin,
    Prompt,
    Reminder,
    Reply,
    Rewind,
    Undo,
)
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice, TurnEnded, TurnStarted
from keel.conversation.model_request import Effort
from keel.conversation.redaction import redact
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.store.errors import StoreError
from keel.store.log import SessionBusyError
from keel.store.store import Delivery, InboxDelivery

_prompt = PromptFile("reminders")
_logger = logging.getLogger(__name__)
_MODE_REMINDERS = (ASK.name, BUILD.name, PLAN.name)


class ClosedError(KeelError):
    def __init__(self) -> None:
        super().__init__("Keel has been closed. Start it again to go on.")


class SessionRunner:
    def __init__(self, session: SessionState) -> None:
        self.session = session
        self._lock, self._in_locked_block = asyncio.Lock(), False
        self._task: asyncio.Task[None] | None = None
        self._is_interrupted = self._is_closed = False
        self._ended: asyncio.Future[TurnEnded] | None = None

    @property
    def running(self) -> bool:
        return self._task is not None

    async def enqueue_prompt(
        self, make_prompt: Callable[[Prompt | None], Prompt], requested: Delivery
    ) -> None:
        """Store a prompt in the inbox, and start the loop if it is not running.

        `make_prompt` gets the previous prompt to take defaults from, which is only known under the
        lock.
        """
        session = self.session
        async with self.locked() as is_running:
            delivery: InboxDelivery = requested if is_running else "now"
            self._submit(make_prompt(preceding_prompt(session, delivery)), delivery)

    @property
    def can_retry(self) -> bool:
        """True if the last turn failed before the model gave its final reply."""
        for entry in reversed(self.session.log.branch):
            if not isinstance(entry, Pin | Reminder):
                return isinstance(entry, Failure) and not self.running and self._needs_reply()
        return False

    async def retry(self, make_prompt: Callable[[Prompt], Prompt]) -> None:
        """Run a failed turn again. `make_prompt` says which agent, model and effort to use."""
        session = self.session
        async with self.locked():
            if not (self.can_retry and (last := session.turn_state.prompt)):
                raise KeelError("There is no failed turn to retry.")
            # A slash command with its own agent or model keeps them.
            chosen = last if last.resumes else make_prompt(last)
            if _prompt_settings(chosen) == _prompt_settings(last):
                self._resume()
            elif _unanswered_prompt(session.log.branch):
                agent, model, effort = _prompt_settings(chosen)
                resent = replace(last, agent=agent, model=model, effort=effort, at=chosen.at)
                self._submit(replace(resent, model_chosen=chosen.model_chosen), "now")
            else:
                self._submit(replace(chosen, text=_prompt("continued"), canned=True), "now")

    async def withdraw(self, id: int | None = None) -> list[Prompt]:
        """Take one prompt, or all of them, out of the inbox."""
        store = self.session.log.store
        async with self.locked():
            taken = [row for row in store.inbox(self.session.id) if id in (None, row.id)]
            with store.transaction():
                store.remove_from_inbox(taken)
        return [row.prompt for row in taken]

    async def append_entry(self, entry: Pin | CompactionDue | Reminder) -> None:
        """Log an entry for the user now, or before the next model call if a turn is running."""
        async with self.locked() as is_running:
            self.session.deferred_entries.append(entry)
            if isinstance(entry, CompactionDue):
                self._start()
            if not is_running:
                self.session.log_deferred()

    async def wait(self) -> TurnEnded | None:
        """Return how the current or last turn ended. Cancelling the wait leaves it running."""
        return await asyncio.shield(self._ended) if self._ended else None

    async def cancel(self, interrupted: bool = False) -> None:
        """Stop the turn. Queued prompts stay in the inbox, and are sent with the next prompt.

        Set `interrupted` if the user did not ask to stop, so that they are offered to continue.
        """
        if self._task:
            if not self._task.cancelling():
                self._is_interrupted = interrupted
                self._task.cancel()
            await self.wait()

    def refuse_new_work(self) -> None:
        """Refuse every later prompt or undo, even one that is already being prepared."""
        self._is_closed = True

    async def was_interrupted(self) -> bool:
        if not self.session.log.is_locked_elsewhere():
            with suppress(SessionBusyError):  # Its owner has just begun another turn.
                async with self.locked() as is_running:
                    return not is_running and self._has_work_left()
        return False

    async def resolve_interrupted_turn(self, resume: bool) -> bool:
        """Resume or end an interrupted turn. Return False if there is none."""
        session = self.session
        async with self.locked() as is_running:
            if is_running or not self._has_work_left():
                return False
            inbox = session.log.store.inbox(session.id)
            session.has_queued_prompts = bool(inbox)
            if not resume:
                self._record_ending(TurnEnded(session.id, "cancelled"))
            elif self._needs_reply() and all(row.delivery != "now" for row in inbox):
                session.log.append(Reminder("continued", _prompt("continued")))
                self._start(needs_reply=True)
            else:
                self._start()
            return True

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[bool]:
        """Hold the session's lock, one caller at a time, and yield whether a turn is running."""
        async with self._lock:
            while self._task and (self._task.done() or self._task.cancelling()):
                await self.wait()
            if not (self._task or self._is_closed):
                await self.session.lock()
            try:
                if self._is_closed:
                    raise ClosedError
                self._in_locked_block = True
                yield self.running
            finally:
                self._in_locked_block = False
                if not self._task:
                    self.session.log.unlock()

    def _submit(self, prompt: Prompt, delivery: InboxDelivery) -> None:
        session = self.session
        failed = _unanswered_prompt(session.log.branch) if self.can_retry else None
        if failed and failed.text == prompt.text:
            # The user has sent a failed prompt again, and the model must not get it twice.
            has_same_settings = _prompt_settings(failed) == _prompt_settings(prompt)
            if has_same_settings and failed.attachments == prompt.attachments:
                return self._resume()
            session.log.append(*_rewind_entries(failed, session.log.branch))
        session.log.store.enqueue_prompt(session.id, prompt, delivery)
        session.has_queued_prompts = True
        return self._start()

    def _resume(self) -> None:
        store, id = self.session.log.store, self.session.id
        store.set_in_turn(id, True)
        self.session.has_queued_prompts = bool(store.inbox(id))
        self._start(needs_reply=True)

    def _has_work_left(self) -> bool:
        """Return True if a turn was left unfinished. Call it under the lock, while idle."""
        session, store = self.session, self.session.log.store
        if not store.session(session.id).in_turn:
            return False
        close_unfinished_calls(session)
        if self._needs_reply() or store.inbox(session.id):
            return True
        store.set_in_turn(session.id, False)
        return False

    def _needs_reply(self) -> bool:
        """Return True if the last prompt has neither been answered nor undone."""
        for entry in reversed(self.session.log.entries):
            if isinstance(entry, Prompt | Undo):
                return isinstance(entry, Prompt) and not self.session.history.is_answered
        return False

    def _start(self, needs_reply: bool = False) -> None:
        if not self._task:
            self._is_interrupted = False
            self._ended = asyncio.get_running_loop().create_future()
            self._task = asyncio.create_task(run_until_idle(self.session, needs_reply))
            self._task.add_done_callback(self._on_task_done)
            self.session.emit(TurnStarted(self.session.id))

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        session, ended = self.session, _to_turn_ended(self.session.id, task)
        try:
            close_unfinished_calls(session)
            session.log_deferred()
            if not (self._is_interrupted and ended.outcome == "cancelled"):
                self._record_ending(ended)
        except StoreError as error:  # This cannot be logged. The next run closes the calls.
            session.emit(Notice(session.id, ended.message or str(error)))
        finally:
            if not self._in_locked_block:
                session.log.unlock()
            self._task = None
            assert self._ended
            self._ended.set_result(ended)
            session.emit(ended)

    def _record_ending(self, ended: TurnEnded) -> None:
        session, has_prompt = self.session, self.session.turn_state.prompt is not None
        session.log.store.set_in_turn(session.id, False)
        if ended.outcome == "failed":
            session.log.append(Failure(ended.message))
        elif ended.outcome == "cancelled" and has_prompt and not session.history.is_answered:
            session.log.append(Reminder(kind="stopped", text=_prompt("stopped")))
        if session.has_queued_prompts and (count := len(session.log.store.inbox(session.id))):
            message = f"Prompts not yet sent: {count}. They will go with your next one."
            session.notify(message)


def _prompt_settings(prompt: Prompt) -> tuple[str, str, Effort | None]:
    return prompt.agent, prompt.model, prompt.effort


def _to_turn_ended(session: str, task: asyncio.Task[None]) -> TurnEnded:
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


def _unanswered_prompt(branch: list[Entry]) -> Prompt | None:
    """Return the last prompt if it began a turn and no step or compaction has completed since."""
    for entry in reversed(branch):
        if isinstance(entry, Prompt):
            return None if entry.steering else entry
        if isinstance(entry, Compaction) or (isinstance(entry, Reply) and entry.is_completed_step):
            return None
    return None


def _rewind_entries(prompt: Prompt, branch: list[Entry]) -> list[Entry]:
    """Return a rewind to before the prompt, and copies of the one-time reminders after it."""
    earlier = [entry for entry in branch if entry.position < prompt.position]
    later = (entry for entry in branch[len(earlier) :] if isinstance(entry, Reminder))
    kept = [replace(reminder) for reminder in later if reminder.kind not in _MODE_REMINDERS]
    return [Rewind(earlier[-1].position if earlier else -1, "retry"), *kept]
