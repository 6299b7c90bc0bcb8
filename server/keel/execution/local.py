"""The executor that runs commands directly on this machine, with the user's own rights."""

import asyncio
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress

from keel.execution.executor import ProcessResult, ProcessSpec

if sys.platform == "win32":
    from keel.execution.windows_launcher import GRACE_SECONDS, Launcher

    OWN_CONSOLE = subprocess.CREATE_NO_WINDOW
    """The flag that does on Windows what `start_new_session` does elsewhere."""
else:
    from keel.execution.posix_launcher import Launcher
    from keel.execution.supervisor import GRACE_SECONDS

    OWN_CONSOLE = 0

_CANCEL_GRACE_SECONDS = 0.15
"""A cancel leaves less time between TERM and KILL, because the user is waiting."""
_DRAIN_SECONDS = 0.2
"""How long to go on reading from a pipe that something other than the command holds open."""


class LocalExecutor:
    def __init__(self) -> None:
        self._launcher = Launcher()

    async def run(self, spec: ProcessSpec, on_output: Callable[[bytes], None]) -> ProcessResult:
        output = _OutputReader(on_output)
        with ExitStack() as stack:
            # With asyncio's subprocess, a cancel during start-up would end only the leader.
            running = self._launcher.start(spec, stack)
            try:
                loop = asyncio.get_running_loop()
                pipe, _ = await loop.connect_read_pipe(lambda: output, running.output)
                stack.callback(pipe.close)
                await asyncio.wait([running.exited], timeout=spec.timeout)
                code = running.exited.result() if running.exited.done() else None
                if code is not None:
                    await output.drain()
                had_survivors = await running.end(GRACE_SECONDS) > spec.wrapper_processes
                await output.drain()
                return ProcessResult(code, left_jobs=had_survivors and code is not None)
            except asyncio.CancelledError:
                await running.end(_CANCEL_GRACE_SECONDS)
                raise

    def close(self) -> None:
        self._launcher.close()


class _OutputReader(asyncio.Protocol):
    def __init__(self, on_output: Callable[[bytes], None]) -> None:
        self._on_output = on_output
        self._drained = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self._on_output(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    async def drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await self._drained.wait()
