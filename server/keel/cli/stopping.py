"""What Ctrl-C and other signals do. None of them gives a traceback."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

INTERRUPTED = 130
"""The exit code."""

_STOPS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def exit_on_ctrl_c() -> None:
    """At once, for the times when there is nothing to put in order."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _exit)


@contextmanager
def stopped_by(stop: Callable[[], object]) -> Iterator[None]:
    """The first signal calls `stop`, and a second Ctrl-C exits without waiting for that.

    A signal that is ignored, as under `nohup`, stays so.
    """

    def handle(number: int, frame: object) -> None:
        exit_on_ctrl_c()
        stop()

    heard = [each for each in _STOPS if signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, handle) for each in heard}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def _exit(number: int, frame: object) -> None:
    os._exit(INTERRUPTED)
