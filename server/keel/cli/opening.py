"""A Service for the current folder, and the session that the options name."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import click

from keel.agent.service import Service
from keel.agent.sessions.recovery import cut_short
from keel.cli.printing import TextPrinter
from keel.cli.terminal import Terminal
from keel.conversation.errors import KeelError
from keel.conversation.events import Event, Notice


@asynccontextmanager
async def service_here(
    terminal: Terminal, show: Callable[[Event], None] | None = None
) -> AsyncIterator[Service]:
    service = Service(terminal, [Path.cwd()])
    service.subscribe(show or _show_notice)
    try:
        yield service
    finally:
        await service.close()


async def named_session(service: Service, resume: bool, session: str | None) -> str | None:
    return await named_or_last(service, None) if resume else session


async def named_or_last(service: Service, session: str | None) -> str:
    if session:
        return session
    for info in await service.sessions(limit=1):
        return info.id
    raise KeelError("This folder has no session yet. A plain `keel run` starts one.")


async def hint_at_cut_short_turn(service: Service) -> None:
    with suppress(KeelError):  # What is wrong with the last session need not stop another.
        if id := await cut_short(service, None):
            go_on = f'keel run --session {id} "Go on"'
            click.echo(f"The last turn here was cut short. To continue it: {go_on}", err=True)


def _show_notice(event: Event) -> None:
    if isinstance(event, Notice):
        TextPrinter()(event)
