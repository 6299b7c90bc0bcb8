"""Builds the prompt of `keel run` from its arguments and from standard input."""

import sys
from contextlib import suppress

import click

from keel.api import KeelError, fence_for

_MAX_MEGABYTES = 8
_UNREAD_HINT = 'Standard input is not read. To send it too, end with a dash: keel run "PROMPT" -'


def prompt_from(words: tuple[str, ...]) -> str:
    """Given `words`, read input only after a dash, since an inherited pipe may never close."""
    if not words and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError('Give a prompt, as in: keel run "fix the failing test"')
    if words in ((), ("-",)):
        return _read()
    if words[-1] != "-":
        if _has_input():
            click.secho(_UNREAD_HINT, fg="yellow", err=True)
        return " ".join(words)
    if not (text := _read().rstrip()):
        raise KeelError("Standard input is empty. Check the command before the pipe.")
    fence = fence_for(text)
    return f"{' '.join(words[:-1])}\n\n{fence}\n{text}\n{fence}"


def _read() -> str:
    max_bytes = _MAX_MEGABYTES * 2**20
    data = sys.stdin.buffer.read(max_bytes + 1) if sys.stdin else b""
    if len(data) > max_bytes:
        raise KeelError(
            f"Standard input is over {_MAX_MEGABYTES} MB. "
            "Save it to a file, and name that in the prompt."
        )
    return data.decode("utf-8-sig", "replace")


def _has_input() -> bool:
    """Return True if a pipe or a file has bytes to read, without consuming them."""
    if sys.platform != "win32" and sys.stdin and not sys.stdin.isatty():
        import fcntl
        import termios

        with suppress(OSError):  # A device such as /dev/null does not support this.
            return any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))
    return False
