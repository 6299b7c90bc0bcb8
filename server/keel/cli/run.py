"""`keel run`: one prompt, headless."""

import asyncio
import signal
from contextlib import suppress
from dataclasses import dataclass

from keel.agent.submission import Submission
from keel.cli.opening import named_session, service_here
from keel.cli.printing import TextPrinter, print_as_json
from keel.cli.terminal import Terminal

_FAILED, _INTERRUPTED = 1, 130


@dataclass(frozen=True, slots=True)
class RunOptions:
    resume: bool
    session: str | None
    yes: bool
    as_json: bool


def run_prompt(submission: Submission, options: RunOptions) -> int:
    """Returns the exit code."""
    try:
        return asyncio.run(_run(submission, options))
    except (KeyboardInterrupt, asyncio.CancelledError):
        return _INTERRUPTED


async def _run(submission: Submission, options: RunOptions) -> int:
    _cancel_on_termination()
    async with service_here(Terminal(options.yes)) as service:
        service.subscribe(print_as_json if options.as_json else TextPrinter())
        session = await named_session(service, options.resume, options.session)
        session = session or await service.new_session()
        await service.prompt(session, submission)
        ended = await service.wait(session)
    return 0 if ended and ended.outcome == "done" else _FAILED


def _cancel_on_termination() -> None:
    """As on Ctrl-C, so that no command is left running."""
    task = asyncio.current_task()
    assert task
    with suppress(NotImplementedError):  # Windows has neither these handlers nor these signals.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, task.cancel)
