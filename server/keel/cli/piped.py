"""The prompt of `keel run`, from its arguments and from standard input."""

import sys
from contextlib import suppress

import click

from keel.api import KeelError, fence_for

_MOST_MEGABYTES = 8
_UNREAD = 'Standard input is not read. To send it too, end with a dash: keel run "PROMPT" -'


def prompt_from(words: tuple[str, ...]) -> str:
    """Beside a prompt, input is read only on request: an inherited pipe may never be closed."""
    if not words and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError('Give a prompt, as in: keel run "fix the failing test"')
    if words in ((), ("-",)):
        return _read()
    if words[-1] != "-":
        if _is_waiting():
            click.secho(_UNREAD, fg="yellow", err=True)
        return " ".join(words)
    if not (text := _read().rstrip()):
        raise KeelError("Standard input is empty. Check the command before the pipe.")
    fence = fence_for(text)
    return f"{' '.join(words[:-1])}\n\n{fence}\n{text}\n{fence}"


def _read() -> str:
    most = _MOST_MEGABYTES * 2**20
    data = sys.stdin.buffer.read(most + 1) if sys.stdin else b""
    if len(data) > most:
        raise KeelError(
            f"Standard input is over {_MOST_MEGABYTES} MB. "
            "Save it to a file, and name that in the prompt."
        )
    return data.decode("utf-8-sig", "replace")


def _is_waiting() -> bool:
    """Whether a pipe or a file has bytes to read. It takes none of them."""
    if sys.platform != "win32" and sys.stdin and not sys.stdin.isatty():
        import fcntl
        import termios

        with suppress(OSError):  # A device such as /dev/null does not say.
            return any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))
    return False
