"""Starts commands on Windows, each in a job object that also holds whatever it starts."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from keel.execution.executor import ProcessSpec
from keel.execution.watchdog import Watchdog

assert sys.platform == "win32"

from asyncio.windows_utils import Popen  # noqa: E402 - unlike the usual one, it has async pipes

GRACE_SECONDS = 0.0
"""Windows cannot ask a process to exit, so there is no grace period."""


class RunningCommand:
    def __init__(self, spec: ProcessSpec, stack: ExitStack) -> None:
        self._watchdog = stack.enter_context(Watchdog())
        self._process = Popen(
            spec.arguments,
            cwd=spec.folder,
            env=spec.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
        self._watchdog.watch(self._process.pid)
        self.output = self._process.stdout
        waiter = ThreadPoolExecutor(1)  # Long-running jobs would use up the loop's default pool.
        self.exited = asyncio.get_running_loop().run_in_executor(waiter, self._process.wait)
        waiter.shutdown(wait=False)

    async def end(self, grace: float) -> int:
        return self._watchdog.signal_group(self._process.pid, "SIGKILL")


class Launcher:
    def start(self, spec: ProcessSpec, stack: ExitStack) -> RunningCommand:
        return RunningCommand(spec, stack)

    def close(self) -> None:
        """Nothing is kept between commands."""
