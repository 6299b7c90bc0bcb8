"""Runs a command in a process group of its own, none of which outlives the call."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keel.workspace.tether import Tether, passes_a_shell, tying_itself

if sys.platform == "win32":
    from asyncio.windows_utils import Popen  # Its pipes are of the kind that the loop can read.

    OWN_CONSOLE = subprocess.CREATE_NO_WINDOW
    """The flag that does on Windows what `start_new_session` does elsewhere."""
else:
    from subprocess import Popen

    OWN_CONSOLE = 0

# Seconds between TERM and KILL. After a cancel, someone is waiting.
_GRACE, _GRACE_ON_CANCEL = 1.0, 0.15
_LAST_OUTPUT_SECONDS = 0.2
"""How long to go on reading from a pipe that something other than the command holds open."""
_POLL_SECONDS = 0.01


@dataclass(frozen=True, slots=True)
class Ending:
    code: int | None
    """None after a timeout; the negative number of a signal that ended the command."""
    left_jobs: bool
    """Others of its group were still running, and have been ended."""


async def run_process(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    seconds: float | None,
    take: Callable[[bytes], None],
) -> Ending:
    """`take` gets standard output and standard error, merged, as they arrive."""
    with Tether() as tether:
        pipe = tether.pipe if passes_a_shell(environment) else None
        # Not asyncio's subprocess: a cancel while that starts would end the leader alone.
        process = Popen(
            tying_itself(command, 0, os.devnull) if pipe else command,
            cwd=folder,
            env=environment,
            stdin=pipe or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Also takes away the terminal, where a program could prompt.
            creationflags=OWN_CONSOLE,
        )
        if not pipe:
            tether.tie(-process.pid)
        return await _follow(process, tether, seconds, _Output(take))


class _Output(asyncio.Protocol):
    def __init__(self, take: Callable[[bytes], None]) -> None:
        self._take = take
        self._drained = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self._take(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    async def read_the_rest(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_OUTPUT_SECONDS):
                await self._drained.wait()


async def _follow(
    process: subprocess.Popen[Any], tether: Tether, seconds: float | None, output: _Output
) -> Ending:
    loop = asyncio.get_running_loop()
    waiter = ThreadPoolExecutor(1)  # A few servers would use up the loop's own threads.
    exited = loop.run_in_executor(waiter, process.wait)
    waiter.shutdown(wait=False)
    with ExitStack() as stack:
        try:
            pipe, _ = await loop.connect_read_pipe(lambda: output, process.stdout)
            stack.callback(pipe.close)
            await asyncio.wait([exited], timeout=seconds)
            code = exited.result() if exited.done() else None
            if code is not None:
                await output.read_the_rest()
            any_left = await _end_group(process.pid, tether, _GRACE)
            await output.read_the_rest()
            return Ending(code, left_jobs=any_left and code is not None)
        except asyncio.CancelledError:
            await _end_group(process.pid, tether, _GRACE_ON_CANCEL)
            raise


async def _end_group(group: int, tether: Tether, grace: float) -> bool:
    """Returns whether there was anything to end."""
    if not tether.signal_group(group, "SIGTERM"):
        return False
    loop = asyncio.get_running_loop()
    deadline = loop.time() + grace
    try:
        while tether.signal_group(group, None) and loop.time() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        tether.signal_group(group, "SIGKILL")
    return True
