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
from keel.lsp.client import Client
from keel.lsp.editor_process import watch_editor
from keel.lsp.protocol import Protocol
from keel.lsp.stdio import ErrorStream, Writer, listen

if TYPE_CHECKING:
    from keel.lsp.handlers import Handlers

# These are written out because the handlers take a while to import. A test keeps the list complete.
_COMMANDS = """
action answer approvals cancel changes chat choices choose clearFindings commands compact
complete deleteSession detail exportSession forkSession history jobs keep moveSession newSession
open openSession pin prompt prompts providers redo relinkSessions removeApproval renameSession
restore retry revert runCommand searchSessions sessions setKey showBefore showChanges showContext
showMemory showOutput showQuestion showTranscript stopJob trust unasked undo withdraw
"""


def serve() -> None:
    """Speak the protocol on standard input and output until the editor exits."""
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
        self._exiting = asyncio.Event()
        self._closing = asyncio.Lock()
        self._handle(
            {
                types.INITIALIZE: self._initialize,
                types.SHUTDOWN: self._shut_down,
                types.EXIT: lambda _: self._exiting.set(),
            }
        )

    async def run(self) -> bool:
        """Serve until it is time to exit. Return True if the client sent `shutdown` first."""
        writer = Writer(self._exiting.set)
        self.protocol.set_writer(writer)
        with suppress(NotImplementedError):  # On Windows.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._exiting.set)
        listen(self._receive, self.protocol.report_oversized_message, self._exiting.set)
        try:
            await self._exiting.wait()
        finally:
            await self._close()
            writer.close()
        return self.protocol.phase == "shut down"

    def _initialize(self, params: types.InitializeParams) -> types.InitializeResult:
        """Reply before the rest of Keel is loaded, since some editors freeze until then."""
        client = Client(self, params.capabilities)
        self.protocol.phase = "running"
        self._on_next_message = partial(self._load_handlers, client, params)
        watch_editor(params.process_id, self._exiting.set)
        return types.InitializeResult(_capabilities(client.encoding), self.protocol.server_info)

    def _receive(self, body: str) -> None:
        callback, self._on_next_message = self._on_next_message, None
        if callback:
            callback()
        self.protocol.receive(body)

    def _load_handlers(self, client: Client, params: types.InitializeParams) -> None:
        try:
            with gc_paused():
                from keel.lsp.handlers import Handlers
        except ImportError as error:  # Otherwise the editor would wait on a useless server.
            client.show_error(f"Keel's install is damaged ({error}). Install it again.")
            self._exiting.set()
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


def _capabilities(encoding: str) -> types.ServerCapabilities:
    return types.ServerCapabilities(
        position_encoding=encoding,
        text_document_sync=types.TextDocumentSyncOptions(
            open_close=True, change=types.TextDocumentSyncKind.Incremental, save=True
        ),
        hover_provider=True,
        code_action_provider=True,
        code_lens_provider=types.CodeLensOptions(),
        document_link_provider=types.DocumentLinkOptions(),
        execute_command_provider=types.ExecuteCommandOptions(
            [f"keel.{name}" for name in _COMMANDS.split()]
        ),
        workspace=types.WorkspaceOptions(
            types.WorkspaceFoldersServerCapabilities(supported=True, change_notifications=True),
            text_document_content=types.TextDocumentContentOptions(["keel"]),
        ),
    )
