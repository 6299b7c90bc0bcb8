"""Owns what sessions share: the workspace, the projects, the store, and each session's runner."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from weakref import WeakValueDictionary

from keel.agent.project import Project
from keel.agent.runner import ClosedError, SessionRunner
from keel.agent.session_state import SessionState
from keel.agent.steps.request_builder import RequestBuilder
from keel.changes.history import ChangeHistory
from keel.changes.reviewing.review import Review
from keel.config.loading import EditorSettings
from keel.conversation.entries import Entry
from keel.conversation.events import Event, Notice, TurnEnded, TurnStarted
from keel.conversation.requests import Prompter
from keel.providers.keys import KeyStore
from keel.store.outputs import delete_expired_outputs
from keel.store.store import Store
from keel.workspace.editor import Editor
from keel.workspace.workspace import Workspace


class Runtime:
    def __init__(
        self,
        folders: list[Path],
        ask: Prompter,
        listener: Callable[[Event], None],
        editor: Editor | None,
        keys: KeyStore,
        store_path: Path | None,
    ) -> None:
        self.workspace, self.keys = Workspace(folders, ask, editor), keys
        self._listener, self._store_path = listener, store_path
        self._editor_settings = EditorSettings()
        self._projects: dict[Path, Project] = {}
        # A session's log is freed once nothing refers to it, and read again when it is needed.
        self._runners: WeakValueDictionary[str, SessionRunner] = WeakValueDictionary()
        self._active: dict[str, SessionRunner] = {}
        """The runners that must stay in memory, because they are running or have jobs."""
        self._store: Store | None = None
        self._reviews: dict[Store, Review] = {}
        """There is more than one only if the store has been set aside and opened again."""
        self._opening = asyncio.Lock()
        self._is_stopping = self._is_closed = False

    def set_editor_settings(self, settings: EditorSettings) -> None:
        self._editor_settings = settings
        for project in self._projects.values():
            project.set_editor_settings(settings)

    def reconnect(self) -> None:
        """Make new provider clients, because a key has changed."""
        for project in self._projects.values():
            project.reconnect(project.settings)

    def project(self, near: Path | None = None) -> Project:
        """Return the project of the folder that holds `near`, with its settings up to date."""
        return self._project(self.workspace.home_for(near))

    def is_running(self, id: str) -> bool:
        return id in self._active and self._active[id].running

    def folder_of(self, id: str) -> Path:
        """Return the folder of a session that is in memory."""
        return self._runners[id].session.project.folder

    async def session(self, id: str) -> SessionState:
        return (await self.runner(id)).session

    async def runner(self, id: str) -> SessionRunner:
        store = await self.store()
        cached = self._runners.get(id)
        if cached and (cached.session.log.store is store or cached.running):
            return cached
        if self._is_stopping:
            raise ClosedError
        project = self._project(store.session(id).folder)
        review = self._review_in(store)
        review.history.homes.add(project.folder)
        review.expect_saves()
        session = SessionState(id, review.history, project, self.workspace, self._emit, self.runner)
        runner = self._runners[id] = SessionRunner(session)
        if cached:  # It was opened from a store that has since been set aside.
            session.jobs = cached.session.jobs
            self._active[id] = runner
        return runner

    async def builder_and_branch(
        self, id: str | None, near: Path | None
    ) -> tuple[RequestBuilder, list[Entry]]:
        """Return a session's request builder and branch, or a new session's if `id` is None."""
        if id is None:
            return RequestBuilder("new", self.project(near), self.workspace), []
        session = await self.session(id)
        session.project.refresh()
        return session.request_builder, session.log.branch

    async def store(self) -> Store:
        async with self._opening:
            if self._is_closed:
                raise ClosedError
            if self._store and self._store.file.is_moved_or_deleted:
                path = self._store.file.path
                self._emit(Notice(None, f"{path} has been set aside or removed. Keel reopens it."))
                self._store = None
            if self._store is None:
                # Opening may wait for another process's lock.
                self._store = await asyncio.to_thread(Store, self._store_path)
                asyncio.get_running_loop().run_in_executor(None, delete_expired_outputs)
                if notice := self._store.file.notice:
                    self._emit(Notice(None, notice))
            return self._store

    async def review(self) -> Review:
        return self._review_in(await self.store())

    async def changes(self) -> ChangeHistory:
        return (await self.review()).history

    async def forget(self, id: str) -> None:
        """Drop an idle session that has been deleted or moved, and end its jobs."""
        self._active.pop(id, None)
        if runner := self._runners.pop(id, None):
            await runner.session.jobs.close()

    async def stop_turns(self, resumable: bool) -> None:
        """Stop every turn, and let no other start."""
        self._is_stopping = True
        for runner in list(self._runners.values()):
            runner.refuse_new_work()
        await asyncio.gather(*(runner.cancel(resumable) for runner in list(self._active.values())))

    async def close(self) -> None:
        runners = list(self._runners.values())
        await asyncio.gather(*(runner.session.jobs.close() for runner in runners))
        for review in self._reviews.values():
            await review.history.close()
        await self.workspace.close()
        for project in self._projects.values():
            await project.close()
        async with self._opening:
            self._is_closed = True
            if self._store:
                self._store.close()

    def _review_in(self, store: Store) -> Review:
        if store not in self._reviews:
            self._reviews[store] = Review(ChangeHistory(store, self.workspace))
        return self._reviews[store]

    def _project(self, folder: Path) -> Project:
        if folder not in self._projects:
            self._projects[folder] = Project(folder, self._editor_settings, self.keys)
        self._projects[folder].refresh()
        return self._projects[folder]

    def _emit(self, event: Event) -> None:
        if isinstance(event, TurnStarted):
            self._active[event.session] = self._runners[event.session]
        self._listener(event)
        runner = self._active.get(event.session) if isinstance(event, TurnEnded) else None
        if runner and not (runner.running or runner.session.jobs.by_id):
            del self._active[runner.session.id]
