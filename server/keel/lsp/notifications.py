"""Sends a client with a chat its notifications, each as soon as it is out of date."""

from keel import api
from keel.lsp.client import Client
from keel.lsp.extension import CHANGES_NOTIFICATION, CHAT_NOTIFICATION, STATUS_NOTIFICATION

_INTERVAL_SECONDS = 0.02


class ChatNotifier:
    def __init__(self, keel: api.Keel, client: Client, tasks: api.BackgroundTasks) -> None:
        self._keel, self._client = keel, client
        self._sent_status: api.Status | None = None
        # They are separate so that looking up a model's context window never holds back its text.
        self._chat = api.Throttle(tasks, _INTERVAL_SECONDS, self._send_chat)
        self._status = api.Throttle(tasks, _INTERVAL_SECONDS, self._send_status)
        self._changes = api.Throttle(tasks, _INTERVAL_SECONDS, self._send_changes)
        keel.events.subscribe(self._on_event)
        self._on_event(api.StatusChanged())

    def _on_event(self, event: api.Event) -> None:
        is_current = event.session == self._keel.sessions.current_id
        if is_current or isinstance(event, api.StatusChanged | api.CurrentSessionChanged):
            self._chat.schedule()
        if not isinstance(
            event, api.ReplyFragment | api.TextDelta | api.ReasoningDelta | api.CommandOutput
        ):
            self._status.schedule()
        if isinstance(event, api.ChangesUpdated):
            self._changes.schedule()

    async def _send_chat(self) -> None:
        if update := await self._keel.chat.next_update():
            self._client.notify(CHAT_NOTIFICATION, update)
            if update.reset:
                self._sent_status = None
                self._status.schedule()

    async def _send_status(self) -> None:
        if (status := await self._keel.status()) != self._sent_status:
            self._sent_status = status
            self._client.notify(STATUS_NOTIFICATION, status)

    async def _send_changes(self) -> None:
        self._client.notify(CHANGES_NOTIFICATION, {})
