"""Sends a client with a chat its three notifications, each as soon as it is out of date."""

from functools import partial

import msgspec
from msgspec import Struct

from keel.conversation.events import Event, Printed, Streamed
from keel.lsp.chat.status import Status, status_of
from keel.lsp.extension import CHANGES_NOTICE, CHAT_NOTICE, STATUS_NOTICE
from keel.lsp.tasks import Throttle
from keel.lsp.window import Window

_PAUSE_SECONDS = 0.02


class Feed:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._sent: Status | None = None
        throttled = partial(Throttle, window.tasks, _PAUSE_SECONDS)
        # Apart, so that looking up a model's window never holds back its text.
        self._chat, self._status = throttled(self._send_chat), throttled(self._send_status)
        self._changes = throttled(self._send_changes)

    def start(self) -> None:
        window = self._window
        window.service.subscribe(self._take)
        window.listeners += (self._chat.soon, self._status.soon)
        window.change_listeners.append(self._changes.soon)
        window.questions.listeners += (self._chat.soon, self._status.soon)
        window.activity.listeners.append(lambda *_: self._status.soon())
        window.changed()

    def _take(self, event: Event) -> None:
        if event.session == self._window.current:
            self._chat.soon()
            if not isinstance(event, Streamed | Printed):
                self._status.soon()

    async def _send_chat(self) -> None:
        window, shown = self._window, None
        if session := await window.current_session():
            shown = session, await window.pages.contents.transcript(session.id)
        is_asking = any(each.session == window.current for each in window.questions.open.values())
        if changes := window.chat.changes(shown, is_asking):
            self._notify(CHAT_NOTICE, changes)
            if changes.reset:
                self._sent = None
                self._status.soon()

    async def _send_status(self) -> None:
        if (status := await status_of(self._window)) != self._sent:
            self._sent = status
            self._notify(STATUS_NOTICE, status)

    async def _send_changes(self) -> None:
        self._window.client.server.protocol.notify(CHANGES_NOTICE, {})

    def _notify(self, method: str, params: Struct) -> None:
        self._window.client.server.protocol.notify(method, msgspec.to_builtins(params))
