"""What can be done with sessions as wholes."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from keel.agent.sessions.forking import entries_to_fork, fill
from keel.agent.sessions.titles import write_title
from keel.agent.views.transcript import Transcript
from keel.conversation.entries import Prompt, branch_of
from keel.conversation.errors import KeelError
from keel.conversation.events import Event, Logged
from keel.conversation.text import well_formed
from keel.history.ledger import Ledger
from keel.store import shelving
from keel.store.faults import StoreError
from keel.store.outputs import Outputs
from keel.store.search import Match, search
from keel.store.store import TITLE_LENGTH, title_from
from keel.store.totals import Totals, keep_totals, stored_totals

if TYPE_CHECKING:
    from keel.agent.service import Service

Format = Literal["markdown", "json"]

_LAST_WAIT_SECONDS = 1
_LONGEST_QUERY = 500
_FORK_MARK = " (fork)"
_logger = logging.getLogger(__name__)


class Library:
    """The user's sessions: titles, search, rename, fork, move, export and delete."""

    def __init__(self, service: "Service") -> None:
        self._service = service
        self._titling: set[asyncio.Task[None]] = set()
        service.subscribe(self._take)

    async def search(self, text: str, folder: Path | None, limit: int = 50) -> list[Match]:
        """The best first. With no folder, all sessions are searched."""
        if not text.strip() or len(text) > _LONGEST_QUERY:
            raise KeelError(f"Give some words to look for, {_LONGEST_QUERY} characters at most.")
        return await search(await self._service.store(), well_formed(text), folder, limit)

    async def totals(self, id: str) -> Totals:
        """Only what has been logged since the last time is read."""
        store = await self._service.store()
        totals = stored_totals(store, id)
        if entries := store.final_entries(id, totals.counted):
            totals.counted += len(entries)
            for line in Ledger().follow(entries).lines:
                totals.requests += 1
                totals.spent.add(line.usage, line.cost)
            with suppress(StoreError):  # On a full disk, the list is how to find what to delete.
                keep_totals(store, id, totals)
        return totals

    async def open(self, id: str) -> None:
        """Makes sure that it exists, and follows what another window has done with it."""
        folder = (await self._service.store()).session(id).folder
        if (session := await self._service.session(id)).project.folder != folder:
            await self._service.forget(id)
        elif not self._service.is_running(id):
            session.log.catch_up()

    async def rename(self, id: str, title: str) -> None:
        store, title = await self._service.store(), " ".join(well_formed(title).split())
        if not 0 < len(title) <= TITLE_LENGTH:
            raise KeelError(f"Give a title of 1 to {TITLE_LENGTH} characters.")
        shelving.rename(store, store.session(id).id, title)

    async def fork(self, id: str, before: int | None = None) -> str:
        """A new session with all that came `before` a position; by default, with everything."""
        store = await self._service.store()
        info, original = store.session(id), await self._service.session(id)
        entries = entries_to_fork(store, id, before)
        turns = await self._service.turns(store.create_session(info.folder).id)
        async with turns.locked():
            fill(turns.session, original, entries)
        if entries:
            title = info.title.removesuffix(_FORK_MARK)[: TITLE_LENGTH - len(_FORK_MARK)]
            shelving.rename(store, turns.session.id, title_from(title + _FORK_MARK))
        return turns.session.id

    async def delete(self, id: str) -> None:
        """The files that it changed stay as they are."""
        store = await self._service.store()
        async with self._idle(id):
            sessions = [await self._service.session(each) for each in shelving.family(store, id)]
            for session in reversed(sessions):
                await self._service.forget(session.id)  # Its jobs write to its outputs.
                store.delete_session(session.id)
                session.composer.plan_file.unlink(missing_ok=True)
                session.log.lock_file.unlink(missing_ok=True)
        store.shrink()

    async def export(self, id: str, format: Format) -> str:
        """Markdown is the transcript. JSON is the whole log, with what was undone."""
        store = await self._service.store()
        info, entries = store.session(id), store.entries(id)
        if format == "json":
            about = {"id": id, "title": info.title, "folder": well_formed(str(info.folder))}
            encoded = msgspec.json.encode(about | {"entries": entries})
            return msgspec.json.format(encoded).decode() + "\n"
        transcript = Transcript(id, lambda name: (Outputs(id).folder / name).as_uri())
        return transcript.follow(branch_of(entries)).markdown(None, None)

    async def move(self, id: str, folder: Path) -> None:
        """Its next step begins a new epoch. Its journal still names the files that it changed."""
        await self._move(id, _existing(folder), was_renamed=False)

    async def relink(self, old: Path, new: Path) -> list[str]:
        """Gives a renamed folder its sessions back, and returns them."""
        old, new = old.resolve(), _existing(new)
        found = [info.id for info in (await self._service.store()).sessions(old, limit=-1)]
        if not found:
            raise KeelError(f"No session belongs to {old}. Give the folder's former path.")
        for id in found:
            await self._move(id, new, was_renamed=True)
        return found

    async def close(self) -> None:
        """Called before the store closes. A title is not worth a long wait."""
        if self._titling:
            _, late = await asyncio.wait(self._titling, timeout=_LAST_WAIT_SECONDS)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def _move(self, id: str, folder: Path, was_renamed: bool) -> None:
        store = await self._service.store()
        if store.session(id).folder == folder:
            raise KeelError(f"The session is in {folder} already.")
        async with self._idle(id):
            shelving.move(store, id, folder, was_renamed)
            for each in shelving.family(store, id):
                await self._service.forget(each)

    @asynccontextmanager
    async def _idle(self, id: str) -> AsyncIterator[None]:
        await self.open(id)
        async with (await self._service.turns(id)).locked() as is_running:
            if is_running:
                raise KeelError(f"Session {id} is running. Stop it first.")
            yield

    def _take(self, event: Event) -> None:
        match event:
            # A fork logs prompts too, but not in a turn.
            case Logged(id, Prompt() as prompt) if self._service.is_running(id):
                task = asyncio.create_task(self._title(id, prompt))
                self._titling.add(task)
                task.add_done_callback(self._titling.discard)

    async def _title(self, id: str, prompt: Prompt) -> None:
        try:
            await write_title(await self._service.turns(id), prompt)
        except KeelError as error:
            _logger.info("Session %s keeps its first words as its title: %s", id, error)


def _existing(folder: Path) -> Path:
    if not folder.is_dir():
        raise KeelError(f"{folder} is not a folder.")
    return folder.resolve()
