"""Messages over standard input and output.

pygls reads in a thread that keeps the process alive after a signal, and loses a message with a
byte that is not UTF-8, which Neovim sends as it finds it in a buffer.
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO

from pygls.io_ import StdoutWriter


def listen(receive: Callable[[str], None], closed: Callable[[], None]) -> None:
    """Both are called on the running loop: `receive` with each message's body."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Not `sys.stdin`, whose lock the interpreter needs in order to exit.
        with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            try:
                for body in _bodies(stream):
                    loop.call_soon_threadsafe(receive, body.decode("utf-8", "surrogateescape"))
            finally:
                loop.call_soon_threadsafe(closed)  # A `RuntimeError` if the loop has ended.

    threading.Thread(target=read, name="stdin", daemon=True).start()


class Writer(StdoutWriter):
    def write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # The editor is gone, and the input is about to end.
            super().write(data)


def _bodies(stream: BinaryIO) -> Iterator[bytes]:
    length = 0
    for header in stream:
        name, _, value = header.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
        elif length and not header.strip():
            yield stream.read(length)
            length = 0
