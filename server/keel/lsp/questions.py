"""Puts Keel's requests to the user: in a dialog, or by code action where the editor has none."""

import asyncio
import random
import uuid
from collections.abc import Awaitable, Callable
from itertools import count
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.api import (
    ApprovalRequest,
    KeelError,
    Response,
    UserRequest,
    escape_for_message,
    sanitize_unicode,
)
from keel.lsp.client import Client
from keel.lsp.documents import Documents
from keel.lsp.extension import QuestionDetails, QuestionParams

_SUMMARY_LENGTH = 60


class PostedRequest(NamedTuple):
    request: UserRequest
    response: asyncio.Future[Response]


class Questions:
    def __init__(
        self,
        client: Client,
        documents: Documents,
        other_title: Callable[[str | None], Awaitable[str | None]],
    ) -> None:
        """`other_title` gives a session's title, or None if it is the current session."""
        self._client, self._documents, self._other_title = client, documents, other_title
        self.posted: dict[int, PostedRequest] = {}
        """The requests that the editor could not show, by the number that `keel.answer` takes."""
        # Starting at random makes it unlikely that a number from before a restart is reused.
        self._numbers = count(random.randrange(100, 900))

    async def ask(self, request: UserRequest) -> Response | None:
        server, id, shown = self._client.server, str(uuid.uuid4()), request.escaped()
        session_title = await self._other_title(request.session)
        labels = [option.label for option in shown.options]
        params = QuestionParams(
            type=types.MessageType.Warning,
            message=_full_message(request, session_title),
            actions=[types.MessageActionItem(title=label) for label in labels],
        )
        if self._client.shows_questions:
            params.keel = self._details(id, shown, session_title)
        try:
            method = types.WINDOW_SHOW_MESSAGE_REQUEST
            answer = await server.protocol.send_request_async(method, params, id)
        except asyncio.CancelledError:
            server.cancel_request(types.CancelParams(id=id))
            raise
        except JsonRpcException:
            return await self._post(request, session_title)
        if not answer or answer.title not in labels:
            return None
        option = shown.options[labels.index(answer.title)]  # LSP answers with the title alone.
        return Response(option.id, sanitize_unicode(answer.note.strip()))

    def request_numbered(self, number: int) -> UserRequest:
        if number not in self.posted:
            raise KeelError(
                f"Question {number} is not open. `keel.showQuestion` shows the one that is."
            )
        return self.posted[number].request

    def answer(self, number: int, choice: int, note: str) -> None:
        options = self.request_numbered(number).options
        if not 1 <= choice <= len(options):
            raise KeelError(f"Question {number} has the choices 1 to {len(options)}.")
        if not (response := self.posted.pop(number).response).cancelled():
            response.set_result(Response(options[choice - 1].id, sanitize_unicode(note.strip())))

    def _details(self, id: str, shown: UserRequest, session_title: str | None) -> QuestionDetails:
        details = QuestionDetails(
            id=id,
            kind=shown.kind,
            title=shown.title,
            detail=shown.detail,
            options=list(shown.options),
            session=shown.session,
            session_title=session_title,
        )
        if isinstance(shown, ApprovalRequest):
            details.call_id = shown.call_id
            details.uri = self._documents.uri_of(shown.path) if shown.path else None
        return details

    async def _post(self, request: UserRequest, session_title: str | None) -> Response:
        """Nothing is opened for it, since that would take the focus from a user who is typing."""
        number, response = next(self._numbers), asyncio.get_running_loop().create_future()
        posted = self.posted[number] = PostedRequest(request, response)
        # It is one line with the next step first, because a status line cuts it short.
        message = f"Keel waits. Answer with a code action ({number}: {summarize(request)})."
        title = " ".join(request.title.split())
        if request.kind != "question" and title not in message:
            message += f" {title}"
        if session_title:
            message += f" (Session: {session_title})"
        self._client.show_message(message, types.MessageType.Warning)
        try:
            return await posted.response
        finally:
            self.posted.pop(number, None)


def summarize(request: UserRequest) -> str:
    """Say what a request is about, for a menu. A shortened text says how long the whole is."""
    if isinstance(request, ApprovalRequest):
        return f"change {_shorten(request.path.name)}" if request.path else _shorten(request.detail)
    return (
        f"save {_shorten(request.detail)} to go on"
        if request.kind == "save"
        else _shorten(request.title)
    )


def _shorten(text: str) -> str:
    whole = escape_for_message(text.strip())
    start = whole.partition("\n")[0][:_SUMMARY_LENGTH]
    return whole if start == whole else f"[{len(whole):,} characters] {start}…"


def _full_message(request: UserRequest, session_title: str | None) -> str:
    """The size comes before the detail, because some editors cut a message short."""
    shown, length, lines = request.escaped(), len(request.detail), request.detail.count("\n") + 1
    size = f" ({lines} lines, {length:,} characters)" if lines > 1 or length > 500 else ""
    session = f" (Session: {session_title})" if session_title else ""
    return escape_for_message(f"{shown.title}{size}{session}\n\n{shown.detail}")
