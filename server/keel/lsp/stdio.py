"""Reads and writes the standard streams in threads, so that none can block the event loop.

pygls reads in a thread that keeps the process alive after a signal, and loses a message with a
byte that is not UTF-8, which Neovim sends as it finds it in a buffer. It writes on the loop, which
blocks forever if the editor stops reading.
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

MAX_MESSAGE_BYTES = 128 * 2**20
MAX_UNREAD_BYTES = 64 * 2**20
_MAX_HEADER_BYTES = 2**16
_MAX_LENGTH_DIGITS = 10
_CHUNK_BYTES = 2**20
_FLUSH_SECONDS = 2
_LOG_FLUSH_SECONDS = 0.5
_MAX_QUEUED_LOGS = 1000
_MAX_LOG_LENGTH = 2**15


def listen(
    receive: Callable[[str], None], too_large: Callable[[], None], closed: Callable[[], None]
) -> None:
    """Pass each message's body to `receive`. All three callbacks run on the event loop."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Reading `sys.stdin` would hold a lock that the interpreter needs in order to exit.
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
                loop.call_soon_threadsafe(closed)  # This raises if the loop has ended.

    threading.Thread(target=read, name="stdin", daemon=True).start()


class Writer:
    """Writes to standard output, and calls `on_overflow` if the editor leaves too much unread."""

    def __init__(self, on_overflow: Callable[[], None]) -> None:
        self._on_overflow = on_overflow
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        self._queued = self._written = 0  # Each is changed by one thread only.
        self._has_given_up = False
        self._thread = threading.Thread(target=self._drain, name="stdout", daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> None:
        if self._queued - self._written <= MAX_UNREAD_BYTES:
            self._queued += len(data)
            self._queue.put(data)
        elif not self._has_given_up:
            self._has_given_up = True
            _logger.error("Keel is stopping, since the editor no longer reads its messages.")
            self._on_overflow()

    def close(self) -> None:
        self._queue.put(b"")
        self._thread.join(_FLUSH_SECONDS)

    def _drain(self) -> None:
        with suppress(OSError):  # The editor is gone, and the input is about to end.
            while rest := memoryview(self._queue.get()):
                while rest:
                    count = os.write(sys.stdout.fileno(), rest)
                    rest = rest[count:]
                    self._written += count


class ErrorStream(io.TextIOBase):
    """Replaces standard error, which an editor may never read. Writing to it never blocks."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._queue: SimpleQueue[str | None] = SimpleQueue()
        self._dropped = 0
        self._thread = threading.Thread(target=self._drain, name="stderr", daemon=True)
        self._thread.start()

    def fileno(self) -> int:
        return self._descriptor

    def write(self, text: str) -> int:
        if self._queue.qsize() >= _MAX_QUEUED_LOGS:
            self._dropped += 1
            return len(text)
        if dropped := self._dropped:
            self._dropped = 0
            self._queue.put(f"Keel dropped {dropped} log messages that the editor did not read.\n")
        self._queue.put(truncate_middle(text, _MAX_LOG_LENGTH, " … "))
        return len(text)

    def finish(self) -> None:
        """Give the last messages a moment to be read."""
        self._queue.put(None)
        self._thread.join(_LOG_FLUSH_SECONDS)

    def _drain(self) -> None:
        while (text := self._queue.get()) is not None:
            rest = text.encode(errors="backslashreplace")
            with suppress(OSError):  # The editor has closed it.
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]


def _bodies(stream: BinaryIO) -> Iterator[str | None]:
    """Yield each message's body, or None for one that was skipped as too large."""
    while (length := _next_length(stream)) is not None:
        if length <= MAX_MESSAGE_BYTES:
            yield stream.read(length).decode("utf-8", "surrogateescape")
        else:
            yield None
            while length and (skipped := stream.read(min(length, _CHUNK_BYTES))):
                length -= len(skipped)


def _next_length(stream: BinaryIO) -> int | None:
    """Read one header and return its content length, or None at the end of the input."""
    length, remaining = None, _MAX_HEADER_BYTES
    while line := stream.readline(remaining):
        if not (remaining := remaining - len(line)):
            raise ValueError(f"a header is over {_MAX_HEADER_BYTES:,} bytes long")
        name, _, value = (part.strip() for part in line.partition(b":"))
        if name.lower() == b"content-length":
            if not value.isdigit() or len(value) > _MAX_LENGTH_DIGITS:
                raise ValueError("Content-Length is not a possible number of bytes")
            length = int(value)
        elif length is not None and line.isspace():
            return length
    return None
