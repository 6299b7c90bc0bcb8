"""A session that this process has open."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from keel.agent.definitions.agents import Agent
from keel.agent.project import Project
from keel.agent.steps.external_changes import ExternalChanges
from keel.agent.steps.request_builder import RequestBuilder
from keel.agent.steps.turn_state import TurnState
from keel.changes.journal import Journal
from keel.conversation.entries import Entry, Prompt, Reminder
from keel.conversation.events import EntryLogged, Event, Notice, SessionUpdated, TurnEnded
from keel.conversation.requests import Response, UserRequest
from keel.conversation.text import sanitize_unicode
from keel.history.ledger import Ledger
from keel.history.visible import VisibleHistory
from keel.prompt_files import PromptFile
from keel.store.file_records import FileRecords
from keel.store.log import SessionLog
from keel.store.outputs import OutputFiles
from keel.store.store import Delivery, Store
from keel.tools.jobs import Jobs
from keel.tools.pipeline import Pipeline
from keel.workspace.workspace import Workspace

_prompt = PromptFile("permissions")

MOST_SUB_AGENTS = 4
"""How many of one session's tasks run at once. The others wait for a place."""


class SubAgentRunner(Protocol):
    """The part of another session's runner that is needed to hand it a task."""

    @property
    def session(self) -> "SessionState": ...

    async def enqueue_prompt(
        self, prompt_after: Callable[[Prompt | None], Prompt], wanted: Delivery, /
    ) -> None: ...

    async def wait(self) -> TurnEnded | None: ...

    async def cancel(self) -> None: ...


class SessionState:
    def __init__(
        self,
        id: str,
        store: Store,
        project: Project,
        workspace: Workspace,
        emit: Callable[[Event], None],
        open_turns: Callable[[str], Awaitable[SubAgentRunner]],
    ) -> None:
        self.open_runner = open_turns
        """Opens another session in this window."""
        self.parent: tuple[SessionState, Agent] | None = None
        """While it works on a task: the session and the agent that handed it over."""
        self.children: dict[SessionState, float] = {}
        """Those that work on its tasks now, each with what it had cost before."""
        self.task_slots = asyncio.Semaphore(MOST_SUB_AGENTS)
        self.spending_lock = asyncio.Lock()
        self.spending_refused_in: int | None = None
        """The last turn in which the user would not go past the spending cap."""
        self.id, self.project, self.workspace, self.emit = id, project, workspace, emit
        self.log = SessionLog(store, id, lambda entry: emit(EntryLogged(id, entry)))
        self.request_builder = RequestBuilder(id, project, workspace)
        self.pipeline = Pipeline()
        """Its hooks and checkpoints apply to every tool call, snippet and comment removal."""
        self.outputs = OutputFiles(id)
        self.jobs = Jobs(self.outputs, lambda: emit(SessionUpdated(id)))
        rows = FileRecords(store, id)
        self.journal = Journal(rows, workspace.files)
        self.external_changes = ExternalChanges(rows, workspace.files, project.folder)
        self.has_queued_prompts = False
        """Whether the inbox is worth a look, which spares most steps a query."""
        self.models_without_system_role: set[str] = set()
        """Models whose server turned out to refuse system messages in mid-conversation."""
        self.deferred_entries: list[Entry] = []
        """What the user asked for during a turn. It is logged at the next boundary."""
        self._view, self._ledger = VisibleHistory(), Ledger()
        self._noticed: set[str] = set()

    @property
    def owner(self) -> "SessionState":
        """The session whose journal, approvals and spending cap this one uses."""
        return self.parent[0] if self.parent else self

    @property
    def turn_state(self) -> TurnState:
        return self.request_builder.turn_state(self.log.branch)

    @property
    def history(self) -> VisibleHistory:
        return self._view.update(self.log.branch)

    @property
    def ledger(self) -> Ledger:
        return self._ledger.update(self.log.entries)

    def lock(self) -> None:
        """Takes the session, and catches up on what another window or a crash left."""
        self.log.lock()
        try:
            self.external_changes.reset()
            for found in self.journal.recover():
                self.notify(sanitize_unicode(found))
        except BaseException:
            self.log.unlock()
            raise

    async def ask(self, request: UserRequest) -> Response | None:
        """Ask the user. A note that comes with an approval reaches the model at its next step."""
        response = await self.workspace.ask(request)
        if response and response.note and request.chosen(response).kind not in ("reject", "answer"):
            text = sanitize_unicode(_prompt("allowed-with-note", note=response.note))
            self.deferred_entries.append(Reminder("approval note", text))
        return response

    def log_deferred(self) -> None:
        self.log.append(*self.deferred_entries)
        self.deferred_entries.clear()

    def notify(self, message: str) -> None:
        self.emit(Notice(self.id, message))

    def notify_once(self, message: str) -> None:
        """Tells the user, but only once."""
        if message not in self._noticed:
            self._noticed.add(message)
            self.notify(message)
