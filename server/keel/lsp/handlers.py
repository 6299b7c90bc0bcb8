"""Which handler takes which method."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lsprotocol import types

from keel.lsp.chat.feed import Feed
from keel.lsp.commands.dispatch import execute
from keel.lsp.configuration import Configuration
from keel.lsp.features.code_actions import offered
from keel.lsp.features.hover import hover
from keel.lsp.features.lenses import lenses
from keel.lsp.window import Window


def handlers(window: Window, params: types.InitializeParams) -> dict[str, Callable[..., Any]]:
    """Notifications are handled without waiting, so they take effect in the order sent."""
    documents, diagnostics = window.documents, window.diagnostics
    configuration = Configuration(window, params)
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


def _in_turn(*steps: Callable[[Any], None]) -> Callable[[Any], None]:
    def handle(params: Any) -> None:
        for step in steps:
            step(params)

    return handle
