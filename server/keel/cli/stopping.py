"""Handles Ctrl-C and other signals, so that none of them prints a traceback."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

EXIT_INTERRUPTED = 130

_STOP_SIGNALS = [sig for sig in signal.Signals if sig.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def exit_on_ctrl_c() -> None:
    """Make Ctrl-C exit immediately, for the times when there is nothing to clean up."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _exit)


@contextmanager
def stopped_by(stop: Callable[[], object]) -> Iterator[None]:
    """Call `stop` at the first signal, and exit without waiting for it at a second Ctrl-C.

    A signal that is ignored, as under `nohup`, stays ignored.
    """

    def handle(number: int, frame: object) -> None:
        exit_on_ctrl_c()
        stop()

    handled = [sig for sig in _STOP_SIGNALS if signal.getsignal(sig) != signal.SIG_IGN]
    previous = {sig: signal.signal(sig, handle) for sig in handled}
    try:
        yield
    finally:
        for sig, handler in previous.items():
            signal.signal(sig, handler)


def _exit(number: int, frame: object) -> None:
    os._exit(EXIT_INTERRUPTED)
