"""Implements the core's `Editor` interface with LSP requests."""

import logging
import os
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from keel.api import CodeResult, EditorChange, LookupRequest, NotAppliedError, offload, text_digest
from keel.lsp.client import Client
from keel.lsp.documents import Documents
from keel.lsp.edits import text_edits
from keel.lsp.extension import (
    ERRORS_REQUEST,
    LOOKUP_REQUEST,
    SAVE_REQUEST,
    EditGuard,
    ErrorsParams,
    GuardedEditParams,
    LookupParams,
)
from keel.lsp.positions import Lines
from keel.lsp.uris import path_of

_logger = logging.getLogger(__name__)


class LspEditor:
    def __init__(self, client: Client, documents: Documents) -> None:
        self.buffers, self.can_save = documents.buffers, client.can_save
        self.has_code_intelligence = client.has_code_intelligence
        self._client, self._server, self._documents = client, client.server, documents

    async def apply(self, change: EditorChange) -> None:
        edits = await offload(
            len(change.after),
            lambda: text_edits(change.before or "", change.after, self._client.encoding),
        )
        params = GuardedEditParams(edit=self._edit_for(change, edits), label="Keel")
        if self.can_save:
            before = None if change.before is None else text_digest(change.before)
            params.keel = EditGuard(
                before=before, after=text_digest(change.after), save=change.save
            )
        try:
            result = await self._server.workspace_apply_edit_async(params)
        except JsonRpcMethodNotFound as error:
            raise NotAppliedError(error.message) from None
        except JsonRpcException as error:
            # It may have failed after it made the change, so the caller checks the buffer's text.
            _logger.warning("The editor failed while applying an edit: %s", error.message)
            return
        if not result.applied:
            raise NotAppliedError(result.failure_reason or "applied: false")

    async def save(self, path: Path) -> None:
        params = types.TextDocumentIdentifier(uri=self._documents.uri_of(path))
        try:
            await self._server.protocol.send_request_async(SAVE_REQUEST, params)
        except JsonRpcException as error:
            self._client.show_error(f"{path} was not saved: {error.message}")
            raise OSError(f"{path}: {error.message}") from None

    async def errors(self, path: Path, wait: float) -> list[CodeResult]:
        params = ErrorsParams(uri=self._documents.uri_of(path), wait=round(wait * 1000))
        return await self._request_locations(ERRORS_REQUEST, params)

    async def look_up(self, request: LookupRequest) -> list[CodeResult]:
        params = LookupParams(
            operation=request.operation,
            uri=self._documents.uri_of(request.path),
            position=Lines(request.text, self._client.encoding).position(request.offset),
            query=request.query,
        )
        return await self._request_locations(LOOKUP_REQUEST, params)

    async def _request_locations(self, method: str, params: object) -> list[CodeResult]:
        try:
            locations = await self._server.protocol.send_request_async(method, params)
        except JsonRpcException as error:
            raise OSError(error.message) from None
        return [
            CodeResult(path.resolve(), location.line, location.text)
            for location in locations or ()
            if (path := path_of(location.uri))
        ]

    def _edit_for(self, change: EditorChange, edits: list[types.TextEdit]) -> types.WorkspaceEdit:
        uri = self._documents.uri_of(change.path)
        if not self._client.takes_document_changes:
            return types.WorkspaceEdit(changes={uri: edits})
        document = types.OptionalVersionedTextDocumentIdentifier(uri=uri, version=change.version)
        edit = types.TextDocumentEdit(text_document=document, edits=edits)
        if change.before is not None:
            return types.WorkspaceEdit(document_changes=[edit])
        if os.path.lexists(change.path):  # Neovim and Helix would truncate the existing file.
            raise NotAppliedError("EEXIST")
        return types.WorkspaceEdit(document_changes=[types.CreateFile(uri=uri), edit])
