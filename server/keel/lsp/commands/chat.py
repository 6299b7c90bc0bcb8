"""The commands behind a chat: details, places, completion and earlier prompts."""

import json
import re
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec import Struct

from keel.agent.views.timeline import Moment
from keel.conversation.entries import ToolResult
from keel.conversation.errors import KeelError
from keel.conversation.escaping import visible
from keel.conversation.parts import parse_arguments
from keel.lsp.chat.items import moments_of
from keel.lsp.commands.command import (
    Commands,
    Nothing,
    Shown,
    show,
)
from keel.lsp.uris import file_name, path_of
from keel.lsp.window import Window
from keel.store.recall import recent_prompts
from keel.workspace.folders import absolute, is_on_another_host

_PLACE = re.compile(r"(?s)(.*?)(?:(?::|#L)(\d{1,9})(?:[:-]L?\d+)*)?")


class Resending(Struct, forbid_unknown_fields=True):
    earlier: bool = False


class Indexed(Struct, forbid_unknown_fields=True):
    index: int


class Opening(Struct, forbid_unknown_fields=True):
    place: str


class Typed(Struct, forbid_unknown_fields=True):
    text: str


async def chat(window: Window, given: Resending) -> None:
    if session := await window.current_session():
        await window.service.library.open(session.id)
    window.chat.resend(given.earlier)


async def detail(window: Window, given: Indexed) -> dict[str, str]:
    session, moments = await window.current_session(), []
    if session:
        moments = moments_of(session, await window.pages.contents.transcript(session.id))
    if not 0 <= given.index < len(moments):
        raise KeelError("The chat has changed, and no longer has that item.")
    text, language = _detail(moments[given.index])
    return {"text": visible(text.replace("\r\n", "\n")), "language": language}


async def open_place(window: Window, given: Opening) -> Shown:
    if page := window.pages.page(given.place):
        return await show(window, page)
    found = _PLACE.fullmatch(given.place.strip())
    assert found
    name, line = found[1], int(found[2] or 0)
    as_on_windows = PureWindowsPath(file_name(name, windows=True) or name)
    if is_on_another_host(as_on_windows, window.service.workspace.folders):
        raise KeelError(f"There is no file {name} on this machine.")
    path = path_of(name) if name.startswith("file:") else await _named(window, name)
    if not (path and window.service.workspace.files.exists(path)):
        raise KeelError(f"There is no file {name}.")
    uri = window.documents.uri_of(path.resolve())
    await window.client.show(uri, take_focus=True, line=line - 1 if line else None)
    return Shown(uri)


async def complete(window: Window, given: Typed) -> Any:
    session = await window.current_session()
    composer, _ = await window.service.composer(session.id if session else None, None)
    return await window.completer.complete(given.text, composer)


async def history(window: Window, given: Nothing) -> list[str]:
    return recent_prompts(await window.service.store(), (await window.project()).folder)


COMMANDS: Commands = {
    "keel.chat": (Resending, chat),
    "keel.detail": (Indexed, detail),
    "keel.open": (Opening, open_place),
    "keel.complete": (Typed, complete),
    "keel.history": (Nothing, history),
}


def _detail(moment: Moment) -> tuple[str, str]:
    result = moment.entry if isinstance(moment.entry, ToolResult) else None
    if result and result.diff:
        return result.diff, "diff"
    if moment.call:
        return (
            f"{_arguments(moment.call.arguments)}\n\n{result.text if result else ''}".strip(),
            "text",
        )
    return "\n\n".join(section.text for section in moment.sections), "markdown"


def _arguments(written: str) -> str:
    try:
        given = parse_arguments(written).items()
    except (ValueError, AttributeError):
        return written
    shown = (
        (name, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)) for name, v in given
    )
    return "\n".join(f"{name}: {value}" for name, value in shown)


async def _named(window: Window, name: str) -> Path | None:
    """A model often gives only the end of the path of a file that it has met."""
    if "\0" in name:
        return None
    path = absolute(name, (await window.project()).folder)
    if window.service.workspace.files.exists(path) or not (
        session := await window.current_session()
    ):
        return path
    results = (each for each in reversed(session.log.branch) if isinstance(each, ToolResult))
    met = (Path(each) for result in results for each in result.touched)
    return next((each for each in met if each.as_posix().endswith(f"/{name}")), None)
