"""One editor window: its service, its documents and its current session."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lsprotocol.types import MessageType

from keel.agent.project import Project
from keel.agent.prompting.choices import Chosen
from keel.agent.prompting.completion import Completer
from keel.agent.prompting.submission import Submission
from keel.agent.service import Service
from keel.agent.session import Session
from keel.agent.sessions.recovery import prompt_or_fork
from keel.conversation.entries import ChildEnded, Redo, ToolResult, Undo
from keel.conversation.errors import KeelError
from keel.conversation.events import Event, Logged, Notice, TurnEnded
from keel.lsp.activity import Activity
from keel.lsp.chat.items import Chat
from keel.lsp.client import Client
from keel.lsp.continuing import Continuing
from keel.lsp.documents import Documents
from keel.lsp.editor import LspEditor
from keel.lsp.features.diagnostics import Diagnostics
from keel.lsp.pages.publisher import Publisher
from keel.lsp.progress import Progress
from keel.lsp.questions import Questions
from keel.lsp.settings_request import SettingsRequest
from keel.lsp.tasks import Tasks
from keel.providers.keys import Keys


class Window:
    def __init__(self, client: Client) -> None:
        self.client, self.tasks = client, Tasks()
        self.settings_request = SettingsRequest(client, self.tasks)
        self.documents = Documents(client.encoding, client.pads_empty)
        self.questions = Questions(client, self.documents)
        self.service = Service(
            [], self.questions.ask, LspEditor(client, self.documents), Keys(client.connect_command)
        )
        self.progress = Progress(client, self.service, self.tasks)
        self.activity = Activity()
        self.activity.listeners.append(self.progress.report)
        self.pages = Publisher(client, self.service, self.activity, self.tasks)
        self.diagnostics = Diagnostics(client, self.service, self.documents, self.tasks)
        self.current: str | None = None
        """The session that a prompt goes to."""
        self.latest: str | None = None
        """The one that was last used, which may be a code action's own."""
        self.used: list[str] = []
        """All that were used here. The last is the one that was used or changed a file last."""
        self.chosen = Chosen()
        self.chat, self.completer = Chat(), Completer()
        self.listeners: list[Callable[[], None]] = []
        """Called when a command or a setting may have changed what the window shows."""
        self.change_listeners: list[Callable[[], None]] = []
        """Called when the pending hunks may be different."""
        self.continuing = Continuing(self)
        self._choosing = asyncio.Lock()
        for listener in (self.activity.take, self.pages.take, self.diagnostics.take, self._take):
            self.service.subscribe(listener)

    @property
    def shown_session(self) -> str | None:
        """The one that hover, the lenses and the context document speak of."""
        return self.current or self.latest

    @property
    def last_active(self) -> str | None:
        """The one that review and undo act on."""
        return self.used[-1] if self.used else None

    async def current_session(self) -> Session | None:
        with suppress(KeelError):  # The next prompt says what is wrong.
            if self.current:
                info = (await self.service.store()).session(self.current)  # It may be deleted.
                return await self.service.session(info.id)
        return None

    async def project(self) -> Project:
        """That of the next prompt."""
        return self.project_of(await self.current_session())

    def project_of(self, session: Session | None) -> Project:
        """With its settings up to date."""
        if session is None:
            return self.service.project()
        session.project.refresh()
        return session.project

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    def make_current(self, session: str) -> None:
        self.current = self.latest = session
        self.use(session)
        self.diagnostics.check_all()  # The lenses speak of this session now.
        self.changed()

    def use(self, session: str) -> None:
        self.used = [*(each for each in self.used if each != session), session]

    def forget(self, session: str) -> None:
        self.used = [each for each in self.used if each != session]
        if self.current == session:
            self.current = None
        if self.latest == session:
            self.latest = None
        self.diagnostics.check_all()
        self.changes_moved(session)

    async def meant(self, *candidates: str | None) -> str:
        """The first session that is given, which has to exist."""
        if first := next(filter(None, candidates), None):
            return (await self.service.session(first)).id
        raise KeelError("This window has no session yet. Send a prompt first.")

    async def used_sessions(self) -> list[Session]:
        found = []
        for id in self.used:
            with suppress(KeelError):  # One that was carried over may be gone; a prompt says so.
                found.append(await self.service.session(id))
        return found

    async def sessions_that_changed(self, path: Path) -> list[str]:
        real = path.resolve()
        return [each.id for each in await self.used_sessions() if each.journal.has(real)]

    def changes_moved(self, session: str) -> None:
        self.pages.changes_moved(session)
        self.tasks.start(self.client.refresh_lenses())
        for listener in self.change_listeners:
            listener()

    async def session_for_prompt(self, near: Path | None) -> str:
        """The current one, begun if there is none."""
        async with self._choosing:
            lost = None
            try:
                if self.current:
                    return (await self.service.store()).session(self.current).id
            except KeelError as error:
                lost = error
            session = await self.service.new_session(near)
            self.make_current(session)
            if lost:
                self.client.tell(f"{lost} Keel has begun a new one.", MessageType.Warning)
            return session

    async def submit(self, session: str, submission: Submission) -> str:
        """Returns the session that took it, which is a fork if another window runs this one."""
        taker = await prompt_or_fork(self.service, session, self.chosen.given_to(submission))
        if taker != session:
            self.make_current(taker)
        self.latest = taker
        self.use(taker)
        return taker

    def tell_of_settings(self) -> None:
        """What is wrong with them, without waiting for a prompt to run into it."""
        self.changed()
        project = self.service.project()
        if project.problem:
            self.client.tell(str(project.problem), MessageType.Error)
        new = [f for f in project.findings if not f.blocks and f not in project.noticed]
        for level, kind in (("error", MessageType.Error), ("warning", MessageType.Warning)):
            if findings := [finding for finding in new if finding.level == level]:
                project.noticed.update(findings)
                self.client.tell("\n".join(map(str, findings)), kind)

    async def close(self) -> None:
        await self.service.close(cut_short=True)
        await self.tasks.close()
        self.pages.close()

    def _take(self, event: Event) -> None:
        match event:
            case Notice():
                self.client.tell(event.message, MessageType.Warning)
            case Logged(session, ToolResult(diff=diff)) if diff:
                self.use(session)
                self.changes_moved(session)
            case Logged(session, Undo() | Redo() | ChildEnded()):
                self.use(session)
                self.changes_moved(session)
            case TurnEnded(session, outcome, message):
                self.changes_moved(session)  # A command may have changed or committed files.
                if outcome == "failed" and not (self.client.has_chat and session == self.current):
                    self.client.tell(message, MessageType.Error)
