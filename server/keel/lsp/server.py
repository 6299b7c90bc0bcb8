"""The language server: its life cycle, and which handler takes which method."""

import asyncio
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from lsprotocol import types
from pygls.capabilities import ServerCapabilitiesBuilder
from pygls.lsp.server import LanguageServer

from keel.conversation.hiding import log_without_keys
from keel.lsp.client import Client
from keel.lsp.commands import COMMANDS, execute
from keel.lsp.configuration import Configuration
from keel.lsp.editor_process import watch_editor
from keel.lsp.feed import Feed
from keel.lsp.hover import hover
from keel.lsp.lenses import lenses
from keel.lsp.offers import offered
from keel.lsp.pages import SCHEME
from keel.lsp.protocol import Protocol
from keel.lsp.stdio import Writer, listen
from keel.lsp.window import Window


def serve() -> None:
    """Speaks the protocol on standard input and output until the editor leaves."""
    log_without_keys("%(levelname)s %(name)s: %(message)s")
    if not asyncio.run(Server().run()):
        sys.exit(1)


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("keel", version("keel-lsp"), protocol_cls=Protocol)
        self._window: Window | None = None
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
        listen(self.protocol.receive, self.protocol.pass_over, self._leaving.set)
        try:
            await self._leaving.wait()
        finally:
            await self._close()
            writer.close()
        return self.protocol.phase == "shut down"

    def _initialize(self, params: types.InitializeParams) -> types.InitializeResult:
        client = Client(self, params.capabilities)
        window = self._window = Window(client)
        self._handle(_handlers(window, Configuration(window, params)))
        capabilities = ServerCapabilitiesBuilder(
            params.capabilities,
            features=set(self.protocol.fm.features),
            feature_options={},
            commands=list(COMMANDS),
            text_document_sync_kind=types.TextDocumentSyncKind.Incremental,
            position_encoding=client.encoding,
        ).build()  # type: ignore[no-untyped-call]
        # pygls serves this request, but does not advertise it.
        capabilities.workspace.text_document_content = types.TextDocumentContentOptions([SCHEME])
        self.protocol.phase = "running"
        watch_editor(params.process_id, self._leaving.set)
        return types.InitializeResult(capabilities, self.protocol.server_info)

    async def _shut_down(self, _: None) -> None:
        self.protocol.phase = "shut down"
        await self._close()

    async def _close(self) -> None:
        async with self._closing:
            if window := self._window:
                self._window = None
                await window.close()

    def _handle(self, handlers: dict[str, Callable[..., Any]]) -> None:
        for method, handler in handlers.items():
            self.feature(method)(partial(handler))  # pygls sets attributes, which a method lacks.


def _handlers(window: Window, configuration: Configuration) -> dict[str, Callable[..., Any]]:
    """Notifications are handled without waiting, so they take effect in the order sent."""
    documents, diagnostics = window.documents, window.diagnostics
    return {
        types.INITIALIZED: _in_turn(partial(_start_feed, window), configuration.initialized),
        types.WORKSPACE_DID_CHANGE_CONFIGURATION: configuration.did_change,
        types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: configuration.did_change_folders,
        types.TEXT_DOCUMENT_DID_OPEN: _in_turn(documents.did_open, diagnostics.did_open),
        types.TEXT_DOCUMENT_DID_CHANGE: _in_turn(
            documents.did_change, diagnostics.did_change, window.pages.did_change
        ),
        types.TEXT_DOCUMENT_DID_SAVE: _in_turn(
            documents.did_save, diagnostics.did_save, lambda _: window.changed()
        ),
        types.TEXT_DOCUMENT_DID_CLOSE: _in_turn(documents.did_close, diagnostics.did_close),
        types.WINDOW_WORK_DONE_PROGRESS_CANCEL: window.progress.did_cancel,
        types.WORKSPACE_EXECUTE_COMMAND: partial(execute, window),
        types.TEXT_DOCUMENT_CODE_ACTION: partial(offered, window),
        types.TEXT_DOCUMENT_CODE_LENS: partial(lenses, window),
        types.TEXT_DOCUMENT_HOVER: partial(hover, window),
        types.TEXT_DOCUMENT_DOCUMENT_LINK: window.pages.links,
        types.WORKSPACE_TEXT_DOCUMENT_CONTENT: window.pages.content,
    }


def _start_feed(window: Window, _: types.InitializedParams) -> None:
    if window.client.has_chat:
        Feed(window).start()


def _in_turn(*handlers: Callable[[Any], None]) -> Callable[[Any], None]:
    def handle(params: Any) -> None:
        for handler in handlers:
            handler(params)

    return handle
