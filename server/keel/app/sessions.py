"""Opens, lists, searches, forks, moves and deletes sessions, and tracks the current one."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

import msgspec

from keel.agent.runtime import Runtime
from keel.agent.titles import generate_title
from keel.app.activity import Activity
from keel.app.events import ChangesUpdated, CurrentSessionChanged, Event, EventBus
from keel.app.forking import copy_into_fork, entries_to_fork
from keel.app.pages import OutputPage
from keel.app.session import Session
from keel.app.tasks import BackgroundTasks
from keel.app.views.transcript import Transcript
from keel.conversation.entries import ChildEnded, Prompt, Redo, ToolResult, Undo, active_branch
from keel.conversation.errors import KeelError
from keel.conversation.escaping import escape_invisible
from keel.conversation.events import EntryLogged
from keel.conversation.text import dump_json, sanitize_unicode
from keel.history.ledger import Ledger
from keel.store import sessions
from keel.store.errors import StoreError
from keel.store.search import SessionMatch, search_sessions
from keel.store.store import TITLE_LENGTH, Choices, SessionInfo, SessionKind, title_from_text
from keel.store.totals import SessionTotals, load_totals, save_totals

ExportFormat = Literal["markdown", "json"]

_TITLE_GRACE_SECONDS = 1
_MAX_QUERY_CHARS = 500
_FORK_SUFFIX = " (fork)"
_logger = logging.getLogger(__name__)


class Sessions:
    """A session stays in memory while it runs, has work to show, or someone holds its object."""

    def __init__(
        self, runtime: Runtime, events: EventBus, activity: Activity, virtual_pages: bool
    ) -> None:
        self._runtime, self._events, self._activity = runtime, events, activity
        self._virtual_pages = virtual_pages
        self.current_id: str | None = None
        """The session that the next prompt goes to."""
        self.last_prompted_id: str | None = None
        """The session that was last prompted or opened. It may belong to a code action."""
        self._used: dict[str, Session | None] = {}
        """The sessions used in this process, the most recent last. None if not loaded yet."""
        self._loaded: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._title_tasks = BackgroundTasks()
        events.subscribe(self._on_event)

    # Finding sessions

    async def create(self, near: str | Path | None = None, kind: SessionKind = "chat") -> Session:
        """Begin a session in the workspace folder that holds the file `near`.

        It inherits what the user has chosen in the current session.
        """
        choices = (await current.info()).choices if (current := await self.current()) else Choices()
        if kind == "action":
            choices = msgspec.structs.replace(choices, agent=None)
        folder, store = self._runtime.workspace.home_for(near), await self._runtime.store()
        return await self.get(store.create_session(folder, kind=kind, choices=choices).id)

    async def get(self, id: str) -> Session:
        runner = await self._runtime.runner(id)
        if (session := self._loaded.get(id)) is None:
            session = self._loaded[id] = Session(
                runner, self._runtime, self._events, self._activity, self._virtual_pages
            )
        if id in self._used:
            self._used[id] = session
        return session

    async def reload(self, id: str) -> Session:
        """Get a session, with whatever another process has added to it or done with it."""
        folder = (await self._runtime.store()).session(id).folder
        if (state := await self._runtime.session(id)).project.folder != folder:
            await self._runtime.forget(id)
        elif not self._runtime.is_running(id):
            state.log.catch_up()
        return await self.get(id)

    async def recent(
        self,
        near: str | Path | None = None,
        limit: int = 50,
        kind: SessionKind | None = None,
        everywhere: bool = False,
    ) -> list[SessionInfo]:
        """List one workspace folder's sessions, the last used first."""
        folder = None if everywhere else self._runtime.workspace.home_for(near)
        return (await self._runtime.store()).sessions(folder, limit, kind=kind)

    async def search(
        self, text: str, near: Path | None = None, limit: int = 50, everywhere: bool = False
    ) -> list[SessionMatch]:
        """Search titles, prompts and replies. The best match comes first."""
        if not text.strip() or len(text) > _MAX_QUERY_CHARS:
            raise KeelError(f"Give some words to look for, {_MAX_QUERY_CHARS} characters at most.")
        folder = None if everywhere else self._runtime.workspace.home_for(near)
        return await search_sessions(
            await self._runtime.store(), sanitize_unicode(text), folder, limit
        )

    async def totals(self, id: str) -> SessionTotals:
        """Return a session's requests and cost, reading only what was logged since last time."""
        store = await self._runtime.store()
        totals = load_totals(store, id)
        if entries := store.finished_entries(id, totals.counted):
            totals.counted += len(entries)
            for row in Ledger().update(entries).rows:
                totals.requests += 1
                totals.spent.add(row.usage, row.cost)
            with suppress(StoreError):  # On a full disk, the user needs the list to free space.
                save_totals(store, id, totals)
        return totals

    # The current session, and those used here

    async def current(self) -> Session | None:
        with suppress(KeelError):  # It may have been deleted. The next prompt reports that.
            if self.current_id:
                return await self.get((await self._runtime.store()).session(self.current_id).id)
        return None

    @property
    def shown_id(self) -> str | None:
        """The session whose context is shown in hovers, lenses and the context page."""
        return self.current_id or self.last_prompted_id

    @property
    def last_active_id(self) -> str | None:
        """The session that last ran or changed a file, which commands about it default to."""
        return next(reversed(self._used), None)

    async def first_of(self, *ids: str | None) -> Session:
        """Return the session with the first id that is not None."""
        if id := next(filter(None, ids), None):
            return await self.get(id)
        raise KeelError("There is no session yet. Send a prompt first.")

    async def used(self) -> list[Session]:
        """List the sessions used here that may be running or have jobs, the most recent last."""
        sessions = []
        for id in list(self._used):
            with suppress(KeelError):  # One that was restored at the start may be gone.
                sessions.append(await self.get(id))
        return sessions

    async def named_or_used(self, id: str | None) -> list[Session]:
        return [await self.get(id)] if id else await self.used()

    async def title_unless_current(self, id: str | None) -> str | None:
        """Return a title with which to label a request that comes from another session."""
        if id is None or id == self.current_id:
            return None
        return escape_invisible((await self._runtime.store()).session(id).title) or None

    def make_current(self, id: str) -> None:
        self.current_id = id
        self.mark_prompted(id)
        self._events.emit(CurrentSessionChanged(id))

    def mark_prompted(self, id: str) -> None:
        self.last_prompted_id = id
        self._mark_used(id)
        for other, session in list(self._used.items()):
            with suppress(KeelError):
                if other not in (id, self.current_id) and session and not session.has_work_to_show:
                    del self._used[other]

    async def open(self, id: str) -> Session:
        """Make a session the current one."""
        session = await self.reload(id)
        self.make_current(id)
        self._events.emit(ChangesUpdated(id))
        return session

    # Changing sessions

    async def rename(self, id: str, title: str) -> None:
        store, title = await self._runtime.store(), " ".join(sanitize_unicode(title).split())
        if not 0 < len(title) <= TITLE_LENGTH:
            raise KeelError(f"Give a title of 1 to {TITLE_LENGTH} characters.")
        sessions.rename_session(store, store.session(id).id, title)

    async def fork(self, id: str, before: int | None = None) -> Session:
        """Copy a session's conversation up to the position `before`, or all of it."""
        store = await self._runtime.store()
        info, original = store.session(id), await self._runtime.session(id)
        entries = entries_to_fork(store, id, before)
        fork = await self.get(store.create_session(info.folder, choices=info.choices).id)
        runner = await self._runtime.runner(fork.id)
        async with runner.locked():
            copy_into_fork(runner.session, original, entries)
        if entries:
            title = info.title.removesuffix(_FORK_SUFFIX)[: TITLE_LENGTH - len(_FORK_SUFFIX)]
            sessions.rename_session(store, fork.id, title_from_text(title + _FORK_SUFFIX))
        return fork

    async def delete(self, id: str) -> None:
        """Delete a session and its sub-agents' sessions. The files that it changed stay."""
        store = await self._runtime.store()
        async with self._lock_while_idle(id):
            states = [
                await self._runtime.session(member)
                for member in sessions.session_with_children(store, id)
            ]
            history = await self._runtime.changes()
            for state in states:
                await state.jobs.close()
            await history.checkpoints.catch_up([])
            changes = history.records.files_of_session(id)
            for state in reversed(states):
                await self._runtime.forget(state.id)
                store.delete_session(state.id)
                state.request_builder.plan_file.unlink(missing_ok=True)
                state.log.lock_file.unlink(missing_ok=True)
        history.delete_contents(changes)
        store.reclaim_space()
        self._used.pop(id, None)
        self._loaded.pop(id, None)
        if self.current_id == id:
            self.current_id = None
        if self.last_prompted_id == id:
            self.last_prompted_id = None
        self._events.emit(CurrentSessionChanged(self.current_id))
        self._events.emit(ChangesUpdated(id))

    async def export(self, id: str, format: ExportFormat = "markdown") -> str:
        """Markdown gives the transcript. JSON gives the whole log, with what was undone."""
        store = await self._runtime.store()
        info, entries = store.session(id), store.entries(id)
        if format == "json":
            header = {"id": id, "title": info.title, "folder": str(info.folder)}
            encoded = dump_json(header | {"entries": entries})
            return msgspec.json.format(encoded).decode() + "\n"
        transcript = Transcript(id, info.folder, lambda name: OutputPage(id, name).file.as_uri())
        return transcript.follow(active_branch(entries)).markdown(None, None)

    async def move(self, id: str, folder: Path) -> None:
        """Have a session go on in another folder. Its earlier changes can still be undone."""
        await self._move(id, existing_folder(folder), was_renamed=False)
        self._events.emit(CurrentSessionChanged(self.current_id))

    async def relink(self, old: Path, new: Path) -> list[str]:
        """Give a renamed folder its sessions back, and return their ids."""
        old, new = old.resolve(), existing_folder(new)
        ids = [info.id for info in (await self._runtime.store()).sessions(old, limit=-1)]
        if not ids:
            raise KeelError(f"No session belongs to {old}. Give the folder's former path.")
        for id in ids:
            await self._move(id, new, was_renamed=True)
        return ids

    async def close(self) -> None:
        for session in list(self._loaded.values()):
            session.stop_preparing()
        await self._title_tasks.close(_TITLE_GRACE_SECONDS)

    async def _move(self, id: str, folder: Path, was_renamed: bool) -> None:
        store = await self._runtime.store()
        if store.session(id).folder == folder:
            raise KeelError(f"The session is in {folder} already.")
        async with self._lock_while_idle(id):
            sessions.move_session(store, id, folder, was_renamed)
            for member in sessions.session_with_children(store, id):
                await self._runtime.forget(member)

    @asynccontextmanager
    async def _lock_while_idle(self, id: str) -> AsyncIterator[None]:
        await self.reload(id)
        async with (await self._runtime.runner(id)).locked() as is_running:
            if is_running:
                raise KeelError(f"Session {id} is running. Stop it first.")
            yield

    def _mark_used(self, id: str) -> None:
        session = self._loaded.get(id)
        self._used.pop(id, None)
        self._used[id] = session

    def _on_event(self, event: Event) -> None:
        match event:
            # A fork logs prompts too, but not during a turn.
            case EntryLogged(id, Prompt() as prompt) if self._runtime.is_running(id):
                self._title_tasks.start(self._write_title(id, prompt))
            case EntryLogged(id, ToolResult() as result) if id in self._loaded and (
                result.diff or result.changed
            ):
                self._mark_used(id)
            case EntryLogged(id, Undo() | Redo() | ChildEnded()) if id in self._loaded:
                self._mark_used(id)

    async def _write_title(self, id: str, prompt: Prompt) -> None:
        try:
            await generate_title(await self._runtime.runner(id), prompt)
        except KeelError as error:
            _logger.info("Session %s keeps its first words as its title: %s", id, error)


def existing_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise KeelError(f"{folder} is not a folder.")
    return folder.resolve()
