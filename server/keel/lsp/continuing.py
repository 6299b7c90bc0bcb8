"""Offers to continue a turn that was cut short, at the start and when a session is opened."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from lsprotocol.types import MessageType

from keel.agent.sessions import recovery
from keel.conversation.errors import KeelError
from keel.conversation.events import Event, TurnStarted
from keel.lsp.outcomes import show_turn

if TYPE_CHECKING:
    from keel.lsp.window import Window


class Continuing:
    def __init__(self, window: "Window") -> None:
        self._window = window
        self._asking: asyncio.Task[None] | None = None
        window.service.subscribe(self._take)

    def offer(self, named: str | None) -> None:
        """With no session named, it is about the folder's last one."""
        self._withdraw()
        self._asking = self._window.tasks.start(self._ask(named))

    async def _ask(self, named: str | None) -> None:
        service = self._window.service
        with suppress(KeelError):  # The next prompt says what is wrong.
            if session := await recovery.cut_short(service, named):
                go_on = await recovery.offer_to_continue(service, session)
                self._asking = None
                if go_on is not None:
                    await self._settle(session, go_on)

    async def _settle(self, session: str, go_on: bool) -> None:
        window = self._window
        try:
            if go_on:
                window.make_current(session)
                window.changes_moved(session)
            await recovery.settle(window.service, session, go_on)
            if go_on:
                await show_turn(window, session)
        except KeelError as error:
            window.client.tell(str(error), MessageType.Error)

    def _take(self, event: Event) -> None:
        if isinstance(event, TurnStarted):  # The user has moved on.
            self._withdraw()

    def _withdraw(self) -> None:
        if self._asking:
            self._asking.cancel()
