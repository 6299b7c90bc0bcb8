"""Puts Keel's questions to the user, and knows which are open."""

import asyncio
import random
import uuid
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.conversation.requests import ApprovalRequest, Response, UserRequest
from keel.conversation.text import well_formed
from keel.lsp.client import Client, inert
from keel.lsp.documents import Documents
from keel.lsp.extension import Asked, QuestionParams

_GIST_LENGTH = 60


class Posted(NamedTuple):
    question: UserRequest
    answer: asyncio.Future[Response]


class Questions:
    def __init__(self, client: Client, documents: Documents) -> None:
        self._client, self._documents = client, documents
        self.open: dict[str, UserRequest] = {}
        """By id, the oldest first."""
        self.listeners: list[Callable[[], None]] = []
        """Called when a question opens or closes."""
        self.posted: dict[int, Posted] = {}
        """Those that the editor could not show, by the number that `keel.answer` takes."""
        # Not from 1, so that a number from before a restart is unlikely to name a new question.
        self._numbers = count(random.randrange(100, 900))

    async def ask(self, question: UserRequest) -> Response | None:
        id = str(uuid.uuid4())
        self.open[id] = question
        self._changed()
        try:
            return await self._by_request(id, question)
        finally:
            del self.open[id]
            self._changed()

    def answer(self, number: int, answer: Response) -> None:
        waiting = self.posted.pop(number).answer
        if not waiting.cancelled():
            waiting.set_result(answer)

    def _changed(self) -> None:
        for listener in self.listeners:
            listener()

    async def _by_request(self, id: str, question: UserRequest) -> Response | None:
        server, method = self._client.server, types.WINDOW_SHOW_MESSAGE_REQUEST
        shown = question.escaped()
        labels = [option.label for option in shown.options]
        path = question.path if isinstance(question, ApprovalRequest) else None
        params = QuestionParams(
            type=types.MessageType.Warning,
            message=_in_full(question, shown),
            actions=[types.MessageActionItem(title=label) for label in labels],
        )
        if self._client.shows_questions:
            params.keel = Asked(
                id=id,
                kind=question.kind,
                title=shown.title,
                detail=shown.detail,
                session=question.session,
                uri=self._documents.uri_of(path) if path else None,
            )
        try:
            chosen = await server.protocol.send_request_async(method, params, id)
        except asyncio.CancelledError:
            server.cancel_request(types.CancelParams(id=id))
            raise
        except JsonRpcException:
            return await self._by_command(question)
        if not chosen or chosen.title not in labels:
            return None
        choice = shown.options[labels.index(chosen.title)].id
        return Response(choice, well_formed(chosen.note.strip()))

    async def _by_command(self, question: UserRequest) -> Response:
        """Nothing is opened for it: that would take the focus from a user who is typing."""
        number, answer = next(self._numbers), asyncio.get_running_loop().create_future()
        posted = self.posted[number] = Posted(question, answer)
        # In one line, with the next step first, because a status line cuts it short.
        said = f"Keel waits. Answer with a code action ({number}: {gist(question)})."
        title = " ".join(question.title.split())
        is_said = question.kind == "question" or title in said
        self._client.tell(said if is_said else f"{said} {title}", types.MessageType.Warning)
        try:
            return await posted.answer
        finally:
            self.posted.pop(number, None)


def gist(question: UserRequest) -> str:
    """What a question is about, for a menu. It never passes a part off as the whole."""
    if isinstance(question, ApprovalRequest) and question.path:
        return f"change {_short(question.path.name)}"
    if question.kind == "save":
        return f"save {_short(question.detail)} to go on"
    return _short(question.detail if question.kind == "approval" else question.title)


def _short(text: str) -> str:
    whole = inert(text.strip())
    start = whole.partition("\n")[0][:_GIST_LENGTH]
    return whole if start == whole else f"[{len(whole):,} characters] {start}…"


def _in_full(question: UserRequest, shown: UserRequest) -> str:
    """The size comes first, because some editors cut a message short or join its lines."""
    detail, lines = question.detail, question.detail.count("\n") + 1
    size = f" ({lines} lines, {len(detail):,} characters)" if lines > 1 or len(detail) > 500 else ""
    return inert(f"{shown.title}{size}\n\n{shown.detail}")
