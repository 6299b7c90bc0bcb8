"""Builds the parts of one editor connection, and routes each LSP method to its handler."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lsprotocol import types

from keel.api import BackgroundTasks, ChangesUpdated, Event, Keel, StatusChanged
from keel.lsp import annotations, code_actions, commands
from keel.lsp.client import Client
from keel.lsp.configuration import Configuration
from keel.lsp.connection import Connection
from keel.lsp.diagnostics import Diagnostics
from keel.lsp.documents import Documents
from keel.lsp.editor import LspEditor
from keel.lsp.extension import DID_WRITE_NOTIFICATION
from keel.lsp.notifications import ChatNotifier
from keel.lsp.pages import Pages
from keel.lsp.places import Places
from keel.lsp.progress import TurnReporter
from keel.lsp.questions import Questions
from keel.lsp.settings_request import SettingsRequest


class Handlers:
    def __init__(self, client: Client, params: types.InitializeParams) -> None:
        self._tasks = tasks = BackgroundTasks()
        documents = Documents(client.encoding, client.pads_empty)
        questions = Questions(client, documents, lambda id: keel.sessions.title_unless_current(id))
        keel: Keel = Keel(
            ask=questions.ask,
            editor=LspEditor(client, documents),
            virtual_pages=client.has_virtual_documents,
            connect_command=client.connect_command,
        )
        pages = Pages(client, keel.pages, tasks)
        self._keel, self._pages = keel, pages
        places = Places(keel.workspace, documents, pages)
        reporter = TurnReporter(keel, client, documents, pages, tasks)
        diagnostics = Diagnostics(keel, client, documents, tasks)
        settings = SettingsRequest(client, tasks)
        configuration = Configuration(keel, client, diagnostics, settings, tasks, params)
        conn = Connection(
            keel,
            client,
            documents,
            pages,
            places,
            questions,
            diagnostics,
            reporter,
            settings,
            tasks,
        )

        def refresh_lenses(event: Event) -> None:
            if isinstance(event, ChangesUpdated):
                tasks.start(client.refresh_lenses())

        def initialized(_: types.InitializedParams) -> None:
            if client.has_chat:
                ChatNotifier(keel, client, tasks)
            configuration.initialized()
            tasks.start(keel.preload())
            tasks.start(keel.changes.watch_other_processes())
            reporter.offer_to_continue(keel.sessions.current_id)

        for listener in (reporter.on_event, pages.on_event, diagnostics.on_event, refresh_lenses):
            keel.events.subscribe(listener)
        # Notifications are handled without awaiting, so they take effect in the order sent.
        self.by_method: dict[str, Callable[..., Any]] = {
            types.INITIALIZED: initialized,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: configuration.did_change,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: configuration.did_change_folders,
            types.TEXT_DOCUMENT_DID_OPEN: _chain(documents.did_open, diagnostics.did_open),
            types.TEXT_DOCUMENT_DID_CHANGE: _chain(
                documents.did_change, diagnostics.did_change, pages.did_change
            ),
            types.TEXT_DOCUMENT_DID_SAVE: _chain(
                documents.did_save,
                diagnostics.did_save,
                lambda _: keel.events.emit(StatusChanged()),
            ),
            DID_WRITE_NOTIFICATION: documents.did_write,
            types.TEXT_DOCUMENT_DID_CLOSE: _chain(documents.did_close, diagnostics.did_close),
            types.WINDOW_WORK_DONE_PROGRESS_CANCEL: reporter.did_cancel,
            types.WORKSPACE_EXECUTE_COMMAND: partial(commands.execute, conn),
            types.TEXT_DOCUMENT_CODE_ACTION: partial(code_actions.list_actions, conn),
            types.TEXT_DOCUMENT_CODE_LENS: partial(annotations.lenses, conn),
            types.TEXT_DOCUMENT_HOVER: partial(annotations.hover, conn),
            types.TEXT_DOCUMENT_DOCUMENT_LINK: pages.links,
            types.WORKSPACE_TEXT_DOCUMENT_CONTENT: pages.content,
        }

    async def close(self) -> None:
        await self._keel.close(resumable=True)
        await self._tasks.close()
        self._pages.close()


def _chain(*handlers: Callable[[Any], None]) -> Callable[[Any], None]:
    def handle(params: Any) -> None:
        for handler in handlers:
            handler(params)

    return handle
