"""A Service for the current folder, and the session that the options name."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from keel.agent.service import Service
from keel.agent.sessions.recovery import cut_short
from keel.cli.screen import Screen
from keel.cli.stopping import INTERRUPTED, stopped_by
from keel.cli.terminal import Terminal
from keel.conversation.errors import KeelError
from keel.conversation.events import Event, Notice

_T = TypeVar("_T")


def with_service(
    work: Callable[[Service], Awaitable[_T]],
    terminal: Terminal | None = None,
    show: Callable[[Event], None] | None = None,
) -> _T:
    """A signal stops the work and the commands that it runs, and then exits."""

    async def run() -> _T:
        service, loop = (
            Service([Path.cwd()], (terminal or Terminal()).ask),
            asyncio.get_running_loop(),
        )
        working = asyncio.ensure_future(work(service))
        service.subscribe(_until_closed(show or _show_notice, working.cancel))
        with stopped_by(lambda: loop.call_soon_threadsafe(working.cancel)):
            try:
                return await working
            finally:
                await service.close()

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        sys.exit(INTERRUPTED)


def with_session(named: str | None, work: Callable[[Service, str], Awaitable[_T]]) -> _T:
    async def run(service: Service) -> _T:
        return await work(service, await named_or_last(service, named))

    return with_service(run)


async def named_session(service: Service, resume: bool, session: str | None) -> str | None:
    return await named_or_last(service, None) if resume else session


async def named_or_last(service: Service, session: str | None) -> str:
    if session:
        return session
    for info in await service.sessions(limit=1):
        return info.id
    raise KeelError("This folder has no session yet. A plain `keel run` starts one.")


async def hint_at_cut_short_turn(service: Service, screen: Screen) -> None:
    with suppress(KeelError):  # What is wrong with the last session need not stop another.
        if id := await cut_short(service, None):
            go_on = f'keel run --session {id} "Go on"'
            screen.aside(f"The last turn here was cut short. To continue it: {go_on}", "yellow")


def _show_notice(event: Event) -> None:
    if isinstance(event, Notice):
        Screen().aside(event.message, "yellow")


def _until_closed(
    show: Callable[[Event], None], stop: Callable[[], object]
) -> Callable[[Event], None]:
    """Stops quietly when the reader of a pipe has left, as `head` does."""

    def listener(event: Event) -> None:
        try:
            show(event)
        except BrokenPipeError:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            stop()

    return listener
