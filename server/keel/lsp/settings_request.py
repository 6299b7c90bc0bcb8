"""Requests the editor's settings. A prompt waits for them, since they may hold a deny rule."""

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
        self._on_settings: Callable[[Any], None] = lambda _: None
        self._latest_request: object = None
        self._settled = asyncio.Event()
        self._settled.set()
        self._failure: str | None = None

    def send(self, on_settings: Callable[[Any], None]) -> None:
        """Ask the editor, and give its answer to `on_settings` unless newer settings have come."""
        self._on_settings, self._latest_request, self._failure = on_settings, object(), None
        self._settled.clear()
        self._tasks.start(self._ask(self._latest_request))

    def supersede(self) -> None:
        """Stop waiting, because the editor has sent its settings by itself."""
        self._latest_request = self._failure = None
        self._settled.set()

    async def wait(self) -> None:
        """Return once the editor's settings are known. Raise `KeelError` if it gives none."""
        if self._failure:
            self.send(self._on_settings)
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
        if request is self._latest_request:
            self._failure = failure
            self._settled.set()
            for settings in sections or ():
                if settings is not None:
                    self._on_settings(settings)
