"""Tells the user how turns are going: as progress that can be cancelled, and in messages."""

import asyncio
import uuid
from dataclasses import dataclass

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel import api
from keel.lsp.client import Client
from keel.lsp.documents import Documents
from keel.lsp.extension import DRAFTS_NOTIFICATION
from keel.lsp.messages import CancelResult
from keel.lsp.pages import Pages

_REPLY_WIDTH = 200


@dataclass(frozen=True, slots=True)
class _ProgressEnd:
    last_message: types.ShowMessageParams | None
    """The message that had last been shown when the turn ended."""


class TurnReporter:
    def __init__(
        self,
        keel: api.Keel,
        client: Client,
        documents: Documents,
        pages: Pages,
        tasks: api.BackgroundTasks,
    ) -> None:
        self._keel, self._client, self._documents = keel, client, documents
        self._pages, self._tasks = pages, tasks
        self._updates: dict[str, asyncio.Queue[str | _ProgressEnd]] = {}
        self._session_by_token: dict[types.ProgressToken, str] = {}

    def on_event(self, event: api.Event) -> None:
        match event:
            case api.ActivityChanged(session, activity):
                self._update_progress(session, activity)
            case api.Notice():
                self._client.show_warning(event.message)
            case api.TurnEnded(session, "failed", message):
                if not (self._client.has_chat and session == self._keel.sessions.current_id):
                    self._client.show_error(message)

    def did_cancel(self, params: types.WorkDoneProgressCancelParams) -> None:
        async def cancel(session: str) -> None:
            self.report_unsent(await self._keel.turns.cancel(session), returned_to_client=False)

        if session := self._session_by_token.get(params.token):
            self._tasks.start(cancel(session))

    async def show_turn(self, session: api.Session) -> None:
        """Open the transcript in an editor with no plugin, which would otherwise show nothing."""
        if self._pages.are_virtual or self._client.has_chat:
            return
        self.report_reply(session)
        await asyncio.sleep(0)  # The turn logs its prompt first, so that the file opens with it.
        uri = await self._pages.publish(api.TranscriptPage(session.id))
        if not self._documents.get(uri):  # Helix would open another split for each prompt.
            await self._client.show_document(uri, take_focus=False)

    def report_reply(self, session: api.Session) -> None:
        """When the turn ends, show the start of its last reply, which may be its only result."""

        async def report() -> None:
            ended, reply = await session.wait(), await session.last_reply()
            if ended and ended.outcome == "done" and reply is not None:
                self._client.show_message(api.truncate(reply, _REPLY_WIDTH) or "Done.")

        self._tasks.start(report())

    def report_unsent(self, drafts: list[api.Draft], returned_to_client: bool) -> None:
        """Make sure that the prompts which Stop took out of the queue are not lost."""
        if drafts and self._client.has_chat and not returned_to_client:
            self._client.notify(DRAFTS_NOTIFICATION, CancelResult(drafts))
        elif drafts and not self._client.has_chat:
            texts = "\n".join(draft.text for draft in drafts)
            self._client.show_warning(f"These queued prompts were not sent:\n{texts}")

    def report_auto_approve(self, session: str, on: bool) -> None:
        if activity := self._keel.activity.running.get(session):  # A title is sent only once.
            self._update_progress(session, None)
            self._update_progress(session, activity)
        if on:
            self._client.show_warning(
                "This session now auto-approves commands. "
                "In a sandbox that grants hosts and ports, never secrets or full access."
            )
        else:
            self._client.show_message("This session no longer auto-approves commands.")

    def offer_to_continue(self, session_id: str | None) -> None:
        async def offer() -> None:
            try:
                if session := await self._keel.turns.offer_to_continue(session_id):
                    await self.show_turn(session)
            except api.KeelError as error:
                self._client.show_error(str(error))

        self._tasks.start(offer())

    def _update_progress(self, session: str, activity: str | None) -> None:
        if activity is None:
            if updates := self._updates.pop(session, None):
                updates.put_nowait(_ProgressEnd(self._client.last_message))
        elif self._client.has("window.work_done_progress"):
            if session not in self._updates:
                self._updates[session] = asyncio.Queue()
                self._tasks.start(self._show_progress(session, self._updates[session]))
            self._updates[session].put_nowait(api.escape_for_message(activity))

    async def _show_progress(
        self, session: str, updates: asyncio.Queue[str | _ProgressEnd]
    ) -> None:
        server, token = self._client.server, str(uuid.uuid4())
        try:
            await server.window_work_done_progress_create_async(
                types.WorkDoneProgressCreateParams(token=token)
            )
        except JsonRpcException:
            return  # The client has declined, and the token must not be used.

        def send(value: object) -> None:
            server.progress(types.ProgressParams(token=token, value=value))

        auto_approves = await (await self._keel.sessions.get(session)).auto_approves()
        title = "Keel (auto-approving commands)" if auto_approves else "Keel"
        first = await updates.get()
        assert isinstance(first, str)
        send(types.WorkDoneProgressBegin(title=title, cancellable=True, message=first))
        self._session_by_token[token], outcome = session, None
        try:
            while isinstance(update := await updates.get(), str):
                send(types.WorkDoneProgressReport(cancellable=True, message=update))
            # An end with no message would clear Helix's status line, which says how the turn went.
            if (shown := self._client.last_message) and shown is not update.last_message:
                outcome = shown.message
        finally:
            del self._session_by_token[token]
            send(types.WorkDoneProgressEnd(message=outcome))
