"""All that a front end can ask of Keel. Expected failures are raised as `KeelError`."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from keel.agent.changes.review import Reversal, Review
from keel.agent.changes.undo import redo, undo
from keel.agent.project import Project
from keel.agent.prompting.expansion import with_command_expanded
from keel.agent.prompting.intake import prompt_maker
from keel.agent.prompting.readiness import get_ready
from keel.agent.prompting.submission import Submission
from keel.agent.prompting.trusting import ask_for_trust
from keel.agent.session import Session
from keel.agent.sessions.library import Library
from keel.agent.steps.composer import Composer
from keel.agent.steps.guarding import approvals_of
from keel.agent.turns import Turns
from keel.agent.views.inspection import (
    findings_in,
    instructions_for,
    items_of,
    report_on_next,
    report_on_step,
)
from keel.agent.views.report import Report
from keel.agent.warming import warm_up
from keel.config.findings import Claim, Finding
from keel.config.loading import EditorSettings
from keel.context.items import Item
from keel.conversation.entries import CompactionDue, Entry, Pin, Prompt, Reply, ToolResult
from keel.conversation.errors import KeelError
from keel.conversation.events import Event, Notice, TurnEnded
from keel.conversation.requests import Prompter
from keel.conversation.text import well_formed
from keel.providers.keys import Keys
from keel.store.approvals import Approval
from keel.store.outputs import sweep_outputs
from keel.store.store import SessionInfo, Store
from keel.workspace.editor import Editor
from keel.workspace.workspace import Workspace

_logger = logging.getLogger(__name__)


class Service:
    """One to a window. The store is opened, and settings are read, on first need."""

    def __init__(
        self,
        folders: list[Path],
        ask: Prompter,
        editor: Editor | None = None,
        keys: Keys | None = None,
    ) -> None:
        self.workspace, self.keys = Workspace(folders, ask, editor), keys or Keys()
        self._listeners: list[Callable[[Event], None]] = []
        self._editor_settings = EditorSettings()
        self._projects: dict[Path, Project] = {}
        self._turns: dict[str, Turns] = {}
        self._reviews: dict[str, Review] = {}
        self._store: Store | None = None
        self._opening = asyncio.Lock()
        self.library = Library(self)

    def subscribe(self, listener: Callable[[Event], None]) -> None:
        """The listener is called on the event loop, and must not wait."""
        self._listeners.append(listener)

    def set_editor_settings(self, settings: EditorSettings) -> None:
        self._editor_settings = settings
        for project in self._projects.values():
            project.set_editor_settings(settings)

    def reconnect(self) -> None:
        """After a key has changed."""
        for project in self._projects.values():
            project.reconnect(project.settings)

    def project(self, near: Path | None = None) -> Project:
        """That of the workspace folder which holds `near`, its settings up to date."""
        return self._project(self.workspace.home_for(near))

    async def warm(self) -> None:
        """Does ahead of time what would slow the first prompt, which reports any failure."""
        with suppress(KeelError):
            await self.store()
            composer, _ = await self.composer(None, None)
            await warm_up(composer)

    async def new_session(self, near: Path | None = None) -> str:
        return (await self.store()).create_session(self.workspace.home_for(near)).id

    async def sessions(self, near: Path | None = None, limit: int = 50) -> list[SessionInfo]:
        """Those of one workspace folder, the last used first."""
        return (await self.store()).sessions(self.workspace.home_for(near), limit)

    async def session(self, id: str) -> Session:
        return (await self.turns(id)).session

    def is_running(self, id: str) -> bool:
        return id in self._turns and self._turns[id].running

    async def prompt(self, id: str, submission: Submission) -> None:
        """Returns once the prompt is stored. The turn goes on in the background."""
        if not submission.text.strip():
            raise KeelError("The prompt is empty. Say what you would like done.")
        turns = await self.turns(id)
        await get_ready(turns.session, submission.focus)
        submission = await with_command_expanded(turns.session, submission)
        await turns.admit(await prompt_maker(turns.session, submission), submission.delivery)

    async def compact(self, id: str, focus: str = "") -> None:
        """Returns once it is due. The summary is written in the background, as a turn is."""
        turns = await self.turns(id)
        if turns.session.progress.prompt is None:
            raise KeelError("There is nothing to compact yet.")
        await get_ready(turns.session, None)
        await turns.note(CompactionDue("user", well_formed(focus.strip())))

    async def pin(self, id: str, position: int | None = None, pinned: bool = True) -> None:
        """Of a prompt, reply or tool result; by default, of the last prompt."""
        turns = await self.turns(id)
        for entry in reversed(turns.session.log.branch):
            is_meant = isinstance(entry, Prompt) if position is None else entry.position == position
            if is_meant and isinstance(entry, Prompt | Reply | ToolResult):
                return await turns.note(Pin(entry.position, pinned))
        raise KeelError("There is no message there to pin.")

    async def review(self, id: str) -> Review:
        """The session's changes to files, to look at, keep or revert."""
        turns = await self.turns(id)
        if id not in self._reviews:
            self._reviews[id] = Review(turns)
        return self._reviews[id]

    async def undo(
        self, id: str, to: int | None = None, files: bool = True, conversation: bool = True
    ) -> Reversal:
        """Goes back to just before the prompt at position `to`; by default, the last one."""
        return await undo(await self.turns(id), to, files, conversation)

    async def redo(self, id: str) -> Reversal:
        return await redo(await self.turns(id))

    async def approvals(self, id: str) -> list[Approval]:
        """The patterns that the user has allowed for this session or for its project."""
        return approvals_of(await self.session(id)).all()

    async def remove_approval(self, id: str, approval: int) -> None:
        approvals_of(await self.session(id)).remove(approval)

    async def set_unasked(self, id: str, on: bool) -> None:
        """Lets commands run without a question. Denies, secrets and outside paths still hold."""
        approvals_of(await self.session(id)).set_unasked(on)

    async def is_unasked(self, id: str) -> bool:
        return approvals_of(await self.session(id)).is_unasked()

    async def wait(self, id: str) -> TurnEnded | None:
        return await (await self.turns(id)).wait()

    async def cancel(self, id: str) -> None:
        """Returns when the session is quiet."""
        await (await self.turns(id)).cancel()

    async def instructions(self, id: str | None, file: Path) -> list[Item]:
        """The rules that apply to a file, and whether the session's model has them."""
        return instructions_for(file.resolve(), *await self.composer(id, file))

    async def inspect(
        self, id: str | None, file: Path | None = None, step: int | None = None
    ) -> Report:
        """The next request, or that of an earlier `step`, counted from 1. It needs no key.

        With no session, it is what a new one would be given.
        """
        composer, branch = await self.composer(id, file)
        if step is not None:
            report = await report_on_step(id, composer, branch, step)
        else:
            report = await report_on_next(id, composer, branch, file.resolve() if file else None)
        return (
            replace(report, ledger=tuple((await self.session(id)).ledger.lines)) if id else report
        )

    async def findings(self, file: Path) -> list[Finding]:
        """What is wrong in a rule file or a skill, or why it is left out."""
        return await findings_in(file, *await self.composer(None, file))

    async def items(self, id: str | None, file: Path) -> list[Item]:
        """Those of `inspect`, without the cost of composing the request."""
        return await items_of(*await self.composer(id, file), file.resolve())

    async def trust(self, near: Path | None = None) -> bool:
        """Asks the user about all in a project that waits for trust; False if nothing does."""
        asked: set[Claim] = set()
        await ask_for_trust(*await self.composer(None, near), near, asked, None)
        return bool(asked)

    async def close(self, cut_short: bool = False) -> None:
        """With `cut_short`, the next start offers to continue the turns that are running."""
        await asyncio.gather(*(turns.cancel(cut_short) for turns in self._turns.values()))
        await self.library.close()
        await asyncio.gather(*(turns.session.jobs.close() for turns in self._turns.values()))
        for project in self._projects.values():
            await project.close()
        if self._store:
            self._store.close()

    async def forget(self, id: str) -> None:
        """Drops what is held of an idle session that has been deleted or moved."""
        self._reviews.pop(id, None)
        if turns := self._turns.pop(id, None):
            await turns.session.jobs.close()

    async def composer(self, id: str | None, near: Path | None) -> tuple[Composer, list[Entry]]:
        """A session's, with its branch; or else that of one which is yet to begin."""
        if id is None:
            return Composer("new", self.project(near), self.workspace), []
        session = await self.session(id)
        session.project.refresh()
        return session.composer, session.log.branch

    async def turns(self, id: str) -> Turns:
        store = await self.store()
        known = self._turns.get(id)
        if known and (known.session.log.store is store or known.running):
            return known
        project = self._project(store.session(id).folder)
        session = Session(id, store, project, self.workspace, self._emit, self.turns)
        if known:  # It was opened from a store that has been set aside since.
            session.jobs = known.session.jobs
            self._reviews.pop(id, None)
        self._turns[id] = Turns(session)
        return self._turns[id]

    async def store(self) -> Store:
        async with self._opening:
            if self._store and self._store.file.is_gone:
                gone = f"{self._store.file.path} has been set aside or removed, and is opened anew."
                self._emit(Notice(None, gone))
                self._store = None
            if self._store is None:
                self._store = await asyncio.to_thread(Store)  # It may wait for another window.
                asyncio.get_running_loop().run_in_executor(None, sweep_outputs)
                if notice := self._store.file.notice:
                    self._emit(Notice(None, notice))
            return self._store

    def _project(self, folder: Path) -> Project:
        if folder not in self._projects:
            self._projects[folder] = Project(folder, self._editor_settings, self.keys)
        self._projects[folder].refresh()
        return self._projects[folder]

    def _emit(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:  # A fault in showing a turn must not end it.
                _logger.exception("A listener failed")
