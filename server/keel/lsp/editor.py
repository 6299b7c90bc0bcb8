"""The core's `Editor`, over the protocol."""

import logging
import os
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from keel.lsp import code
from keel.lsp.client import Client
from keel.lsp.documents import Documents
from keel.lsp.edits import text_edits
from keel.lsp.extension import (
    SAVE_REQUEST,
    Guarded,
    GuardedEditParams,
    announced,
)
from keel.workspace.code import Lookup, Remark
from keel.workspace.editor import Change, NotAppliedError
from keel.workspace.encoding import digest
from keel.workspace.offload import offload

_logger = logging.getLogger(__name__)


class LspEditor:
    def __init__(self, client: Client, documents: Documents) -> None:
        self.buffers, self.can_save = documents.buffers, client.can_save
        self.knows_code = announced(client.capabilities, "code")
        self._client, self._server, self._documents = client, client.server, documents

    async def apply(self, change: Change) -> None:
        edits = await offload(
            len(change.after),
            lambda: text_edits(change.before or "", change.after, self._client.encoding),
        )
        params = GuardedEditParams(edit=self._edit_for(change, edits), label="Keel")
        if self.can_save:
            before = None if change.before is None else digest(change.before)
            params.keel = Guarded(before=before, after=digest(change.after), save=change.save)
        try:
            result = await self._server.workspace_apply_edit_async(params)
        except JsonRpcMethodNotFound as error:
            raise NotAppliedError(error.message) from None
        except JsonRpcException as error:
            # It may have failed after it made the change, so the text has to tell.
            _logger.warning("The editor failed while applying an edit: %s", error.message)
            return
        if not result.applied:
            raise NotAppliedError(result.failure_reason or "applied: false")

    async def save(self, path: Path) -> None:
        params = types.TextDocumentIdentifier(uri=self._documents.uri_of(path))
        try:
            await self._server.protocol.send_request_async(SAVE_REQUEST, params)
        except JsonRpcException as error:
            self._client.tell(f"{path} was not saved: {error.message}", types.MessageType.Error)
            raise OSError(f"{path}: {error.message}") from None

    async def errors(self, path: Path, wait: float) -> list[Remark]:
        return await code.errors(self._client, self._documents, path, wait)

    async def look_up(self, asked: Lookup) -> list[Remark]:
        return await code.look_up(self._client, self._documents, asked)

    def _edit_for(self, change: Change, edits: list[types.TextEdit]) -> types.WorkspaceEdit:
        uri = self._documents.uri_of(change.path)
        if not self._client.takes_document_changes:
            return types.WorkspaceEdit(changes={uri: edits})
        document = types.OptionalVersionedTextDocumentIdentifier(uri=uri, version=change.version)
        edit = types.TextDocumentEdit(text_document=document, edits=edits)
        if change.before is not None:
            return types.WorkspaceEdit(document_changes=[edit])
        if os.path.lexists(change.path):  # Neovim and Helix would empty it.
            raise NotAppliedError("EEXIST")
        return types.WorkspaceEdit(document_changes=[types.CreateFile(uri=uri), edit])
