"""One editor window: its service, its documents and its current session."""

import asyncio
from pathlib import Path

from lsprotocol.types import MessageType

from keel.agent.service import Service
from keel.agent.submission import Submission
from keel.conversation.errors import KeelError
from keel.conversation.events import Event, Notice, TurnEnded
from keel.lsp.activity import Activity
from keel.lsp.client import Client
from keel.lsp.diagnostics import Diagnostics
from keel.lsp.documents import Documents
from keel.lsp.editor import LspEditor
from keel.lsp.progress import Progress
from keel.lsp.tasks import Tasks
from keel.lsp.virtual import VirtualDocuments


class Window:
    def __init__(self, client: Client) -> None:
        self.client, self.tasks = client, Tasks()
        self.documents = Documents(client.encoding)
        self.service = Service(LspEditor(client, self.documents), [])
        self.progress = Progress(client, self.service, self.tasks)
        self.activity = Activity(self.progress.report)
        self.pages = VirtualDocuments(client, self.service, self.activity, self.tasks)
        self.diagnostics = Diagnostics(client, self.service, self.documents, self.tasks)
        self.current: str | None = None
        """The session that a prompt goes to."""
        self.latest: str | None = None
        """The one that was last used, which may be a code action's own."""
        self._choosing = asyncio.Lock()
        for listener in (self.activity.take, self.pages.take, self.diagnostics.take, self._tell):
            self.service.subscribe(listener)

    @property
    def shown_session(self) -> str | None:
        """The one that hover, the lenses and the context document speak of."""
        return self.current or self.latest

    def make_current(self, session: str) -> None:
        self.current = self.latest = session
        self.diagnostics.check_all()  # The lenses speak of this session now.

    async def session_for_prompt(self, near: Path | None) -> str:
        """The current one, begun if there is none."""
        async with self._choosing:
            lost = None
            try:
                if self.current:
                    return (await self.service.session(self.current)).id
            except KeelError as error:
                lost = error
            session = await self.service.new_session(near)
            self.make_current(session)
            if lost:
                self.client.tell(f"{lost} Keel has begun a new one.", MessageType.Warning)
            return session

    async def submit(self, session: str, submission: Submission) -> None:
        await self.service.prompt(session, submission)
        self.latest = session

    def tell_of_settings(self) -> None:
        """What is wrong with them, without waiting for a prompt to run into it."""
        project = self.service.project()
        if project.problem:
            self.client.tell(str(project.problem), MessageType.Error)
        new = [f for f in project.findings if f.level == "warning" and f not in project.noticed]
        project.noticed.update(new)
        if new:
            self.client.tell("\n".join(map(str, new)), MessageType.Warning)

    async def close(self) -> None:
        await self.service.close()
        await self.tasks.close()
        self.pages.close()

    def _tell(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.client.tell(event.message, MessageType.Warning)
        elif isinstance(event, TurnEnded) and event.outcome == "failed":
            self.client.tell(event.message, MessageType.Error)
