"""`keel run`: one prompt, headless."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from keel.agent.submission import Submission
from keel.cli.opening import named_session, service_here
from keel.cli.printing import TextPrinter, print_as_json
from keel.cli.terminal import Terminal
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
    try:
        return asyncio.run(_run(submission, options))
    except (KeyboardInterrupt, asyncio.CancelledError):
        return _INTERRUPTED


async def _run(submission: Submission, options: RunOptions) -> int:
    task = asyncio.current_task()
    assert task
    _cancel_on_termination(task)
    async with service_here(Terminal(options.yes, options.trust)) as service:
        service.subscribe(_until_closed(print_as_json if options.as_json else TextPrinter(), task))
        session = await named_session(service, options.resume, options.session)
        session = session or await service.new_session()
        await service.prompt(session, submission)
        ended = await service.wait(session)
    return 0 if ended and ended.outcome == "done" else _FAILED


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
