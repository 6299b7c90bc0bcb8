"""Runs a command in a process group of its own, none of which outlives the call."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from keel.workspace.tether import Tether, passes_a_shell, tying_itself

# Seconds between TERM and KILL. After a cancel, someone is waiting.
_GRACE, _GRACE_ON_CANCEL = 1.0, 0.15
_LAST_OUTPUT_SECONDS = 0.2
"""How long to go on reading from a pipe that something other than the command holds open."""
_POLL_SECONDS = 0.01
_CHUNK = 2**16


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
        process = subprocess.Popen(
            tying_itself(command, 0, os.devnull) if pipe else command,
            cwd=folder,
            env=environment,
            stdin=pipe or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Also takes away the terminal, where a program could prompt.
        )
        if not pipe:
            tether.tie(-process.pid)
        return await _follow(process, seconds, take)


async def _follow(
    process: subprocess.Popen[bytes], seconds: float | None, take: Callable[[bytes], None]
) -> Ending:
    assert process.stdout
    loop, pipe = asyncio.get_running_loop(), process.stdout.fileno()
    waiter = ThreadPoolExecutor(1)  # A few servers would use up the loop's own threads.
    exited, drained = loop.run_in_executor(waiter, process.wait), loop.create_future()
    waiter.shutdown(wait=False)

    def read() -> None:
        if data := os.read(pipe, _CHUNK):
            take(data)
        else:
            loop.remove_reader(pipe)
            drained.set_result(None)

    loop.add_reader(pipe, read)
    try:
        await asyncio.wait([exited], timeout=seconds)
        code = exited.result() if exited.done() else None
        if code is not None:
            await asyncio.wait([drained], timeout=_LAST_OUTPUT_SECONDS)
        any_left = await _end_group(process.pid, _GRACE)
        await asyncio.wait([drained], timeout=_LAST_OUTPUT_SECONDS)
        return Ending(code, left_jobs=any_left and code is not None)
    except asyncio.CancelledError:
        await _end_group(process.pid, _GRACE_ON_CANCEL)
        raise
    finally:
        loop.remove_reader(pipe)
        process.stdout.close()


async def _end_group(group: int, grace: float) -> bool:
    """Returns whether there was anything to end."""
    if not signal_group(group, signal.SIGTERM):
        return False
    loop = asyncio.get_running_loop()
    deadline = loop.time() + grace
    try:
        while signal_group(group, 0) and loop.time() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        signal_group(group, signal.SIGKILL)
    return True


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # The latter is macOS on a group of zombies.
        return False
    return True
