"""Shows each turn as work in progress that the user can cancel."""

import asyncio
import uuid
from dataclasses import dataclass

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.agent.service import Service
from keel.lsp.client import Client, inert
from keel.lsp.tasks import Tasks


@dataclass(frozen=True, slots=True)
class _End:
    last_told: types.ShowMessageParams | None
    """When the turn ended."""


class Progress:
    def __init__(self, client: Client, service: Service, tasks: Tasks) -> None:
        self._client, self._service, self._tasks = client, service, tasks
        self._updates: dict[str, asyncio.Queue[str | _End]] = {}
        self._sessions: dict[types.ProgressToken, str] = {}

    def report(self, session: str, words: str | None) -> None:
        """None ends it."""
        if not self._client.has("window.work_done_progress"):
            return
        if session not in self._updates:
            if words is None:
                return
            updates = self._updates[session] = asyncio.Queue()
            self._tasks.start(self._show(session, updates))
        self._updates[session].put_nowait(
            _End(self._client.last_told) if words is None else inert(words)
        )
        if words is None:
            del self._updates[session]

    def did_cancel(self, params: types.WorkDoneProgressCancelParams) -> None:
        if session := self._sessions.get(params.token):
            self._tasks.start(self._service.cancel(session))

    async def _show(self, session: str, updates: asyncio.Queue[str | _End]) -> None:
        server, token = self._client.server, str(uuid.uuid4())
        try:
            await server.window_work_done_progress_create_async(
                types.WorkDoneProgressCreateParams(token=token)
            )
        except JsonRpcException:
            return  # The client has declined, and the token must not be used.

        def send(value: object) -> None:
            server.progress(types.ProgressParams(token=token, value=value))

        first = await updates.get()
        title = "Keel" + " (commands run unasked)" * await self._service.is_unasked(session)
        assert isinstance(first, str)
        send(types.WorkDoneProgressBegin(title=title, cancellable=True, message=first))
        self._sessions[token], outcome = session, None
        try:
            while isinstance(update := await updates.get(), str):
                send(types.WorkDoneProgressReport(cancellable=True, message=update))
            # An end with no words clears Helix's status line, and with it how the turn went.
            if (told := self._client.last_told) and told is not update.last_told:
                outcome = told.message
        finally:
            del self._sessions[token]
            send(types.WorkDoneProgressEnd(message=outcome))
