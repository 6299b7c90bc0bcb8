"""The core's `Editor`, over the protocol."""

import asyncio
import logging
import os
import uuid
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from keel.conversation.text import well_formed
from keel.lsp import code
from keel.lsp.client import Client, inert, visible
from keel.lsp.documents import Documents
from keel.lsp.edits import text_edits
from keel.lsp.extension import (
    SAVE_REQUEST,
    Asked,
    Guarded,
    GuardedEditParams,
    QuestionParams,
    announced,
)
from keel.permissions.questions import Answer, Question
from keel.workspace.code import Lookup, Remark
from keel.workspace.editor import Change, NotAppliedError
from keel.workspace.encoding import digest

_logger = logging.getLogger(__name__)


class LspEditor:
    def __init__(self, client: Client, documents: Documents) -> None:
        self.buffers, self.can_save = documents.buffers, client.can_save
        self.knows_code = announced(client.capabilities, "code")
        self._client, self._server, self._documents = client, client.server, documents

    async def apply(self, change: Change) -> None:
        params = GuardedEditParams(edit=self._edit_for(change), label="Keel")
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

    async def ask(self, question: Question) -> Answer | None:
        id, method = str(uuid.uuid4()), types.WINDOW_SHOW_MESSAGE_REQUEST
        params = QuestionParams(
            type=types.MessageType.Warning,
            message=_in_full(question),
            actions=[types.MessageActionItem(title=choice) for choice in question.choices],
        )
        if self._client.shows_questions:
            title, detail = visible(question.title), visible(question.detail)
            params.keel = Asked(id=id, kind=question.kind, title=title, detail=detail)
        try:
            chosen = await self._server.protocol.send_request_async(method, params, id)
        except asyncio.CancelledError:
            self._server.cancel_request(types.CancelParams(id=id))
            raise
        except JsonRpcException:
            said = "This editor could not show Keel's question, so the answer is no. "
            advice = "Use `keel run` in a terminal for this. The question was: "
            self._client.tell(said + advice + params.message, types.MessageType.Warning)
            return None
        if not chosen or chosen.title not in question.choices:
            return None
        return Answer(chosen.title, well_formed(chosen.note.strip()))

    def _edit_for(self, change: Change) -> types.WorkspaceEdit:
        """Always with a version: Neovim takes `documentChanges` though it does not say so."""
        uri = self._documents.uri_of(change.path)
        edit = types.TextDocumentEdit(
            text_document=types.OptionalVersionedTextDocumentIdentifier(
                uri=uri, version=change.version
            ),
            edits=text_edits(change.before or "", change.after, self._client.encoding),
        )
        if change.before is not None:
            return types.WorkspaceEdit(document_changes=[edit])
        if os.path.lexists(change.path):  # Neovim and Helix would empty it.
            raise NotAppliedError("EEXIST")
        return types.WorkspaceEdit(document_changes=[types.CreateFile(uri=uri), edit])


def _in_full(question: Question) -> str:
    """The size comes first, because some editors cut a message short or join its lines."""
    detail, lines = question.detail, question.detail.count("\n") + 1
    size = f" ({lines} lines, {len(detail):,} characters)" if lines > 1 or len(detail) > 500 else ""
    return inert(f"{question.title}{size}\n\n{detail}")
