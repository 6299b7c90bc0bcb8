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
    _GRACE = 0.0  # Windows cannot ask a process to end.
else:
    from keel.execution import supervisor

    OWN_CONSOLE = 0
    _GRACE = supervisor.GRACE_SECONDS
    _SUPERVISOR = (sys.executable, "-I", "-S", supervisor.__file__)

_GRACE_ON_CANCEL = 0.15
"""Seconds between TERM and KILL while someone is waiting."""
_LAST_OUTPUT_SECONDS = 0.2
"""How long to go on reading from a pipe that something other than the command holds open."""


class LocalExecutor:
    async def run(self, spec: ProcessSpec, on_output: Callable[[bytes], None]) -> ProcessResult:
        output = _Output(on_output)
        with ExitStack() as stack:
            # With asyncio's subprocess, a cancel during start-up would end only the leader.
            running = _Running(spec, stack)
            try:
                loop = asyncio.get_running_loop()
                pipe, _ = await loop.connect_read_pipe(lambda: output, running.process.stdout)
                stack.callback(pipe.close)
                await asyncio.wait([running.exited], timeout=spec.timeout)
                code = running.exited.result() if running.exited.done() else None
                if code is not None:
                    await output.read_the_rest()
                any_left = await running.end(_GRACE)
                await output.read_the_rest()
                return ProcessResult(code, left_jobs=any_left and code is not None)
            except asyncio.CancelledError:
                await running.end(_GRACE_ON_CANCEL)
                raise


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


def _exit_of(process: subprocess.Popen[Any]) -> asyncio.Future[int]:
    waiter = ThreadPoolExecutor(1)  # A few servers would use up the loop's own threads.
    exited = asyncio.get_running_loop().run_in_executor(waiter, process.wait)
    waiter.shutdown(wait=False)
    return exited


if sys.platform == "win32":
    from asyncio.windows_utils import Popen  # Its pipes are of the kind that the loop can read.

    from keel.execution.watchdog import Watchdog

    class _Running:
        """A command in a job object, which holds all that it starts."""

        def __init__(self, spec: ProcessSpec, stack: ExitStack) -> None:
            self._tether = stack.enter_context(Watchdog())
            self.process = Popen(
                spec.arguments,
                cwd=spec.folder,
                env=spec.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                creationflags=OWN_CONSOLE,
            )
            self._tether.watch(self.process.pid)
            self.exited = _exit_of(self.process)

        async def end(self, grace: float) -> bool:
            return self._tether.signal_group(self.process.pid, "SIGKILL")

else:

    class _Running:
        """A command under its supervisor, which also ends it if the socket between them closes."""

        def __init__(self, spec: ProcessSpec, stack: ExitStack) -> None:
            self._socket, theirs = socket.socketpair()
            stack.enter_context(self._socket).setblocking(False)
            with theirs:
                self.process = subprocess.Popen(
                    _SUPERVISOR,
                    cwd=spec.folder,
                    env=spec.environment,
                    stdin=theirs.fileno(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,  # Or a signal to Keel's group would take it along.
                )
            self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()
            self._reports: dict[str, int] = {}
            self._following = asyncio.create_task(
                self._follow(list(spec.arguments), dict(spec.environment))
            )
            stack.callback(self._following.cancel)
            self._gone = _exit_of(self.process)

        async def end(self, grace: float) -> bool:
            """Ends what is left of the command, and returns whether there was anything."""
            with suppress(OSError):  # The supervisor leaves by itself when nothing is left.
                self._socket.send(b"%f\n" % grace)
            await asyncio.wait([self._following], timeout=grace + 2 * supervisor.KILL_SECONDS)
            return bool(self._reports.get("ended"))

        async def _follow(self, words: list[str], variables: dict[str, str]) -> None:
            loop, unread = asyncio.get_running_loop(), b""
            with suppress(ConnectionError):
                await loop.sock_sendall(self._socket, supervisor.encode_request(words, variables))
                while data := await loop.sock_recv(self._socket, 4096):
                    *lines, unread = (unread + data).split(b"\n")
                    for event, number in map(bytes.split, lines):
                        self._take(event.decode(), int(number), words[0])
            if code := await asyncio.shield(self._gone):
                # The supervisor was killed. The command's process group can still be found.
                if leader := self._reports.get("started"):
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(leader, signal.SIGKILL)
                self._take("exited", code, words[0])

        def _take(self, event: str, number: int, program: str) -> None:
            self._reports[event] = number
            if event == "failed":
                self.exited.set_exception(OSError(number, os.strerror(number), program))
            elif event == "exited" and not self.exited.done():
                self.exited.set_result(number)
