"""Reads what is typed at a terminal, and separates what was typed ahead of a question."""

import asyncio
import os
import sys

_CHUNK_BYTES = 4096

if sys.platform == "win32":
    import msvcrt
    import time

    _POLL_SECONDS = 0.02

    async def read_line() -> str:
        """Return a line with its line end, or without one at the end of the input."""
        line = ""
        while (key := await _next_key()) != "\x1a":
            if key == "\r":
                msvcrt.putwch("\n")
                return line + "\n"
            if key != "\b":
                msvcrt.putwch(key)
                line += key
            elif line:
                for character in "\b \b":
                    msvcrt.putwch(character)
                line = line[:-1]
        return line

    async def read_until_quiet(seconds: float) -> str:
        """Return everything typed so far, once no key has been pressed for `seconds`."""
        typed, last = "", time.monotonic()
        while msvcrt.kbhit() or time.monotonic() - last < seconds:
            if msvcrt.kbhit():
                typed, last = typed + msvcrt.getwch(), time.monotonic()
            else:
                await asyncio.sleep(_POLL_SECONDS)
        return typed.replace("\r", "\n")

    async def _next_key() -> str:
        while not msvcrt.kbhit():
            await asyncio.sleep(_POLL_SECONDS)
        return msvcrt.getwch()

else:
    import termios
    from contextlib import suppress

    _LOCAL_MODES, _CONTROL_CHARACTERS = 3, 6

    async def read_line() -> str:
        """Return a line with its line end, or without one at the end of the input."""
        line = b""
        while not line.endswith(b"\n") and (byte := await _read(1)):
            line += byte
        return line.decode(errors="replace")

    async def read_until_quiet(seconds: float) -> str:
        """Return everything typed so far, once no key has been pressed for `seconds`.

        That includes an unfinished line, which a terminal otherwise holds back until Enter.
        """
        try:
            original, unbuffered = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
        except termios.error:  # The terminal has been closed.
            return ""
        unbuffered[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO)
        unbuffered[_CONTROL_CHARACTERS][termios.VMIN] = 1
        unbuffered[_CONTROL_CHARACTERS][termios.VTIME] = 0
        typed = b""
        try:
            termios.tcsetattr(sys.stdin, termios.TCSANOW, unbuffered)
            while keys := await _read(_CHUNK_BYTES, seconds):
                typed += keys
        finally:
            with suppress(termios.error):
                termios.tcflush(sys.stdin, termios.TCIFLUSH)
                termios.tcsetattr(sys.stdin, termios.TCSANOW, original)
        return typed.decode(errors="replace")

    async def _read(max_bytes: int, seconds: float | None = None) -> bytes:
        """Read on the event loop, since a thread would keep reading after a cancellation."""
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(sys.stdin, ready.set)
        try:
            async with asyncio.timeout(seconds):
                await ready.wait()
            return os.read(sys.stdin.fileno(), max_bytes)
        except OSError:  # The time is up, or the terminal has been closed.
            return b""
        finally:
            loop.remove_reader(sys.stdin)
