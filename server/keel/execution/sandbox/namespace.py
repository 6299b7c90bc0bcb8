"""The private network that a workspace's commands share. It has only a loopback interface."""

import asyncio
import select
import socket
import subprocess
import sys
import threading
import weakref
from contextlib import suppress

from keel.execution.sandbox import holder
from keel.execution.sandbox.backend import wrapper_environment

assert sys.platform == "linux"

_TIMEOUT_SECONDS = 30


class NetworkNamespace:
    """Closing the socket to the holder ends it, so it never outlives Keel."""

    def __init__(self, bwrap: str) -> None:
        """Start the holder and wait for it. Raise `OSError` if it cannot start."""
        self._socket, other_end = socket.socketpair()
        self._socket.settimeout(_TIMEOUT_SECONDS)
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, _hang_up, self._socket)
        # Ubuntu's AppArmor profile lets only bubblewrap make a user namespace.
        wrapper = [bwrap, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/"]
        with other_end:
            process = subprocess.Popen(
                [*wrapper, sys.executable, "-I", "-S", holder.__file__],
                cwd="/",
                env=wrapper_environment(),
                stdin=other_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Otherwise a signal to Keel's group would kill it.
            )
        greeting = b""
        with suppress(OSError):
            greeting = self._socket.recv(32)
        if not greeting:
            self.close()
            process.kill()
            errors = process.communicate()[1].decode(errors="replace").strip()
            raise OSError(errors or "bwrap could not make a network namespace")
        self.pid = int(greeting)
        threading.Thread(target=process.communicate, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        if not self.close.alive:
            return False
        poll = select.poll()
        poll.register(self._socket, select.POLLHUP)
        return not poll.poll(0)

    def join_options(self) -> list[str]:
        """Return the options with which `nsenter` joins this namespace."""
        return ["--target", str(self.pid), "--user", "--net", "--preserve-credentials"]

    async def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """Return a TCP socket that binds and connects inside the namespace."""
        return await asyncio.to_thread(self._request_socket, family)

    def _request_socket(self, family: socket.AddressFamily) -> socket.socket:
        with self._lock:
            try:
                self._socket.sendall(bytes([family]))
                answer, descriptors, _, _ = socket.recv_fds(self._socket, 1, 1)
            except OSError:
                answer = b""
        if not answer:
            self.close()
            raise OSError("The sandbox's network has stopped.")
        if not descriptors:
            raise OSError(f"The sandbox's network does not support {family.name}.")
        made = socket.socket(fileno=descriptors[0])
        made.set_inheritable(False)
        made.setblocking(False)
        return made


def _hang_up(connection: socket.socket) -> None:
    with connection, suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)  # This also wakes a thread that waits for an answer.
