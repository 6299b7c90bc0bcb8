"""One SDK client for each provider, so that its connection outlives a step."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Protocol

from keel.gc_pause import gc_paused
from keel.providers.endpoint import Endpoint


class StreamingClient(Protocol):
    def events(self, path: str, body: bytes) -> AsyncGenerator[object, None]:
        """Posts once and yields each event as parsed JSON.

        Raises a `RequestFailure`, or `ValueError` for an event that is not JSON.
        """

    async def close(self) -> None: ...


class ProviderConnection:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._client: StreamingClient | None = None
        self._building = asyncio.Lock()

    async def client(self) -> StreamingClient:
        async with self._building:
            if self._client is None:
                self._client = await asyncio.to_thread(self._build)
            return self._client

    async def close(self) -> None:
        async with self._building:
            if self._client is not None:
                await self._client.close()
                self._client = None

    def _build(self) -> StreamingClient:
        self.endpoint = endpoint = self.endpoint.with_keyring_key()
        with gc_paused():
            if endpoint.wire == "messages":
                from keel.providers.sdks.anthropic_client import AnthropicClient

                return AnthropicClient(endpoint)
            from keel.providers.sdks.openai_client import OpenAIClient

            return OpenAIClient(endpoint)


class OllamaConnection(ProviderConnection):
    """A connection to Ollama's own API."""

    def _build(self) -> StreamingClient:
        from keel.providers.sdks.ollama_client import OllamaClient

        self.endpoint = self.endpoint.with_keyring_key()
        return OllamaClient(self.endpoint)
