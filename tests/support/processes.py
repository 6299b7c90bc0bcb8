"""Starts real processes cheaply, by forking one that has done the imports.

Importing Keel and an SDK takes far longer than most tests do. A test of what happens at start-up,
or of a variable that the interpreter reads, needs `FreshProcess` instead. So does one that calls
`os.waitpid`, since a forked process is not the test's own child.
"""

import asyncio
import atexit
import json
import os
import select
import signal
import socket
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

# The libraries of macOS do not survive a fork, and another install has to import its own code.
CAN_FORK = sys.platform == "linux" and not os.environ.get("KEEL_TEST_BIN")


class _ForkedProcess(subprocess.Popen):
    """Runs `python -c CODE`, or a Python script such as `keel`. Only the way it starts differs."""

    def _execute_child(self, command, *options):
        _, _, _, _, cwd, env, _, _, _, *pipes = options[:15]
        stdin, _, _, stdout, _, stderr = pipes
        streams = [own if fd == -1 else fd for own, fd in enumerate((stdin, stdout, stderr))]
        arguments = [*map(str, command[1:] if command[0] == sys.executable else command)]
        request = arguments, str(Path(cwd or "").absolute()), dict(env or os.environ)
        channel, other_end = socket.socketpair()
        with channel:
            with other_end:
                socket.send_fds(_fork_server(), [b"."], [other_end.fileno(), *streams])
            channel.sendall(json.dumps(request).encode() + b"\n")
            self.reports = channel.makefile("rb", buffering=0)
        self._close_pipe_fds(*pipes)
        self.pid = int(self.reports.readline())

    def poll(self):
        return self._wait_for_report(0)

    def wait(self, timeout=None):
        if self._wait_for_report(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _wait_for_report(self, timeout):
        if self.returncode is None and select.select([self.reports], [], [], timeout)[0]:
            with self.reports:
                self.returncode = int(self.reports.readline())
        return self.returncode


class FreshProcess(subprocess.Popen):
    """Starts a new interpreter, which hears Ctrl-C even if the tests are a background job."""

    def __init__(self, command, **options):
        hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        super().__init__(command, preexec_fn=hear_ctrl_c, **options)


Process = _ForkedProcess if CAN_FORK else FreshProcess


class AsyncProcess:
    """A forked process with the interface of `asyncio.subprocess.Process`. Needs `CAN_FORK`."""

    @classmethod
    async def start(cls, *command):
        self, loop = cls(), asyncio.get_running_loop()
        process = _ForkedProcess(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid, self.returncode, self._exited = process.pid, None, asyncio.Event()
        self.kill = partial(self._send_signal, signal.SIGKILL)
        self.terminate = partial(self._send_signal, signal.SIGTERM)
        self.stdout = asyncio.StreamReader()
        await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(self.stdout), process.stdout
        )
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), process.stdin
        )
        self.stdin = asyncio.StreamWriter(transport, protocol, None, loop)
        loop.add_reader(process.reports, self._on_exit, process)
        return self

    async def wait(self):
        await self._exited.wait()
        return self.returncode

    def _send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def _on_exit(self, process):
        asyncio.get_running_loop().remove_reader(process.reports)
        self.returncode = process.wait()
        self._exited.set()


@cache
def _fork_server():
    connection, other_end = socket.socketpair()
    with other_end:
        command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
        server = subprocess.Popen(command, cwd="/", stdin=other_end, stdout=subprocess.DEVNULL)
    atexit.register(server.wait)
    atexit.register(connection.close)
    return connection
