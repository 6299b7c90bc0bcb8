"""What a command is made of, and the arguments and answers that many share."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from keel.lsp.pages.page import Page, TranscriptPage
from keel.lsp.window import Window

Commands = dict[str, tuple[type[Struct], Callable[[Window, Any], Awaitable[Any]]]]
"""By name, the type of its one argument and what runs it."""


class Nothing(Struct, forbid_unknown_fields=True):
    pass


class Named(Struct, kw_only=True, forbid_unknown_fields=True):
    session: str | None = None


class Near(Struct, kw_only=True, forbid_unknown_fields=True):
    uri: str | None = None
    """The file that the user is in, which tells the project that is meant."""


class Subject(Named, kw_only=True):
    uri: str | None = None
    """As in `Near`."""


class Shown(Struct):
    uri: str


class Opened(Struct, omit_defaults=True):
    session: str
    transcript: str
    outcome: str | None = None
    """With `message`, only for a command that waited for the turn's end."""
    message: str | None = None


async def show(window: Window, page: Page) -> Shown:
    """For a page that the user asked for."""
    uri = await window.pages.publish(page)
    await window.client.show(uri, take_focus=True)
    return Shown(uri)


async def opened(
    window: Window, session: str, outcome: str | None = None, message: str | None = None
) -> Opened:
    return Opened(session, await window.pages.publish(TranscriptPage(session)), outcome, message)
