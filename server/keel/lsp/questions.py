"""Puts Keel's requests to the user: in a dialog, or by code action where the editor has none."""

import asyncio
import random
import uuid
from collections.abc import Awaitable, Callable
from itertools import count
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel import api
from keel.lsp.client import Client
from keel.lsp.documents import Documents
from keel.lsp.extension import QuestionDetails, QuestionParams

_SUMMARY_LENGTH = 60


class PostedRequest(NamedTuple):
    request: api.UserRequest
    response: asyncio.Future[api.Response]


class Questions:
    def __init__(
        self,
        client: Client,
        documents: Documents,
        title_unless_current: Callable[[str | None], Awaitable[str | None]],
    ) -> None:
        self._client, self._documents, self._title_unless_current = (
            client,
            documents,
            title_unless_current,
        )
        self.posted: dict[int, PostedRequest] = {}
        """The requests that the editor could not show, by the number that `keel.answer` takes."""
        # Starting at random makes it unlikely that a number from before a restart is reused.
        self._numbers = count(random.randrange(100, 900))

    async def ask(self, request: api.UserRequest) -> api.Response | None:
        server = self._client.server
        id = str(uuid.uuid4())
        escaped = request.escaped()
        session_title = await self._title_unless_current(request.session)
        labels = [option.label for option in escaped.options]
        params = QuestionParams(
            type=types.MessageType.Warning,
            message=_full_message(request, session_title),
            actions=[types.MessageActionItem(title=label) for label in labels],
        )
        if self._client.shows_questions:
            params.keel = self._details(id, escaped, session_title)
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
        option = escaped.options[labels.index(answer.title)]  # LSP answers with the title alone.
        return api.Response(option.id, api.sanitize_unicode(answer.note.strip()))

    def request_numbered(self, number: int) -> api.UserRequest:
        if number not in self.posted:
            raise api.KeelError(
                f"Question {number} is not open. `keel.showQuestion` shows the one that is."
            )
        return self.posted[number].request

    def answer(self, number: int, choice: int, note: str) -> None:
        options = self.request_numbered(number).options
        if not 1 <= choice <= len(options):
            raise api.KeelError(f"Question {number} has the choices 1 to {len(options)}.")
        if not (response := self.posted.pop(number).response).cancelled():
            response.set_result(
                api.Response(options[choice - 1].id, api.sanitize_unicode(note.strip()))
            )

    def _details(
        self, id: str, escaped: api.UserRequest, session_title: str | None
    ) -> QuestionDetails:
        details = QuestionDetails(
            id=id,
            kind=escaped.kind,
            title=escaped.title,
            detail=escaped.detail,
            options=list(escaped.options),
            session=escaped.session,
            session_title=session_title,
        )
        if isinstance(escaped, api.ApprovalRequest):
            details.call_id = escaped.call_id
            details.uri = self._documents.uri_of(escaped.path) if escaped.path else None
        return details

    async def _post(self, request: api.UserRequest, session_title: str | None) -> api.Response:
        """Wait for an answer by code action. Opening a page would interrupt a typing user."""
        number, response = next(self._numbers), asyncio.get_running_loop().create_future()
        posted = self.posted[number] = PostedRequest(request, response)
        # It is one line with the next step first, because a status line truncates it.
        message = f"Keel waits. Answer with a code action ({number}: {summarize(request)})."
        title = " ".join(request.title.split())
        if request.kind != "question" and title not in message:
            message += f" {title}"
        if session_title:
            message += f" (Session: {session_title})"
        self._client.show_warning(message)
        try:
            return await posted.response
        finally:
            self.posted.pop(number, None)


def summarize(request: api.UserRequest) -> str:
    """Say what a request is about, for a menu. A shortened text says how long the whole is."""
    if isinstance(request, api.ApprovalRequest):
        return f"change {_shorten(request.path.name)}" if request.path else _shorten(request.detail)
    if request.kind == "save":
        return f"save {_shorten(request.detail)} to go on"
    return _shorten(request.title)


def _shorten(text: str) -> str:
    whole = api.escape_for_message(text.strip())
    start = whole.partition("\n")[0][:_SUMMARY_LENGTH]
    return whole if start == whole else f"[{len(whole):,} characters] {start}…"


def _full_message(request: api.UserRequest, session_title: str | None) -> str:
    """Return the dialog's text. The size comes first, because some editors truncate a message."""
    escaped = request.escaped()
    length = len(request.detail)
    lines = request.detail.count("\n") + 1
    size = f" ({lines} lines, {length:,} characters)" if lines > 1 or length > 500 else ""
    session = f" (Session: {session_title})" if session_title else ""
    return api.escape_for_message(f"{escaped.title}{size}{session}\n\n{escaped.detail}")
