"""Starts commands under a supervisor, which is kept for the next command when it is idle."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress

assert sys.platform != "win32"

from keel.execution import supervisor  # noqa: E402
from keel.execution.executor import ProcessSpec  # noqa: E402

_SUPERVISOR = (sys.executable, "-I", "-S", supervisor.__file__)


class _SupervisorProcess:
    """Closing its socket makes it end its command and exit, so it never outlives Keel."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.socket, other_end = socket.socketpair()
        self.close = weakref.finalize(self, self.socket.close)
        with other_end:
            self.process = subprocess.Popen(
                _SUPERVISOR,
                cwd="/",
                env=environment,  # A command can read this, so it must not be Keel's own.
                stdin=other_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Otherwise a signal to Keel's group would kill it.
            )
        self.environment = dict(environment)
        threading.Thread(target=self.process.wait, daemon=True).start()


class RunningCommand:
    def __init__(self, spec: ProcessSpec, parent: _SupervisorProcess, stack: ExitStack) -> None:
        self._parent, self._program = parent, spec.arguments[0]
        self._reports: dict[str, int] = {}
        self._unread = b""
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = loop.create_future()
        self._finished: asyncio.Future[None] = loop.create_future()
        request = list(spec.arguments), str(spec.folder.absolute()), dict(spec.environment)
        read_end, write_end = os.pipe()
        self.output = stack.enter_context(os.fdopen(read_end, "rb", buffering=0))
        try:
            supervisor.send_run(parent.socket, request, write_end)
        finally:
            os.close(write_end)
        loop.add_reader(parent.socket, self._read_reports)
        stack.callback(loop.remove_reader, parent.socket)

    @property
    def left_supervisor_idle(self) -> bool:
        return "idle" in self._reports

    async def end(self, grace: float) -> int:
        """End the command's remaining processes, and return how many there were."""
        if not self._finished.done():
            with suppress(OSError):  # The supervisor has just been killed.
                supervisor.send_end(self._parent.socket, grace)
            await asyncio.wait([self._finished], timeout=grace + 2 * supervisor.KILL_SECONDS)
        return self._reports.get("ended", 0)

    def _read_reports(self) -> None:
        data = b""
        with suppress(ConnectionError):
            data = self._parent.socket.recv(4096)
        *lines, self._unread = (self._unread + data).split(b"\n")
        for event, number in map(bytes.split, lines):
            self._handle_report(event.decode(), int(number))
        if not data:
            # The supervisor is gone, but the command's process group can still be found.
            if leader := self._reports.get("started"):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(leader, signal.SIGKILL)
            self._handle_report("exited", -signal.SIGKILL)
        if not data or self.left_supervisor_idle:
            asyncio.get_running_loop().remove_reader(self._parent.socket)
            self._finished.set_result(None)

    def _handle_report(self, event: str, number: int) -> None:
        self._reports[event] = number
        if event == "failed":
            self.exited.set_exception(OSError(number, os.strerror(number), self._program))
        elif event == "exited" and not self.exited.done():
            self.exited.set_result(number)


class Launcher:
    """Starting a supervisor takes longer than most commands, so one idle one is kept."""

    def __init__(self) -> None:
        self._idle: _SupervisorProcess | None = None

    def start(self, spec: ProcessSpec, stack: ExitStack) -> RunningCommand:
        """Start the command. Closing `stack` ends whatever is left of it."""
        parent = self._take_supervisor(spec.environment)
        running: RunningCommand | None = None

        def release() -> None:
            if running and running.left_supervisor_idle and self._idle is None:
                self._idle = parent
            else:
                parent.close()

        stack.callback(release)
        running = RunningCommand(spec, parent, stack)
        return running

    def close(self) -> None:
        if self._idle:
            self._idle.close()
        self._idle = None

    def _take_supervisor(self, environment: Mapping[str, str]) -> _SupervisorProcess:
        idle = self._idle
        # One with another environment may hold a variable that this command must not see.
        if idle and idle.process.returncode is None and idle.environment == environment:
            self._idle = None
            return idle
        self.close()
        return _SupervisorProcess(environment)
