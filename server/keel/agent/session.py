"""A session that this process has open."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from keel.agent.definitions.agents import Agent
from keel.agent.project import Project
from keel.agent.steps.composer import Composer
from keel.agent.steps.outside_changes import OutsideChanges
from keel.agent.steps.progress import Progress
from keel.changes.journal import Journal
from keel.conversation.entries import Entry, Prompt, Reminder
from keel.conversation.events import Changed, Event, Logged, Notice, TurnEnded
from keel.conversation.requests import Response, UserRequest
from keel.conversation.text import well_formed
from keel.history.ledger import Ledger
from keel.history.view import View
from keel.store.file_rows import FileRows
from keel.store.log import Log
from keel.store.outputs import Outputs
from keel.store.store import Delivery, Store
from keel.tools.jobs import Jobs
from keel.tools.pipeline import Pipeline
from keel.wording import Wording
from keel.workspace.workspace import Workspace

_say = Wording("permissions")

MOST_SUB_AGENTS = 4
"""How many of one session's tasks run at once. The others wait for a place."""


class SubAgentRunner(Protocol):
    """The part of another session's runner that is needed to hand it a task."""

    @property
    def session(self) -> "Session": ...

    async def admit(
        self, prompt_after: Callable[[Prompt | None], Prompt], wanted: Delivery, /
    ) -> None: ...

    async def wait(self) -> TurnEnded | None: ...

    async def cancel(self) -> None: ...


class Session:
    def __init__(
        self,
        id: str,
        store: Store,
        project: Project,
        workspace: Workspace,
        emit: Callable[[Event], None],
        open_turns: Callable[[str], Awaitable[SubAgentRunner]],
    ) -> None:
        self.open_turns = open_turns
        """Opens another session in this window."""
        self.parent: tuple[Session, Agent] | None = None
        """While it works on a task: the session and the agent that handed it over."""
        self.children: dict[Session, float] = {}
        """Those that work on its tasks now, each with what it had cost before."""
        self.task_places = asyncio.Semaphore(MOST_SUB_AGENTS)
        self.spending = asyncio.Lock()
        self.spending_refused_in: int | None = None
        """The last turn in which the user would not go past the spending cap."""
        self.id, self.project, self.workspace, self.emit = id, project, workspace, emit
        self.log = Log(store, id, lambda entry: emit(Logged(id, entry)))
        self.composer = Composer(id, project, workspace)
        self.pipeline = Pipeline()
        """Its hooks and checkpoints apply to every tool call, snippet and comment removal."""
        self.outputs = Outputs(id)
        self.jobs = Jobs(self.outputs, lambda: emit(Changed(id)))
        rows = FileRows(store, id)
        self.journal = Journal(rows, workspace.files)
        self.outside_changes = OutsideChanges(rows, workspace.files, project.folder)
        self.has_mail = False
        """Whether the inbox is worth a look, which spares most steps a query."""
        self.without_system_role: set[str] = set()
        """Models whose server turned out to refuse system messages in mid-conversation."""
        self.deferred: list[Entry] = []
        """What the user asked for during a turn. It is logged at the next boundary."""
        self._view, self._ledger = View(), Ledger()
        self._noticed: set[str] = set()

    @property
    def owner(self) -> "Session":
        """The session whose journal, approvals and spending cap this one uses."""
        return self.parent[0] if self.parent else self

    @property
    def progress(self) -> Progress:
        return self.composer.progress(self.log.branch)

    @property
    def view(self) -> View:
        return self._view.follow(self.log.branch)

    @property
    def ledger(self) -> Ledger:
        return self._ledger.follow(self.log.entries)

    def lock(self) -> None:
        """Takes the session, and catches up on what another window or a crash left."""
        self.log.lock()
        try:
            self.outside_changes.forget()
            for found in self.journal.reconcile():
                self.notify(well_formed(found))
        except BaseException:
            self.log.unlock()
            raise

    async def ask(self, request: UserRequest) -> Response | None:
        """Ask the user. A note that comes with an approval reaches the model at its next step."""
        response = await self.workspace.ask(request)
        if response and response.note and request.chosen(response).kind not in ("reject", "answer"):
            text = well_formed(_say("allowed-with-note", note=response.note))
            self.deferred.append(Reminder("approval note", text))
        return response

    def log_deferred(self) -> None:
        self.log.append(*self.deferred)
        self.deferred.clear()

    def notify(self, message: str) -> None:
        self.emit(Notice(self.id, message))

    def notice(self, message: str) -> None:
        """Tells the user, but only once."""
        if message not in self._noticed:
            self._noticed.add(message)
            self.notify(message)
