"""What the commands share: opening Keel on the current folder, choosing a session, and output.

Every start loads all the command modules, so they use `api.Name` only once a command runs.
"""

import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import click

from keel import api
from keel.cli.stopping import EXIT_INTERRUPTED, stopped_by

Result = TypeVar("Result")

session_option = click.option(
    "--session", metavar="ID", help="This session, not the folder's last."
)


def echo(text: str, err: bool = False, nl: bool = True) -> None:
    """Print text that may come from a model or a file, with control characters spelled out."""
    click.echo(api.escape_for_terminal(text), err=err, nl=nl)


def echo_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(api.dump_json(value)))


def with_keel(
    work: Callable[["api.Keel"], Awaitable[Result]],
    ask: "api.Prompter | None" = None,
    listener: "Callable[[api.Event], None] | None" = None,
    full_access: bool = False,
) -> Result:
    """Run `work` on the current folder. A signal stops it and its commands, and then exits."""
    import asyncio

    from keel.cli.terminal import Terminal

    async def run() -> Result:
        loop = asyncio.get_running_loop()
        keel = api.Keel(Path.cwd(), ask=ask or Terminal().ask, full_access=full_access)
        working = asyncio.ensure_future(work(keel))
        keel.events.subscribe(_until_pipe_closes(listener or _show_notice, working.cancel))
        with stopped_by(lambda: loop.call_soon_threadsafe(working.cancel)):
            async with keel:
                return await working

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        sys.exit(EXIT_INTERRUPTED)


def with_session(id: str | None, work: Callable[["api.Session"], Awaitable[Result]]) -> Result:
    async def run(keel: "api.Keel") -> Result:
        return await work(await named_or_last(keel, id))

    return with_keel(run)


async def named_or_last(
    keel: "api.Keel", id: str | None, kind: "api.SessionKind | None" = None
) -> "api.Session":
    """Return the session with that id, or else the folder's last one of that kind."""
    if id:
        return await keel.sessions.get(id)
    if recent := await keel.sessions.recent(limit=1, kind=kind):
        return await keel.sessions.get(recent[0].id)
    raise api.KeelError("This folder has no session yet. A plain `keel run` starts one.")


async def interrupted_turn_hint(keel: "api.Keel") -> str | None:
    with suppress(api.KeelError):  # A problem with the last session need not stop another.
        if session := await keel.turns.interrupted():
            command = f'keel run --session {session.id} "Go on"'
            return f"The last turn here was cut short. To continue it: {command}"
    return None


def warn(message: str) -> None:
    from keel.cli.screen import Screen

    Screen().aside(message, "yellow")


def _show_notice(event: "api.Event") -> None:
    if isinstance(event, api.Notice):
        warn(event.message)


def _until_pipe_closes(
    listener: Callable[["api.Event"], None], stop: Callable[[], object]
) -> Callable[["api.Event"], None]:
    """Stop quietly when the reader of a pipe has left, as `head` does."""

    def guarded(event: "api.Event") -> None:
        try:
            listener(event)
        except BrokenPipeError:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            stop()

    return guarded
