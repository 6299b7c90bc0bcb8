"""`keel context`: what the model is given, and why."""

from pathlib import Path
from typing import Literal

import click
import msgspec

from keel.agent.service import Service
from keel.agent.views.context_document import context_document
from keel.agent.views.report import Report
from keel.cli.opening import named_session, with_service
from keel.cli.screen import inert

Form = Literal["document", "json", "request"]


def show_context(
    resume: bool, session: str | None, file: Path | None, step: int | None, form: Form
) -> None:
    async def inspect(service: Service) -> Report:
        return await service.inspect(await named_session(service, resume, session), file, step=step)

    report = with_service(inspect)
    if form == "request":
        click.echo(bytes(report.body))
    elif form == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        click.echo(inert(context_document(report)), nl=False)
