"""`keel context`: what the model is given, and why."""

import asyncio
from pathlib import Path
from typing import Literal

import click
import msgspec

from keel.agent.views.context_document import context_document
from keel.cli.opening import named_session, service_here
from keel.cli.terminal import Terminal, inert

Form = Literal["document", "json", "request"]


def show_context(
    resume: bool, session: str | None, file: Path | None, step: int | None, form: Form
) -> None:
    async def show() -> None:
        async with service_here(Terminal()) as service:
            chosen = await named_session(service, resume, session)
            report = await service.inspect(chosen, file, step=step)
        if form == "request":
            click.echo(bytes(report.body))
        elif form == "json":
            click.echo(msgspec.json.format(msgspec.json.encode(report)))
        else:
            click.echo(inert(context_document(report)), nl=False)

    asyncio.run(show())
