"""One conversation with the agent, as front ends and scripts use it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import msgspec

from keel.agent.prompting.project_setup import prepare_project
from keel.agent.prompting.prompt_builder import build_base_prompt, prepare_prompt
from keel.agent.prompting.slash_commands import expand_slash_command
from keel.agent.prompting.submission import Draft, Submission, draft_of
from keel.agent.runner import SessionRunner
from keel.agent.runtime import Runtime
from keel.agent.session_state import SessionState
from keel.agent.steps.permission_setup import session_approvals
from keel.agent.steps.step import MIN_CONTEXT_WINDOW
from keel.agent.undo import UndoResult, redo, restore, undo
from keel.app.activity import Activity
from keel.app.approvals import ListedApproval, list_approvals
from keel.app.events import ChangesUpdated, Event, EventBus, StatusChanged, SubagentStarted
from keel.app.pages import OutputPage, TranscriptPage, output_uri, page_uri
from keel.app.review_items import ChangedFile, changed_file
from keel.app.views.timeline import turn_prompts
from keel.app.views.transcript import Transcript
from keel.changes.reviewing.results import LeftFile, OnConflict
from keel.changes.reviewing.review import Selection
from keel.changes.reviewing.undoing import files_with_caveats
from keel.conversation.entries import (
    Compaction,
    CompactionDue,
    CompactionFailed,
    Entry,
    Pin,
    Prompt,
    Reply,
    Rewind,
    ToolResult,
    active_branch,
    find_latest,
)
from keel.conversation.errors import KeelError
from keel.conversation.events import TurnEnded
from keel.conversation.model_request import Effort
from keel.conversation.parts import Text
from keel.conversation.text import sanitize_unicode
from keel.history.ledger import Ledger
from keel.providers.registry import remember_model
from keel.store import sessions
from keel.store.log import SessionLog
from keel.store.store import Choices, Delivery, SessionInfo
from keel.tools.jobs import Job
from keel.tools.sandboxing.availability import SandboxState, known_sandbox_state


@dataclass(frozen=True, slots=True)
class QueuedPrompt:
    id: int
    text: str
    is_steering: bool
    """It will join the running turn instead of waiting for the turn's end."""


@dataclass(frozen=True, slots=True)
class PastPrompt:
    position: int
    """Its position in the session's log, which `undo` and `pin` take."""
    text: str


class Session:
    """Get one from `Keel.sessions`. Expected failures are raised as `KeelError`."""

    def __init__(
        self,
        runner: SessionRunner,
        runtime: Runtime,
        events: EventBus,
        activity: Activity,
        virtual_pages: bool,
    ) -> None:
        self.id = id = runner.session.id
        self._runtime, self._events, self._activity = runtime, events, activity
        # Holding the runner keeps the session's log in memory for as long as this object lives.
        self._last_runner = runner
        self._preparing: set[asyncio.Timeout] = set()
        """A cancel scope for each prompt that is not stored yet. None has a deadline of its own."""
        self._transcript = Transcript(
            id,
            runner.session.project.folder,
            lambda name: output_uri(OutputPage(id, name), virtual_pages),
            lambda child: page_uri(TranscriptPage(child)),
        )

    # Prompts and turns

    async def run(self, prompt: str | Submission) -> AsyncIterator[Event]:
        """Send a prompt, and yield the events of this session and its sub-agents.

        The last one is `TurnEnded`. Leaving the loop early does not stop the turn.
        """
        queue: asyncio.Queue[Event] = asyncio.Queue()
        sessions = {self.id}

        def collect(event: Event) -> None:
            if event.session in sessions:
                queue.put_nowait(event)
                if isinstance(event, SubagentStarted):
                    sessions.add(event.child)

        unsubscribe = self._events.subscribe(collect)
        try:
            await self.prompt(prompt)
            # An earlier turn may have ended while this prompt was being prepared.
            earlier = [queue.get_nowait() for _ in range(queue.qsize())]
            for event in earlier:
                if not (isinstance(event, TurnEnded) and event.session == self.id):
                    yield event
            while True:
                yield (event := await queue.get())
                if isinstance(event, TurnEnded) and event.session == self.id:
                    return
        finally:
            unsubscribe()

    async def prompt(self, prompt: str | Submission) -> None:
        """Return once the prompt is stored. The turn goes on in the background."""
        submission = Submission(prompt) if isinstance(prompt, str) else prompt
        submission = replace(submission, text=sanitize_unicode(submission.text))
        if not submission.text.strip():
            raise KeelError("The prompt is empty. Say what you would like done.")
        _check_choice("effort", submission.effort, Effort)
        _check_choice("delivery", submission.delivery, Delivery)
        runner, choices = await self._runner(), (await self.info()).choices
        state = runner.session
        async with self._stoppable():
            await prepare_project(state, submission.focus)
            expanded = await expand_slash_command(state, with_choices(submission, choices))
            make_prompt = await prepare_prompt(state, expanded)
        await runner.enqueue_prompt(make_prompt, expanded.delivery)
        # The log now has the agent, and whatever else this prompt named in place of a choice.
        model = None if submission.model else choices.model
        remaining = Choices(None, model, None if submission.effort else choices.effort)
        if remaining != choices and (await self.info()).choices == choices:
            sessions.set_choices(state.log.store, self.id, remaining)

    async def wait(self) -> TurnEnded | None:
        """Wait for the running turn, and return how it or the last one ended."""
        return await (await self._runner()).wait() or self._activity.endings.get(self.id)

    async def cancel(self) -> list[Draft]:
        """Stop the turn, and return the prompts that were queued and will no longer be sent."""
        self.stop_preparing()
        runner = await self._runner()
        withdrawn = await runner.withdraw() if await self.queued() else []
        await runner.cancel()
        if withdrawn:
            await self._restore_agent(withdrawn[-1])
        return [draft_of(prompt) for prompt in withdrawn]

    async def retry(self) -> None:
        """Run a failed turn again, with the agent, model and effort that are chosen now."""
        runner, choices = await self._runner(), (await self.info()).choices
        async with self._stoppable():
            await prepare_project(runner.session, None)
        project, submission = runner.session.project, with_choices(Submission(""), choices)
        await runner.retry(lambda last: build_base_prompt(project, submission, last))

    async def can_retry(self) -> bool:
        return (await self._runner()).can_retry

    async def queued(self) -> list[QueuedPrompt]:
        inbox = (await self._runtime.store()).inbox(self.id)
        return [
            QueuedPrompt(row.id, row.prompt.command or row.prompt.text, row.delivery == "steer")
            for row in inbox
        ]

    async def withdraw(self, queued_id: int) -> Draft:
        """Take a prompt out of the queue, so that the user can edit or drop it."""
        for prompt in await (await self._runner()).withdraw(queued_id):
            await self._restore_agent(prompt)
            return draft_of(prompt)
        raise KeelError("That prompt is no longer queued: it has been sent or withdrawn.")

    async def _restore_agent(self, prompt: Prompt | None, previous: Prompt | None = None) -> None:
        """Choose a handed-back prompt's agent, so that sending it anew cannot leave plan mode.

        That replaces the agent which was restored for `previous`, but not the user's own choice.
        """
        choices = (await self.info()).choices
        if choices.agent in (None, _agent_of(previous)):
            agent = _agent_of(prompt)
            store = await self._runtime.store()
            sessions.set_choices(store, self.id, msgspec.structs.replace(choices, agent=agent))
        self._events.emit(StatusChanged(self.id))

    @property
    def is_running(self) -> bool:
        return self._runtime.is_running(self.id)

    async def choose(
        self, agent: str | None = None, model: str | None = None, effort: Effort | None = None
    ) -> None:
        """Store what the next prompts will use. What is left out stays as it was."""
        _check_choice("effort", effort, Effort)
        state, old = await self.state(), (await self.info()).choices
        state.project.refresh()
        if agent and agent not in (names := state.project.agents.selectable()):
            raise KeelError(f"There is no agent named {agent!r}. Choose from: {', '.join(names)}.")
        if model:
            remember_model(model := state.project.providers.resolve_model_name(model.strip()))
        choices = Choices(agent or old.agent, model or old.model, effort or old.effort)
        sessions.set_choices(state.log.store, self.id, choices)
        self._events.emit(StatusChanged(self.id))

    # History

    async def compact(self, focus: str = "") -> None:
        """Start to summarise the older history. `wait_for_summary` waits for the result."""
        runner = await self._runner()
        if runner.session.turn_state.prompt is None:
            raise KeelError("There is nothing to compact yet.")
        async with self._stoppable():
            await prepare_project(runner.session, None)
        await runner.append_entry(CompactionDue("user", focus.strip()))

    async def wait_for_summary(self) -> tuple[TurnEnded, str | None]:
        """Return how the compaction ended, and its summary if it succeeded."""
        ended = await self.wait()
        assert ended
        for entry in reversed((await self.state()).log.branch):
            # A turn goes on after a failed compaction, so its own outcome does not tell.
            if isinstance(entry, CompactionFailed) and ended.outcome == "done":
                return TurnEnded(self.id, "failed", entry.reason), None
            if isinstance(entry, Compaction):
                return ended, entry.summary
            if isinstance(entry, CompactionDue | CompactionFailed):
                break
        return ended, None

    async def pin(self, position: int | None = None, pinned: bool = True) -> None:
        """Keep a message through prunes and compactions. By default it is the last prompt."""
        runner = await self._runner()
        for entry in reversed(runner.session.log.branch):
            matches = isinstance(entry, Prompt) if position is None else entry.position == position
            if matches and isinstance(entry, Prompt | Reply | ToolResult):
                return await runner.append_entry(Pin(entry.position, pinned))
        raise KeelError("There is no message there to pin.")

    async def is_pinned(self, position: int) -> bool:
        return position in (await self.state()).history.pins

    async def prompts(self) -> list[PastPrompt]:
        """List the prompts that began a turn, which are the points that `undo` can go back to."""
        branch = (await self.latest_log()).branch
        return [PastPrompt(prompt.position, prompt.text) for prompt in turn_prompts(branch)]

    async def last_reply(self) -> str | None:
        if (reply := find_latest((await self.latest_log()).branch, Reply)) is None:
            return None
        return " ".join(part.text for part in reply.parts if isinstance(part, Text))

    async def transcript(self) -> Transcript:
        state = await self.state()
        self._transcript.folder = state.project.folder  # The session may have been moved.
        return self._transcript.follow(state.log.branch)

    async def transcript_markdown(self) -> str:
        transcript, auto_approve = await self.transcript(), await self.auto_approves()
        streaming = (await self.state()).log.streaming
        return transcript.markdown(streaming, self._activity.running.get(self.id), auto_approve)

    async def ledger(self) -> Ledger:
        """Return every model call that the session has paid for."""
        return (await self.state()).ledger

    async def small_window_warning(self) -> str | None:
        """Ask after a turn, since a local server tells its window only once the model is loaded."""
        state = await self.state()
        if (prompt := state.turn_state.prompt) and state.ledger.rows:
            model = (await state.project.providers.get(prompt.model)).model
            if model.window < MIN_CONTEXT_WINDOW:
                return (
                    f"{model.name} was given {model.window:,} tokens, too few for most work. "
                    f"`keel doctor --model {model.name}` says how to raise that."
                )
        return None

    # Changes to files

    async def undo(
        self,
        to: int | None = None,
        files: bool = True,
        conversation: bool = True,
        *,
        skip_conflicts: bool = False,
        force: bool = False,
    ) -> UndoResult:
        """Go back to just before the prompt at position `to`. By default it is the last one.

        After a conflict nothing has changed. Call it again with `skip_conflicts` to leave those
        files as they are, or with `force` to overwrite the conflicting lines.
        """
        if not (files or conversation):
            raise KeelError("Undo needs `files`, `conversation` or both.")
        on_conflict = _on_conflict(skip_conflicts, force)
        return await self._rewind(lambda runner: undo(runner, to, files, conversation, on_conflict))

    async def redo(self, *, skip_conflicts: bool = False, force: bool = False) -> UndoResult:
        on_conflict = _on_conflict(skip_conflicts, force)
        return await self._rewind(lambda runner: redo(runner, on_conflict))

    async def restore(self, *paths: str | Path) -> UndoResult:
        """Take back the changes that undo only lists, in these files or folders.

        That overwrites what has been written to them since. `redo` brings it back.
        """
        chosen = [self._runtime.workspace.meanings(path)[0] for path in paths]
        return await self._rewind(lambda runner: restore(runner, chosen))

    async def changed_files(self) -> list[ChangedFile]:
        """List the files that the session has changed, whether the changes are kept or pending."""
        state, review = await self.state(), await self._runtime.review()
        await state.recover_changes()
        pending = {diff.path: len(diff.hunks) for diff in await review.diffs(Selection(self.id))}
        return [
            changed_file(diff, state.project.folder, pending.get(diff.path, 0))
            for diff in await review.session_diffs(self.id)
        ]

    async def has_changed_files(self) -> bool:
        """Unlike `changed_files`, this reads no file."""
        return (await self._runtime.changes()).records.has_files(self.id)

    async def unreviewed_files(self) -> list[LeftFile]:
        """List the changed files that have no hunks: ignored ones, and those not surely Keel's."""
        state = await self.state()
        await state.changes.checkpoints.catch_up([state.project.folder])
        return files_with_caveats(state.changes, state.changes.records.undoable_files(self.id))

    # Permissions and jobs

    async def approvals(self) -> list[ListedApproval]:
        """List the patterns that the user has allowed for this session or for its project."""
        return list_approvals(session_approvals(await self.state()).all())

    async def remove_approval(self, approval_id: int) -> None:
        session_approvals(await self.state()).remove(approval_id)

    async def sandbox(self) -> SandboxState | None:
        """Say whether commands run in a sandbox. Return None until the probe has run."""
        project = (await self.state()).project
        return known_sandbox_state(self._runtime.workspace, project.settings, project.folder)

    async def auto_approves(self) -> bool:
        return session_approvals(await self.state()).is_auto_approve()

    async def set_auto_approve(self, on: bool) -> None:
        """Let sandboxed commands reach hosts and ports, or with no sandbox, run commands unasked.

        Denies hold, and secrets, outside paths and full access still ask.
        """
        session_approvals(await self.state()).set_auto_approve(on)
        self._events.emit(StatusChanged(self.id))

    async def jobs(self) -> list[Job]:
        return list((await self.state()).jobs.by_id.values())

    async def info(self) -> SessionInfo:
        return (await self._runtime.store()).session(self.id)

    # The rest is for `keel.app` alone.

    async def state(self) -> SessionState:
        return (await self._runner()).session

    @property
    def has_work_to_show(self) -> bool:
        """Whether it runs or has jobs."""
        return self.is_running or bool(self._last_runner.session.jobs.by_id)

    def stop_preparing(self) -> None:
        """Stop the prompts that still wait for trust, or for a slash command's shell snippet."""
        while self._preparing:
            self._preparing.pop().reschedule(0)

    @asynccontextmanager
    async def _stoppable(self) -> AsyncIterator[None]:
        """Let `stop_preparing` end the block with a `KeelError`, without cancelling the caller."""
        scope = asyncio.timeout(None)
        try:
            async with scope:
                self._preparing.add(scope)
                yield
        except (TimeoutError, asyncio.CancelledError):
            # A stopped command raises a subclass of `CancelledError`, which the scope lets through.
            task = asyncio.current_task()
            if not scope.expired() or (task and task.cancelling()):
                raise
        finally:
            self._preparing.discard(scope)
        if scope.when() is not None:
            raise KeelError("The prompt was stopped before it was sent.")

    async def _runner(self) -> SessionRunner:
        # It is another one if the session was moved, or the store was replaced.
        self._last_runner = await self._runtime.runner(self.id)
        return self._last_runner

    async def latest_log(self) -> SessionLog:
        """Return the log, with whatever another process has added to it."""
        log = (await self.state()).log
        if not self.is_running:
            log.catch_up()
        return log

    async def _rewind(self, action: Callable[[SessionRunner], Awaitable[UndoResult]]) -> UndoResult:
        log = await self.latest_log()
        previous = _handed_back_prompt(log.entries)
        result = await action(await self._runner())
        if (prompt := _handed_back_prompt(log.entries)) != previous:
            await self._restore_agent(prompt, previous)
        self._events.emit(ChangesUpdated(self.id))
        return result


def _handed_back_prompt(entries: list[Entry]) -> Prompt | None:
    """Return the prompt that the last undo took back, unless a prompt or a redo has followed."""
    last = next((entry for entry in reversed(entries) if isinstance(entry, Prompt | Rewind)), None)
    if not (isinstance(last, Rewind) and last.reason == "undo"):
        return None
    prompts = turn_prompts(active_branch(entries[: last.position]))
    return next((prompt for prompt in prompts if prompt.position > last.to), None)


def _on_conflict(skip_conflicts: bool, force: bool) -> OnConflict:
    if skip_conflicts and force:
        raise KeelError("Choose between skipping the conflicts and overwriting them.")
    return "skip" if skip_conflicts else "force" if force else "stop"


def _agent_of(prompt: Prompt | None) -> str | None:
    """Return the agent that the user had chosen, and not one that a slash command named."""
    if prompt is None:
        return None
    return prompt.resumes[0] if prompt.resumes else prompt.agent


def _check_choice(name: str, value: str | None, literal: object) -> None:
    """Refuse a value outside a `Literal` type, which the store could not read back."""
    if value is not None and value not in (allowed := get_args(literal)):
        raise KeelError(f"There is no {name} {value!r}. Choose from: {', '.join(allowed)}.")


def with_choices(submission: Submission, choices: Choices) -> Submission:
    """Fill in the agent, model and effort that the submission does not name itself."""
    chosen = msgspec.structs.asdict(choices)
    return replace(submission, **{key: getattr(submission, key) or chosen[key] for key in chosen})
