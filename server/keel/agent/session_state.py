"""The in-memory state of a session that this process has open."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from keel.agent.definitions.agents import Agent
from keel.agent.project import Project
from keel.agent.steps.external_changes import ExternalChanges
from keel.agent.steps.request_builder import RequestBuilder, TurnState
from keel.changes.history import ChangeHistory
from keel.conversation.entries import Entry, Prompt, Reminder
from keel.conversation.events import EntryLogged, Event, Notice, SessionUpdated, TurnEnded
from keel.conversation.requests import Response, UserRequest
from keel.conversation.text import sanitize_unicode
from keel.history.ledger import Ledger
from keel.history.visible import VisibleHistory
from keel.permissions.sensitive_files import keel_data_paths
from keel.prompt_files import PromptFile
from keel.store.known_texts import KnownTexts
from keel.store.log import SessionLog
from keel.store.outputs import OutputFiles
from keel.store.store import Delivery
from keel.tools.jobs import Jobs
from keel.tools.pipeline import Pipeline
from keel.workspace.workspace import Workspace

_prompt = PromptFile("permissions")

MAX_CONCURRENT_SUBAGENTS = 4
"""The limit applies to each session. Further tasks wait until one ends."""


class SubAgentRunner(Protocol):
    """The part of another session's runner that is needed to hand it a task."""

    @property
    def session(self) -> "SessionState": ...

    async def enqueue_prompt(
        self, make_prompt: Callable[[Prompt | None], Prompt], delivery: Delivery, /
    ) -> None: ...

    async def wait(self) -> TurnEnded | None: ...

    async def cancel(self) -> None: ...


class SessionState:
    """Holds what an open session's steps share: its log, the state derived from it, its jobs."""

    def __init__(
        self,
        id: str,
        changes: ChangeHistory,
        project: Project,
        workspace: Workspace,
        emit: Callable[[Event], None],
        open_runner: Callable[[str], Awaitable[SubAgentRunner]],
    ) -> None:
        self.open_runner = open_runner
        """Opens the runner of another session, such as a sub-agent's."""
        self.parent: tuple[SessionState, Agent] | None = None
        """While this session runs as a sub-agent, the session and agent that started it."""
        self.children: dict[SessionState, float] = {}
        """The running sub-agents, each with its cost before the current task began."""
        self.task_slots = asyncio.Semaphore(MAX_CONCURRENT_SUBAGENTS)
        self.spending_lock = asyncio.Lock()
        self.spending_refused_in: int | None = None
        """The last turn in which the user refused to exceed the spending cap."""
        self.id, self.project, self.workspace, self.emit = id, project, workspace, emit
        self.changes, store = changes, changes.records.store
        self.log = SessionLog(store, id, lambda entry: emit(EntryLogged(id, entry)))
        self.request_builder = RequestBuilder(id, project, workspace)
        self.pipeline = Pipeline()
        """Its hooks apply to every tool call, snippet and comment removal."""
        self.outputs = OutputFiles(id)
        self.jobs = Jobs(self.outputs, lambda: emit(SessionUpdated(id)))
        records = KnownTexts(store, id)
        self.external_changes = ExternalChanges(records, workspace.files, project.folder)
        self.keel_data = keel_data_paths()
        """Keel's own folders. Resolving them is too slow for every step, so each turn does it."""
        self.has_queued_prompts = False
        """True if the inbox may hold prompts. This saves most steps a database query."""
        self.models_without_system_role: set[str] = set()
        """Models whose server turned out to refuse system messages in mid-conversation."""
        self.deferred_entries: list[Entry] = []
        """Entries that arrived during a turn. They are logged before the next model call."""
        self._history, self._ledger = VisibleHistory(), Ledger()
        self._sent_notices: set[str] = set()

    @property
    def owner(self) -> "SessionState":
        """The session whose changes, approvals and spending cap this one uses."""
        return self.parent[0] if self.parent else self

    @property
    def turn_state(self) -> TurnState:
        return self.request_builder.turn_state(self.log.branch)

    @property
    def history(self) -> VisibleHistory:
        return self._history.update(self.log.branch)

    @property
    def ledger(self) -> Ledger:
        return self._ledger.update(self.log.entries)

    async def lock(self) -> None:
        """Lock the session, and catch up on what another process has done with it."""
        await self.log.lock_soon()
        self.external_changes.reset()

    async def recover_changes(self) -> None:
        """Settle the changes to files that a crash left unfinished, and tell the user."""
        for message in await self.changes.recover():
            self.notify(message)

    async def ask(self, request: UserRequest) -> Response | None:
        """Ask the user. A note that comes with an approval reaches the model at its next step."""
        response = await self.workspace.ask(request)
        if response and response.note and request.chosen(response).kind not in ("reject", "answer"):
            text = _prompt("allowed-with-note", note=response.note)
            self.deferred_entries.append(Reminder("approval note", text))
        return response

    def log_deferred(self) -> None:
        self.log.append(*self.deferred_entries)
        self.deferred_entries.clear()

    def notify(self, message: str) -> None:
        self.emit(Notice(self.id, sanitize_unicode(message)))

    def notify_once(self, message: str) -> None:
        if message not in self._sent_notices:
            self._sent_notices.add(message)
            self.notify(message)
