"""`keel pin`: keeps a message through prunes and compactions."""

import asyncio

import click

from keel.cli.opening import named_or_last, service_here
from keel.cli.terminal import Terminal


def pin_message(session: str | None, position: int | None, pinned: bool) -> None:
    async def pin() -> None:
        async with service_here(Terminal()) as service:
            await service.pin(await named_or_last(service, session), position, pinned)

    asyncio.run(pin())
    which = "the last prompt" if position is None else f"the message at position {position}"
    click.echo(f"{'Pinned' if pinned else 'Unpinned'} {which}.", err=True)
