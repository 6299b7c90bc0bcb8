"""`keel changes`, `prompts`, `undo`, `redo` and `approvals`."""

import asyncio
from collections.abc import Awaitable, Callable
from textwrap import shorten
from typing import TypeVar

import click

from keel.agent.changes.review import Reversal
from keel.agent.service import Service
from keel.agent.views.changes_document import changes_document
from keel.agent.views.timeline import turn_prompts
from keel.cli.opening import named_or_last, service_here
from keel.cli.terminal import Terminal, inert

_T = TypeVar("_T")
_CONFLICT = 1
_PROMPT_LENGTH = 70


def show_changes(session: str | None) -> None:
    for line in _in_session(session, changes_document):
        click.echo(inert(line.text))


def show_prompts(session: str | None) -> None:
    for prompt in turn_prompts(_in_session(session, Service.session).log.branch):
        text = shorten(prompt.text, _PROMPT_LENGTH, placeholder="…")
        click.echo(f"{prompt.position:>5}  {inert(text)}")


def undo_turns(session: str | None, to: int | None, files: bool, conversation: bool) -> int:
    """Returns the exit code."""
    return _reported(
        _in_session(session, lambda service, id: service.undo(id, to, files, conversation))
    )


def redo_turns(session: str | None) -> int:
    """Returns the exit code."""
    return _reported(_in_session(session, Service.redo))


def show_approvals(session: str | None) -> None:
    approvals = _in_session(session, Service.approvals)
    for each in approvals:
        click.echo(inert(f"{each.id:>5}  {each.scope:7}  {each.permission}  {each.pattern}"))
    if not approvals:
        click.echo("Neither this session nor its project has an approval.", err=True)


def remove_approval(session: str | None, approval: int) -> None:
    _in_session(session, lambda service, id: service.remove_approval(id, approval))
    click.echo(f"Removed approval {approval}.", err=True)


def _in_session(named: str | None, work: Callable[[Service, str], Awaitable[_T]]) -> _T:
    async def run() -> _T:
        async with service_here(Terminal()) as service:
            return await work(service, await named_or_last(service, named))

    return asyncio.run(run())


def _reported(reversal: Reversal) -> int:
    click.echo(inert(str(reversal)))
    if reversal.prompt is not None:
        click.echo(f"Took back the prompt: {inert(reversal.prompt)}")
    return _CONFLICT if reversal.conflicts else 0
