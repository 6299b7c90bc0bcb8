"""The commands that begin, list, find, open, rename, fork, move, export and delete sessions."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from keel.agent.prompting.choices import Chosen
from keel.agent.sessions.library import Format
from keel.conversation.errors import KeelError
from keel.lsp.commands.command import Commands, Named, Near, Opened, Subject, opened
from keel.lsp.focus import file_at
from keel.lsp.window import Window
from keel.store.store import SessionInfo


class Listing(Near, kw_only=True):
    all: bool = False
    """Those of every folder."""
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 50


class Searching(Listing):
    text: str


class Picked(Struct, forbid_unknown_fields=True):
    session: str


class Renaming(Named):
    title: str


class Forking(Named):
    before: int | None = None


class Exporting(Named):
    format: Format = "markdown"


class Moving(Named):
    to: str
    """The URI of a workspace folder."""


class Relinking(Struct, forbid_unknown_fields=True):
    old: str
    to: str


async def new_session(window: Window, given: Subject) -> Opened:
    session = await window.service.new_session(file_at(window, given.uri))
    window.make_current(session)
    return await opened(window, session)


async def sessions(window: Window, given: Listing) -> list[dict[str, Any]]:
    found = (await window.service.store()).sessions(_scope(window, given), given.limit)
    return [_described(window, info) for info in found]


async def search(window: Window, given: Searching) -> list[dict[str, Any]]:
    found = await window.service.library.search(given.text, _scope(window, given), given.limit)
    return [
        _described(window, each.session) | {"position": each.position, "excerpt": each.excerpt}
        for each in found
    ]


async def open_session(window: Window, given: Picked) -> Opened:
    await window.service.library.open(given.session)
    window.chosen = Chosen()  # The session has its own.
    window.make_current(given.session)
    window.changes_moved(given.session)
    window.continuing.offer(given.session)
    return await opened(window, given.session)


async def rename(window: Window, given: Renaming) -> None:
    await window.service.library.rename(await _meant(window, given), given.title)


async def fork(window: Window, given: Forking) -> Opened:
    forked = await window.service.library.fork(await _meant(window, given), given.before)
    return await open_session(window, Picked(forked))


async def delete(window: Window, given: Picked) -> None:
    await window.service.library.delete(given.session)
    window.forget(given.session)


async def export(window: Window, given: Exporting) -> dict[str, str]:
    return {"text": await window.service.library.export(await _meant(window, given), given.format)}


async def move(window: Window, given: Moving) -> None:
    await window.service.library.move(await _meant(window, given), _folder(window, given.to))
    window.diagnostics.check_all()


async def relink(window: Window, given: Relinking) -> dict[str, list[str]]:
    if (old := file_at(window, given.old)) is None:
        raise KeelError("Give the folder's former place as a file: URI.")
    return {"sessions": await window.service.library.relink(old, _folder(window, given.to))}


COMMANDS: Commands = {
    "keel.newSession": (Subject, new_session),
    "keel.sessions": (Listing, sessions),
    "keel.searchSessions": (Searching, search),
    "keel.openSession": (Picked, open_session),
    "keel.renameSession": (Renaming, rename),
    "keel.forkSession": (Forking, fork),
    "keel.deleteSession": (Picked, delete),
    "keel.exportSession": (Exporting, export),
    "keel.moveSession": (Moving, move),
    "keel.relinkSessions": (Relinking, relink),
}


async def _meant(window: Window, given: Named) -> str:
    return await window.meant(given.session, window.current, window.last_active)


def _scope(window: Window, given: Listing) -> Path | None:
    return None if given.all else window.service.workspace.home_for(file_at(window, given.uri))


def _folder(window: Window, uri: str) -> Path:
    folder = file_at(window, uri)
    if folder is None or folder.resolve() not in window.service.workspace.folders:
        raise KeelError(f"{uri} is not a folder of this workspace. Add it first.")
    return folder


def _described(window: Window, info: SessionInfo) -> dict[str, Any]:
    return {
        "session": info.id,
        "title": info.title,
        "folder": info.folder.as_uri(),
        "updated": info.updated,
        "current": info.id == window.current,
    }
