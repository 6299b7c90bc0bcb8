"""`keel run` and `keel compact`: one turn, headless."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import click

from keel.agent.prompting.submission import Submission
from keel.agent.service import Service
from keel.agent.sessions.recovery import prompt_or_fork
from keel.cli.opening import hint_at_cut_short_turn, named_or_last, named_session, service_here
from keel.cli.printing import TextPrinter, print_as_json
from keel.cli.terminal import Terminal, inert
from keel.conversation.events import Event

_FAILED, _INTERRUPTED = 1, 130


@dataclass(frozen=True, slots=True)
class RunOptions:
    resume: bool
    session: str | None
    yes: bool
    trust: bool
    as_json: bool


def run_prompt(submission: Submission, options: RunOptions) -> int:
    """Returns the exit code."""

    async def work(service: Service) -> bool:
        session = await named_session(service, options.resume, options.session)
        if session is None:
            await hint_at_cut_short_turn(service)
            session = await service.new_session()
        session = await prompt_or_fork(service, session, submission)
        ended = await service.wait(session)
        return ended is not None and ended.outcome == "done"

    show = print_as_json if options.as_json else TextPrinter()
    return _exit_code(work, Terminal(options.yes, options.trust), show)


def run_compaction(named: str | None, focus: str) -> int:
    """Prints the summary, and returns the exit code."""

    async def work(service: Service) -> bool:
        session = await service.session(await named_or_last(service, named))
        await service.compact(session.id, focus)
        before = session.view.compaction
        await service.wait(session.id)
        if (made := session.view.compaction) is None or made is before:
            return False
        click.echo(inert(made.summary))
        return True

    return _exit_code(work, Terminal(), TextPrinter())


def _exit_code(
    work: Callable[[Service], Awaitable[bool]], terminal: Terminal, show: Callable[[Event], None]
) -> int:
    async def run() -> int:
        task = asyncio.current_task()
        assert task
        _cancel_on_termination(task)
        async with service_here(terminal, _until_closed(show, task)) as service:
            return 0 if await work(service) else _FAILED

    try:
        return asyncio.run(run())
    except (KeyboardInterrupt, asyncio.CancelledError):
        return _INTERRUPTED


def _until_closed(
    show: Callable[[Event], None], task: asyncio.Task[int]
) -> Callable[[Event], None]:
    """Stops quietly when the reader of a pipe has left, as `head` does."""

    def listener(event: Event) -> None:
        try:
            show(event)
        except BrokenPipeError:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            task.cancel()

    return listener


def _cancel_on_termination(task: asyncio.Task[int]) -> None:
    """As on Ctrl-C, so that no command is left running."""
    with suppress(NotImplementedError):  # Windows has neither these handlers nor these signals.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, task.cancel)
