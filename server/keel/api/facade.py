"""`Keel`, the object through which every front end and script uses the agent."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Self

from keel.agent.preload import preload
from keel.agent.runtime import Runtime
from keel.app.actions import Actions
from keel.app.activity import Activity
from keel.app.changes import Changes
from keel.app.chat import Chat
from keel.app.events import EventBus, StatusChanged
from keel.app.findings import report_review_findings
from keel.app.inspector import Inspector
from keel.app.page_contents import PageContents
from keel.app.project import Project
from keel.app.session import Session
from keel.app.sessions import Sessions, existing_folder
from keel.app.status import Status, read_status
from keel.app.turns import TurnControl
from keel.app.undo_offers import UndoOffers
from keel.app.undo_order import UndoOrder
from keel.config.loading import EditorSettings
from keel.conversation.errors import KeelError
from keel.conversation.requests import Prompter, UserRequest
from keel.providers.keys import KeyStore
from keel.workspace.editor import Editor


async def _nobody_answers(request: UserRequest) -> None:
    return None


class Keel:
    """Keel at work on some folders. The store and the settings are opened when first needed.

    Use it with `async with`, or call `close`.
    """

    def __init__(
        self,
        *folders: str | PathLike[str],
        ask: Prompter | None = None,
        editor: Editor | None = None,
        store: str | PathLike[str] | None = None,
        virtual_pages: bool = False,
        connect_command: str | None = None,
        full_access: bool = False,
    ) -> None:
        """
        `ask` answers approvals and other requests. Without it, whatever would ask is refused.
        `editor` supplies open buffers and code intelligence. `store` is the path of the session
        database. Set `virtual_pages` if the front end can show `keel:` URIs. `connect_command` is
        how its user enters a key, for use in advice. With `full_access`, commands run outside the
        sandbox, and only the paths that a rule denies stay out of their reach.
        """
        self.events = events = EventBus()
        self.activity = activity = Activity(events, ask or _nobody_answers)
        self._runtime = runtime = Runtime(
            [existing_folder(Path(folder).expanduser()) for folder in folders],
            activity.ask,
            events.forward,
            editor,
            KeyStore(connect_command),
            Path(store).expanduser().resolve() if store else None,
        )
        self.workspace = runtime.workspace
        self.workspace.full_access = full_access
        self.sessions = sessions = Sessions(runtime, events, activity, virtual_pages)
        self.turns = TurnControl(runtime, events, activity, sessions)
        self.actions = Actions(sessions, self.turns)
        self.changes = Changes(runtime, events)
        self.undo_order = UndoOrder(runtime, sessions)
        self.undo_offers = UndoOffers(events, activity)
        self.chat = Chat(runtime, sessions)
        self.inspector = Inspector(runtime, sessions)
        self.pages = PageContents(sessions, self.inspector, self.changes)
        report_review_findings(runtime, events)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def project(self, near: Path | None = None) -> Project:
        """Return the project of the workspace folder that holds the file `near`."""
        return Project(self._runtime.project(near), self._runtime, self.events)

    async def current_project(self) -> Project:
        """Return the project that the next prompt will run in."""
        if (session := await self.sessions.current()) is None:
            return self.project()
        project = (await session.state()).project
        project.refresh()
        return Project(project, self._runtime, self.events)

    async def status(self, session: Session | None = None) -> Status:
        """Return a session's status. By default it is the current one's."""
        session = session or await self.sessions.current()
        return await read_status(session, self._runtime, self.activity)

    def set_editor_settings(self, settings: EditorSettings) -> None:
        self._runtime.set_editor_settings(settings)
        self.events.emit(StatusChanged())

    async def preload(self) -> None:
        """Do now what would slow the first prompt. That prompt reports any failure."""
        with suppress(KeelError):
            await self._runtime.store()
            composer, _ = await self._runtime.builder_and_branch(None, None)
            await preload(composer)

    async def close(self, resumable: bool = False) -> None:
        """Stop all turns and jobs. With `resumable`, the next start offers to continue them."""
        await self._runtime.stop_turns(resumable)
        await self.sessions.close()
        await self._runtime.close()
