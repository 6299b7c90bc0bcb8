"""Accepts TCP connections, and copies bytes between two of them."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import NamedTuple

CHUNK_BYTES = 65536
_ACCEPT_RETRY_SECONDS = 1
_NEXT_ADDRESS_SECONDS = 3


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def close(self) -> None:
        self.writer.close()


class Listener:
    """Owns a socket, and the connections that it has accepted."""

    def __init__(
        self,
        unbound: socket.socket,
        address: tuple[str, int],
        serve: Callable[[Connection], Awaitable[None]],
    ) -> None:
        try:
            unbound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            unbound.setblocking(False)
            unbound.bind(address)
            unbound.listen(socket.SOMAXCONN)
        except OSError:
            unbound.close()
            raise
        self.port: int = unbound.getsockname()[1]
        self._socket, self._serve = unbound, serve
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = asyncio.get_running_loop()
        self._watch()

    def stop_accepting(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.remove_reader(self._socket)
            self._socket.close()

    def close(self) -> None:
        self.stop_accepting()
        for task in self._tasks:
            task.cancel()

    @property
    def has_connections(self) -> bool:
        return bool(self._tasks)

    def _watch(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.add_reader(self._socket, self._accept)

    def _accept(self) -> None:
        try:
            accepted, _ = self._socket.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # Keel has no descriptors left, and trying again at once would spin.
            self._loop.remove_reader(self._socket)
            self._loop.call_later(_ACCEPT_RETRY_SECONDS, self._watch)
            return
        task = self._loop.create_task(self._handle(accepted))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _handle(self, accepted: socket.socket) -> None:
        with suppress(OSError):  # Either side may hang up at any time.
            client = Connection(*await asyncio.open_connection(sock=accepted))
            with closing(client):
                await self._serve(client)


async def relay(first: Connection, second: Connection) -> None:
    """Copy both ways until both sides have finished, or either fails. A half-close is passed on."""
    copies = [
        asyncio.create_task(copy(first.reader, second.writer)),
        asyncio.create_task(copy(second.reader, first.writer)),
    ]
    try:
        await asyncio.gather(*copies)
    finally:
        for task in copies:
            task.cancel()


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(CHUNK_BYTES):
        writer.write(data)
        await writer.drain()
    if writer.can_write_eof():
        writer.write_eof()


async def connect_to_first(addresses: list[str], port: int) -> Connection:
    """Connect to the first address that answers, or raise the last one's error."""
    for address in addresses[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(_NEXT_ADDRESS_SECONDS):
                return Connection(*await asyncio.open_connection(address, port))
    return Connection(*await asyncio.open_connection(addresses[-1], port))
