"""The executor that runs commands directly on this machine, with the user's own rights."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

from keel.execution.executor import ProcessResult, ProcessSpec

if sys.platform == "win32":
    OWN_CONSOLE = subprocess.CREATE_NO_WINDOW
    """The flag that does on Windows what `start_new_session` does elsewhere."""
    _GRACE_SECONDS = 0.0  # Windows cannot ask a process to exit, so there is no grace period.
else:
    from keel.execution import supervisor

    OWN_CONSOLE = 0
    _GRACE_SECONDS = supervisor.GRACE_SECONDS
    _SUPERVISOR = (sys.executable, "-I", "-S", supervisor.__file__)

_CANCEL_GRACE_SECONDS = 0.15
"""A cancel leaves less time between TERM and KILL, because the user is waiting."""
_DRAIN_SECONDS = 0.2
"""How long to go on reading from a pipe that something other than the command holds open."""


class LocalExecutor:
    async def run(self, spec: ProcessSpec, on_output: Callable[[bytes], None]) -> ProcessResult:
        output = _OutputReader(on_output)
        with ExitStack() as stack:
            # With asyncio's subprocess, a cancel during start-up would end only the leader.
            running = _RunningCommand(spec, stack)
            try:
                loop = asyncio.get_running_loop()
                pipe, _ = await loop.connect_read_pipe(lambda: output, running.process.stdout)
                stack.callback(pipe.close)
                await asyncio.wait([running.exited], timeout=spec.timeout)
                code = running.exited.result() if running.exited.done() else None
                if code is not None:
                    await output.drain()
                had_survivors = await running.end(_GRACE_SECONDS)
                await output.drain()
                return ProcessResult(code, left_jobs=had_survivors and code is not None)
            except asyncio.CancelledError:
                await running.end(_CANCEL_GRACE_SECONDS)
                raise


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


def _wait_in_thread(process: subprocess.Popen[Any]) -> asyncio.Future[int]:
    waiter = ThreadPoolExecutor(1)  # Long-running jobs would use up the loop's default pool.
    exited = asyncio.get_running_loop().run_in_executor(waiter, process.wait)
    waiter.shutdown(wait=False)
    return exited


if sys.platform == "win32":
    from asyncio.windows_utils import Popen  # Unlike the usual one, it has async pipes.

    from keel.execution.watchdog import Watchdog

    class _RunningCommand:
        """A command in a job object, which also contains every process that it starts."""

        def __init__(self, spec: ProcessSpec, stack: ExitStack) -> None:
            self._watchdog = stack.enter_context(Watchdog())
            self.process = Popen(
                spec.arguments,
                cwd=spec.folder,
                env=spec.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                creationflags=OWN_CONSOLE,
            )
            self._watchdog.watch(self.process.pid)
            self.exited = _wait_in_thread(self.process)

        async def end(self, grace: float) -> bool:
            return self._watchdog.signal_group(self.process.pid, "SIGKILL")

else:

    class _RunningCommand:
        """A command under its supervisor, which also ends it if the socket between them closes."""

        def __init__(self, spec: ProcessSpec, stack: ExitStack) -> None:
            self._socket, supervisor_socket = socket.socketpair()
            stack.enter_context(self._socket).setblocking(False)
            with supervisor_socket:
                self.process = subprocess.Popen(
                    _SUPERVISOR,
                    cwd=spec.folder,
                    env=spec.environment,
                    stdin=supervisor_socket.fileno(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,  # Otherwise a signal to Keel's group would kill it.
                )
            self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()
            self._reports: dict[str, int] = {}
            self._reader = asyncio.create_task(self._read_reports(spec))
            stack.callback(self._reader.cancel)
            self._supervisor_exited = _wait_in_thread(self.process)

        async def end(self, grace: float) -> bool:
            """End the command's remaining processes, and return True if there were any."""
            with suppress(OSError):  # The supervisor exits by itself when no process is left.
                self._socket.send(b"%f\n" % grace)
            await asyncio.wait([self._reader], timeout=grace + 2 * supervisor.KILL_SECONDS)
            return bool(self._reports.get("ended"))

        async def _read_reports(self, spec: ProcessSpec) -> None:
            request = supervisor.encode_request(list(spec.arguments), dict(spec.environment))
            loop, unread = asyncio.get_running_loop(), b""
            with suppress(ConnectionError):
                await loop.sock_sendall(self._socket, request)
                while data := await loop.sock_recv(self._socket, 4096):
                    *lines, unread = (unread + data).split(b"\n")
                    for event, number in map(bytes.split, lines):
                        self._handle_report(event.decode(), int(number), spec.arguments[0])
            if code := await asyncio.shield(self._supervisor_exited):
                # The supervisor was killed. The command's process group can still be found.
                if leader := self._reports.get("started"):
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(leader, signal.SIGKILL)
                self._handle_report("exited", code, spec.arguments[0])

        def _handle_report(self, event: str, number: int, program: str) -> None:
            self._reports[event] = number
            if event == "failed":
                self.exited.set_exception(OSError(number, os.strerror(number), program))
            elif event == "exited" and not self.exited.done():
                self.exited.set_result(number)
