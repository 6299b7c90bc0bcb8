"""Forwards ports between the sandbox's loopback and the user's."""

import asyncio
import socket
import sys
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial

assert sys.platform == "linux"

# ruff: noqa: E402
from keel.execution.sandbox.namespace import NetworkNamespace
from keel.execution.sandbox.procfs import listening_ports
from keel.execution.sandbox.relay import Connection, Listener, connect_to_first, relay

POLL_SECONDS = 0.3


class PortForwarder:
    def __init__(self, namespace: NetworkNamespace) -> None:
        self.namespace = namespace
        self.published: dict[int, Listener] = {}
        """Keel's listeners on the user's loopback."""
        self._finishing: list[Listener] = []
        """Those whose server has stopped listening, but may still serve its connections."""
        self._inside: set[Listener] = set()
        self._granted: dict[int, list[Listener]] = {}
        self._grant_counts: Counter[int] = Counter()
        self._grant_lock = asyncio.Lock()
        self._jobs: list[Callable[[str], None]] = []
        self._publisher: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def listening(self, serve: Callable[[Connection], Awaitable[None]]) -> AsyncIterator[int]:
        """Serve a free port inside the sandbox, which is never published, and yield its number."""
        listener = await self._listen_inside("127.0.0.1", 0, serve)
        try:
            yield listener.port
        finally:
            self._close_inside(listener)

    @asynccontextmanager
    async def granting(self, port: int, notify: Callable[[str], None]) -> AsyncIterator[None]:
        """Make one of the user's ports appear inside, until the last command that has it ends."""
        self._grant_counts[port] += 1
        try:
            async with self._grant_lock:
                if not self._granted.get(port):
                    await self._grant(port, notify)
            yield
        finally:
            self._grant_counts[port] -= 1
            if not self._grant_counts[port]:
                for listener in self._granted.pop(port, []):
                    self._close_inside(listener)

    @contextmanager
    def publishing(self, notify: Callable[[str], None]) -> Iterator[None]:
        """Make the ports that listen inside appear on the user's loopback, until no job is left."""
        self._jobs.append(notify)
        self._publisher = self._publisher or asyncio.create_task(self._publish())
        try:
            yield
        finally:
            self._jobs.remove(notify)
            if not self._jobs:
                self._stop_publishing()

    def close(self) -> None:
        self._stop_publishing()
        for listener in list(self._inside):
            self._close_inside(listener)
        self.namespace.close()

    async def _grant(self, port: int, notify: Callable[[str], None]) -> None:
        listeners = self._granted[port] = []
        serve = partial(self._forward_out, port)
        try:
            listeners.append(await self._listen_inside("127.0.0.1", port, serve))
        except OSError as error:
            notify(
                f"Commands cannot reach your port {port}, because Keel could not open it in the "
                f"sandbox ({error.strerror or error}). If a background job uses it, stop that job."
            )
            return
        with suppress(OSError):  # The system may have no IPv6.
            listeners.append(await self._listen_inside("::1", port, serve))

    async def _listen_inside(
        self, address: str, port: int, serve: Callable[[Connection], Awaitable[None]]
    ) -> Listener:
        unbound = await self.namespace.new_socket(_family(address))
        listener = Listener(unbound, (address, port), serve)
        self._inside.add(listener)
        return listener

    def _close_inside(self, listener: Listener) -> None:
        self._inside.discard(listener)
        listener.close()

    async def _forward_out(self, port: int, client: Connection) -> None:
        if port in self.published:  # The connection would come straight back in.
            return
        with closing(await connect_to_first(["127.0.0.1", "::1"], port)) as server:
            await relay(client, server)

    async def _forward_in(self, address: str, port: int, client: Connection) -> None:
        inside = await self.namespace.new_socket(_family(address))
        with inside:
            await asyncio.get_running_loop().sock_connect(inside, (address, port))
            server = Connection(*await asyncio.open_connection(sock=inside.dup()))
        with closing(server):
            await relay(client, server)

    async def _publish(self) -> None:
        reported: set[int] = set()
        while self.namespace.is_alive:
            # A listener of Keel's may open or close while the table is read.
            own = {listener.port for listener in self._inside}
            servers = await asyncio.to_thread(listening_ports, self.namespace.pid)
            own |= {listener.port for listener in self._inside}
            ports = servers.keys() - own
            reported &= ports
            self._finishing = [old for old in self._finishing if old.has_connections]
            for port in self.published.keys() - ports:
                self._finishing.append(self.published.pop(port))
                self._finishing[-1].stop_accepting()
            for port in ports - self.published.keys():
                serve = partial(self._forward_in, servers[port], port)
                try:
                    self.published[port] = Listener(socket.socket(), ("127.0.0.1", port), serve)
                except OSError as error:
                    if port not in reported:
                        reported.add(port)
                        self._jobs[-1](
                            f"A background job listens on port {port}, but Keel could not open "
                            f"that port for your browser ({error.strerror}). Free it, or have the "
                            "job use another."
                        )
            await asyncio.sleep(POLL_SECONDS)

    def _stop_publishing(self) -> None:
        if self._publisher:
            self._publisher.cancel()
        for listener in (*self.published.values(), *self._finishing):
            listener.close()
        self._publisher, self.published, self._finishing = None, {}, []


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
