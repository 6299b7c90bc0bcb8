"""The request for the editor's settings. A prompt waits for it, since they may hold a deny."""

import asyncio
from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from keel.api import BackgroundTasks, KeelError
from keel.lsp.client import Client

SECTION = "keel"
WAIT_SECONDS = 10


class SettingsRequest:
    def __init__(self, client: Client, tasks: BackgroundTasks) -> None:
        self._client, self._tasks = client, tasks
        self._take: Callable[[Any], None] = lambda _: None
        self._latest: object = None
        self._settled = asyncio.Event()
        self._settled.set()
        self._failure: str | None = None

    def send(self, take: Callable[[Any], None]) -> None:
        """Ask the editor, and give its answer to `take` unless newer settings have come."""
        self._take, self._latest, self._failure = take, object(), None
        self._settled.clear()
        self._tasks.start(self._ask(self._latest))

    def supersede(self) -> None:
        """Stop waiting, because the editor has sent its settings unasked."""
        self._latest = self._failure = None
        self._settled.set()

    async def wait(self) -> None:
        """Return once the editor's settings are known. Raises `KeelError`."""
        if self._failure:
            self.send(self._take)
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while not self._settled.is_set():
                    await self._settled.wait()
        except TimeoutError:
            self._failure = f"it gave no answer in {WAIT_SECONDS} seconds"
        if self._failure:
            raise KeelError(
                f"Keel asked the editor for its `{SECTION}` settings, and {self._failure}. "
                "They may hold permission rules, so nothing was sent. Try again."
            )

    async def _ask(self, request: object) -> None:
        params = types.ConfigurationParams(items=[types.ConfigurationItem(section=SECTION)])
        sections, failure = None, None
        try:
            sections = await self._client.server.workspace_configuration_async(params)
        except JsonRpcException as error:
            if error.code != JsonRpcMethodNotFound.CODE:  # Such an editor has no settings to give.
                failure = f"it answered with an error: {error.message}"
        if request is self._latest:
            self._failure = failure
            self._settled.set()
            for settings in sections or ():
                if settings is not None:
                    self._take(settings)
