"""Messages over standard input and output, each in a thread so that neither can hold up the loop.

pygls reads in a thread that keeps the process alive after a signal, and loses a message with a
byte that is not UTF-8, which Neovim sends as it finds it in a buffer. It writes on the loop, which
stops for good if the editor stops reading.
"""

import asyncio
import io
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import BinaryIO

from keel.api import truncate_middle

_logger = logging.getLogger(__name__)

LARGEST_MESSAGE = 128 * 2**20
MOST_UNREAD = 64 * 2**20
_LONGEST_HEADER = 2**16
_MOST_DIGITS = 10
_CHUNK = 2**20
_LAST_WRITE_SECONDS, _LAST_LOG_SECONDS = 2, 0.5
_MOST_LOG_WRITES, _LONGEST_LOG_WRITE = 1000, 2**15


def listen(
    receive: Callable[[str], None], too_large: Callable[[], None], closed: Callable[[], None]
) -> None:
    """All are called on the running loop: `receive` with each message's body."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Not `sys.stdin`, whose lock the interpreter needs in order to exit.
        with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            try:
                for body in _bodies(stream):
                    if body is None:
                        loop.call_soon_threadsafe(too_large)
                    else:
                        loop.call_soon_threadsafe(receive, body)
            except (ValueError, OSError) as error:  # Where the next message starts is not known.
                _logger.error("Keel is stopping, since it cannot read its input: %s", error)
            finally:
                loop.call_soon_threadsafe(closed)  # A `RuntimeError` if the loop has ended.

    threading.Thread(target=read, name="stdin", daemon=True).start()


class Writer:
    """Calls `unread` instead of writing, once the editor has left too much unread."""

    def __init__(self, unread: Callable[[], None]) -> None:
        self._unread = unread
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        self._queued = self._written = 0  # Each is changed by one thread only.
        self._has_given_up = False
        self._thread = threading.Thread(target=self._drain, name="stdout", daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> None:
        if self._queued - self._written <= MOST_UNREAD:
            self._queued += len(data)
            self._queue.put(data)
        elif not self._has_given_up:
            self._has_given_up = True
            _logger.error("Keel is stopping, since the editor no longer reads its messages.")
            self._unread()

    def close(self) -> None:
        self._queue.put(b"")
        self._thread.join(_LAST_WRITE_SECONDS)

    def _drain(self) -> None:
        with suppress(OSError):  # The editor is gone, and the input is about to end.
            while rest := memoryview(self._queue.get()):
                while rest:
                    count = os.write(sys.stdout.fileno(), rest)
                    rest = rest[count:]
                    self._written += count


class ErrorStream(io.TextIOBase):
    """Stands in for standard error, which an editor may never read. No write to it waits."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._queue: SimpleQueue[str | None] = SimpleQueue()
        self._dropped = 0
        self._thread = threading.Thread(target=self._drain, name="stderr", daemon=True)
        self._thread.start()

    def fileno(self) -> int:
        return self._descriptor

    def write(self, text: str) -> int:
        if self._queue.qsize() >= _MOST_LOG_WRITES:
            self._dropped += 1
            return len(text)
        if dropped := self._dropped:
            self._dropped = 0
            self._queue.put(f"Keel dropped {dropped} log messages that the editor did not read.\n")
        self._queue.put(truncate_middle(text, _LONGEST_LOG_WRITE, " … "))
        return len(text)

    def finish(self) -> None:
        """Gives the last messages a moment to be read."""
        self._queue.put(None)
        self._thread.join(_LAST_LOG_SECONDS)

    def _drain(self) -> None:
        while (text := self._queue.get()) is not None:
            rest = text.encode(errors="backslashreplace")
            with suppress(OSError):  # The editor has closed it.
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]


def _bodies(stream: BinaryIO) -> Iterator[str | None]:
    """None stands for one that was too large, and has been passed over."""
    while (length := _next_length(stream)) is not None:
        if length <= LARGEST_MESSAGE:
            yield stream.read(length).decode("utf-8", "surrogateescape")
        else:
            yield None
            while length and (passed := stream.read(min(length, _CHUNK))):
                length -= len(passed)


def _next_length(stream: BinaryIO) -> int | None:
    """Reads one header. None at the end of the input."""
    length, room = None, _LONGEST_HEADER
    while line := stream.readline(room):
        if not (room := room - len(line)):
            raise ValueError(f"a header is over {_LONGEST_HEADER:,} bytes long")
        name, _, value = (part.strip() for part in line.partition(b":"))
        if name.lower() == b"content-length":
            if not value.isdigit() or len(value) > _MOST_DIGITS:
                raise ValueError("Content-Length is not a possible number of bytes")
            length = int(value)
        elif length is not None and line.isspace():
            return length
    return None
