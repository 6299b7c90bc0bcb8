"""Runs one command, and ends every process that it started when Keel says so or dies.

This is a program of its own, started once for each command, so it imports as little as it can.
On Linux it is a subreaper: the system makes it the parent of the command's orphans, so even a
daemon stays its descendant. Elsewhere it finds processes by their parents and their sessions.

Standard input is a socket to Keel, and standard output is the command's. Keel sends the command
and its environment, and later the seconds to leave between TERM and KILL. Each line sent back is a
word and a number: `started PID`, `failed ERRNO`, `exited CODE` and `ended COUNT`.
"""

import marshal
import os
import select
import sys
import time

assert sys.platform != "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # The public module's enums would add a third to the start-up time.

GRACE_SECONDS = 1.0
KILL_SECONDS = 2.0
"""How long to keep sending KILL. Another user's process, as under sudo, never dies of it."""
_POLL_SECONDS = 0.01
_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36
_KEEL_SOCKET, _LENGTH_BYTES = 0, 4


class SupervisedCommand:
    def __init__(self, arguments: list[str], environment: dict[str, str]) -> None:
        self._adopts_orphans = _adopt_orphans()
        self._leader = os.fork()
        if not self._leader:
            _exec_command(arguments, environment)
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

    def end(self, grace: float) -> None:
        _report("ended", self._signal(signal.SIGTERM))
        deadline = time.monotonic() + grace
        while self.is_alive() and time.monotonic() < deadline + KILL_SECONDS:
            if time.monotonic() >= deadline:
                self._signal(signal.SIGKILL)
            time.sleep(_POLL_SECONDS)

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


def _exec_command(arguments: list[str], environment: dict[str, str]) -> None:
    """Replace this newly forked process with the command. This never returns."""
    descriptor = os.dup(_KEEL_SOCKET)  # The copy closes when the command starts.
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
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


def _requested_grace() -> float:
    try:
        return float(os.read(_KEEL_SOCKET, 64).split()[0])
    except (IndexError, ConnectionError):  # Keel is gone.
        return GRACE_SECONDS


def _receive(size: int) -> bytes:
    """Read at most `size` bytes, since a request to end the command may follow at once."""
    data = b""
    while len(data) < size and (chunk := os.read(_KEEL_SOCKET, size - len(data))):
        data += chunk
    return data


def encode_request(arguments: list[str], environment: dict[str, str]) -> bytes:
    """Build Keel's first message to the supervisor, which says what to run."""
    body = marshal.dumps((arguments, environment))
    return len(body).to_bytes(_LENGTH_BYTES) + body


def main() -> None:
    try:
        arguments, environment = marshal.loads(_receive(int.from_bytes(_receive(_LENGTH_BYTES))))
    except EOFError:  # The command was cancelled before it began.
        return
    command = SupervisedCommand(arguments, environment)
    for output in (1, 2):  # Keel reads until every writer has closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), output)
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    child_exited, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while command.is_alive():
        if _KEEL_SOCKET in select.select([_KEEL_SOCKET, child_exited], [], [])[0]:
            command.end(_requested_grace())
            return
        os.read(child_exited, 4096)


if __name__ == "__main__":
    main()
    os._exit(0)  # Keel is waiting, and the interpreter has nothing to clean up.
