"""Puts Keel's questions to the user, and knows which are open."""

import asyncio
import uuid
from collections.abc import Callable

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.conversation.text import well_formed
from keel.lsp.client import Client, inert, visible
from keel.lsp.documents import Documents
from keel.lsp.extension import Asked, QuestionParams
from keel.permissions.questions import Answer, Question


class Questions:
    def __init__(self, client: Client, documents: Documents) -> None:
        self._client, self._documents = client, documents
        self.open: dict[str, Question] = {}
        """By id, the oldest first."""
        self.listeners: list[Callable[[], None]] = []
        """Called when a question opens or closes."""

    async def ask(self, question: Question) -> Answer | None:
        id = str(uuid.uuid4())
        self.open[id] = question
        self._changed()
        try:
            return await self._by_request(id, question)
        finally:
            del self.open[id]
            self._changed()

    def _changed(self) -> None:
        for listener in self.listeners:
            listener()

    async def _by_request(self, id: str, question: Question) -> Answer | None:
        server, method = self._client.server, types.WINDOW_SHOW_MESSAGE_REQUEST
        params = QuestionParams(
            type=types.MessageType.Warning,
            message=_in_full(question),
            actions=[types.MessageActionItem(title=choice) for choice in question.choices],
        )
        if self._client.shows_questions:
            params.keel = Asked(
                id=id,
                kind=question.kind,
                title=visible(question.title),
                detail=visible(question.detail),
                session=question.session,
                uri=question.path and self._documents.uri_of(question.path),
            )
        try:
            chosen = await server.protocol.send_request_async(method, params, id)
        except asyncio.CancelledError:
            server.cancel_request(types.CancelParams(id=id))
            raise
        except JsonRpcException:
            said = "This editor could not show Keel's question, so the answer is no. "
            advice = "Use `keel run` in a terminal for this. The question was: "
            self._client.tell(said + advice + params.message, types.MessageType.Warning)
            return None
        if not chosen or chosen.title not in question.choices:
            return None
        return Answer(chosen.title, well_formed(chosen.note.strip()))


def _in_full(question: Question) -> str:
    """The size comes first, because some editors cut a message short or join its lines."""
    detail, lines = question.detail, question.detail.count("\n") + 1
    size = f" ({lines} lines, {len(detail):,} characters)" if lines > 1 or len(detail) > 500 else ""
    return inert(f"{question.title}{size}\n\n{detail}")
