"""The language server's life cycle."""

import asyncio
import atexit
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from keel.api import configure_redacted_logging, gc_paused
from keel.lsp.capabilities import capabilities
from keel.lsp.client import Client
from keel.lsp.editor_process import watch_editor
from keel.lsp.protocol import Protocol
from keel.lsp.stdio import ErrorStream, Writer, listen

if TYPE_CHECKING:
    from keel.lsp.handlers import Handlers


def serve() -> None:
    """Speaks the protocol on standard input and output until the editor leaves."""
    if sys.stderr:  # Warnings and the tracebacks of threads go there too, not only the log.
        sys.stderr = errors = ErrorStream(sys.stderr.fileno())
        atexit.register(errors.finish)
    configure_redacted_logging("%(levelname)s %(name)s: %(message)s")
    if not asyncio.run(Server().run()):
        sys.exit(1)


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("keel", version("keel-lsp"), protocol_cls=Protocol)
        self._handlers: Handlers | None = None
        self._on_next_message: Callable[[], None] | None = None
        self._leaving = asyncio.Event()
        self._closing = asyncio.Lock()
        self._handle(
            {
                types.INITIALIZE: self._initialize,
                types.SHUTDOWN: self._shut_down,
                types.EXIT: lambda _: self._leaving.set(),
            }
        )

    async def run(self) -> bool:
        """Returns whether the client asked for a shutdown first, as it should."""
        writer = Writer(self._leaving.set)
        self.protocol.set_writer(writer)
        with suppress(NotImplementedError):  # On Windows.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._leaving.set)
        listen(self._receive, self.protocol.pass_over, self._leaving.set)
        try:
            await self._leaving.wait()
        finally:
            await self._close()
            writer.close()
        return self.protocol.phase == "shut down"

    def _initialize(self, params: types.InitializeParams) -> types.InitializeResult:
        """Some editors freeze until the reply, so the rest of Keel is loaded only after it."""
        client = Client(self, params.capabilities)
        self.protocol.phase = "running"
        self._on_next_message = partial(self._load_handlers, client, params)
        watch_editor(params.process_id, self._leaving.set)
        return types.InitializeResult(capabilities(client.encoding), self.protocol.server_info)

    def _receive(self, body: str) -> None:
        waiting, self._on_next_message = self._on_next_message, None
        if waiting:
            waiting()
        self.protocol.receive(body)

    def _load_handlers(self, client: Client, params: types.InitializeParams) -> None:
        try:
            with gc_paused():
                from keel.lsp.handlers import Handlers
        except ImportError as error:  # Else the editor would wait on a server that does nothing.
            client.show_message(
                f"Keel's install is damaged ({error}). Install it again.", types.MessageType.Error
            )
            self._leaving.set()
            return
        self._handlers = Handlers(client, params)
        self._handle(self._handlers.by_method)

    async def _shut_down(self, _: None) -> None:
        await self._close()

    async def _close(self) -> None:
        async with self._closing:
            if handlers := self._handlers:
                self._handlers = None
                await handlers.close()

    def _handle(self, handlers: dict[str, Callable[..., Any]]) -> None:
        for method, handler in handlers.items():
            self.feature(method)(partial(handler))  # pygls sets attributes, which a method lacks.
