"""Runs commands one at a time, and ends every process that one started when Keel says so or dies.

This is a program of its own. On Linux it is a subreaper: the system makes it the parent of the
command's orphans, so even a daemon stays its descendant. Elsewhere it finds processes by their
parents and their sessions. It takes another command only once nothing of the last one is left.

Standard input is a socket to Keel, which sends `run` and `end` requests. Each line sent back is a
word and a number: `started PID`, `failed ERRNO`, `exited CODE`, `ended COUNT`, and last `idle 0`.
"""

import marshal
import os
import select
import signal
import socket
import sys
import time
from typing import Any

assert sys.platform != "win32"

GRACE_SECONDS = 1.0
KILL_SECONDS = 2.0
"""How long to keep sending KILL. Another user's process, as under sudo, never dies of it."""
_POLL_SECONDS = 0.01
_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36
_KEEL_SOCKET, _LENGTH_BYTES = 0, 4

RunRequest = tuple[list[str], str, dict[str, str]]
"""A command's arguments, working folder and environment."""


class SupervisedCommand:
    def __init__(self, request: RunRequest, output: int, adopts_orphans: bool) -> None:
        self._adopts_orphans = adopts_orphans
        self._leader = os.fork()
        if not self._leader:
            _exec_command(request, output)
        os.close(output)  # Keel reads until every writer has closed the pipe.
        self._sessions = {self._leader}
        _report("started", self._leader)

    def is_alive(self) -> bool:
        """Reap the children that have exited, and return True if any process is left."""
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._leader:
                    _report("exited", os.waitstatus_to_exitcode(child[1]))
        except ChildProcessError:
            # A subreaper without children has no descendants, so most commands need no search.
            return not self._adopts_orphans and bool(self._processes())
        return True

    def end(self, grace: float, signalled: int) -> None:
        """End what is left. The descriptor `signalled` becomes readable when a child exits."""
        _report("ended", self._signal(signal.SIGTERM))
        deadline = time.monotonic() + grace
        while self.is_alive() and time.monotonic() < deadline + KILL_SECONDS:
            if time.monotonic() >= deadline:
                self._signal(signal.SIGKILL)
            if select.select([signalled], [], [], _POLL_SECONDS)[0]:
                os.read(signalled, 4096)

    def _signal(self, number: int) -> int:
        """Signal all of the command's processes, and return how many were reached."""
        reached = 0
        for pid in self._processes():
            try:
                os.kill(pid, number)
            except (ProcessLookupError, PermissionError):
                continue
            reached += 1
        return reached

    def _processes(self) -> list[int]:
        """Return the command's processes, parents first."""
        table = _table_from_proc() if self._adopts_orphans else _table_from_ps()
        children: dict[int, list[int]] = {}
        for pid, (parent, _) in table.items():
            children.setdefault(parent, []).append(pid)
        pids = children.pop(os.getpid(), [])
        if not self._adopts_orphans:
            pids += [pid for pid, (_, session) in table.items() if session in self._sessions]
        for pid in pids:
            pids += children.pop(pid, [])
        # A process cannot join an existing session, so these hold only the command's processes.
        self._sessions = {table[pid][1] for pid in pids} - {os.getsid(0)}
        return list(dict.fromkeys(pids))


def _adopt_orphans() -> bool:
    if sys.platform != "linux":
        return False
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_NAME, b"keel-supervisor")  # The name saves it from `pkill python`.
    return bool(prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)) == 0)


def _exec_command(request: RunRequest, output: int) -> None:
    """Replace this newly forked process with the command. This never returns."""
    arguments, folder, environment = request
    descriptor = os.dup(_KEEL_SOCKET)  # The copy closes when the command starts.
    try:
        os.setsid()
        os.chdir(folder)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(arguments[0], arguments, environment)
    except OSError as error:
        _report("failed", error.errno or 0, descriptor)
    finally:
        os._exit(127)


def _table_from_proc() -> dict[int, tuple[int, int]]:
    """Map each process id to the ids of its parent and its session, using /proc."""
    table = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
                _, parent, _, session, *_ = file.read().rpartition(b")")[2].split()
        except (OSError, ValueError):  # It has just ended.
            continue
        table[int(name)] = int(parent), int(session)
    return table


def _table_from_ps() -> dict[int, tuple[int, int]]:
    """Map each process id to the ids of its parent and its session, using `ps`."""
    import subprocess

    table = {}
    listing = subprocess.check_output(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="])
    for pid, parent, state in map(bytes.split, listing.splitlines()):
        try:
            if not state.startswith(b"Z"):
                table[int(pid)] = int(parent), os.getsid(int(pid))
        except OSError:  # It has just ended, as `ps` itself has.
            continue
    return table


def _report(event: str, number: int, descriptor: int = _KEEL_SOCKET) -> None:
    try:
        os.write(descriptor, f"{event} {number}\n".encode())
    except ConnectionError:  # Keel is gone, and the command still has to be ended.
        return


def send_run(connection: socket.socket, request: RunRequest, output: int) -> None:
    """Ask an idle supervisor to run a command, which will write to the descriptor `output`."""
    body = marshal.dumps(request)
    socket.send_fds(connection, [len(body).to_bytes(_LENGTH_BYTES)], [output])
    connection.sendall(body)


def send_end(connection: socket.socket, grace: float) -> None:
    """Ask a supervisor to end its command, with `grace` seconds between TERM and KILL."""
    body = marshal.dumps(grace)
    connection.sendall(len(body).to_bytes(_LENGTH_BYTES) + body)


def _receive(connection: socket.socket) -> tuple[Any, list[int]]:
    """Return the next request and the descriptors sent with it. It is None if Keel is gone."""
    try:
        length, descriptors, _, _ = socket.recv_fds(connection, _LENGTH_BYTES, 1)
        body = connection.recv(int.from_bytes(length), socket.MSG_WAITALL) if length else b""
        return marshal.loads(body), descriptors
    except (EOFError, ConnectionError):
        return None, []


def _supervise(command: SupervisedCommand, connection: socket.socket, signalled: int) -> None:
    """Return when the command's processes are gone, or could not be ended."""
    while command.is_alive():
        if _KEEL_SOCKET in select.select([_KEEL_SOCKET, signalled], [], [])[0]:
            grace, _ = _receive(connection)
            command.end(GRACE_SECONDS if grace is None else grace, signalled)
            return
        os.read(signalled, 4096)


def main() -> None:
    connection, adopts_orphans = socket.socket(fileno=_KEEL_SOCKET), _adopt_orphans()
    signalled, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    # Unlike an ignored signal, a handled one is back at its default in the command.
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    while True:
        request, descriptors = _receive(connection)
        if request is None:
            return
        if not descriptors:  # This is an `end` that arrived after its command had finished.
            continue
        command = SupervisedCommand(request, descriptors[0], adopts_orphans)
        _supervise(command, connection, signalled)
        if command.is_alive():
            return
        _report("idle", 0)


if __name__ == "__main__":
    main()
    os._exit(0)  # Keel is waiting, and the interpreter has nothing to clean up.
