"""Sends a request to a model: encodes it, watches the stream for stalls, and decodes the reply."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Protocol

from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import ReplyPart
from keel.conversation.usage import Finish
from keel.gc_pause import gc_paused
from keel.providers import rejections
from keel.providers.endpoint import Endpoint
from keel.providers.errors import BadRequestError, TransientError
from keel.providers.failures import NetworkFailure, RequestFailure, to_provider_error
from keel.providers.wires.decoder import Decoder
from keel.providers.wires.encoder import Encoder

# A finished reply waits this long for its usage, and for the stream to free the connection.
_LINGER_SECONDS = 3
_END = object()


class StreamingClient(Protocol):
    def events(self, path: str, body: bytes) -> AsyncGenerator[object, None]:
        """Send one POST request and yield each event as parsed JSON.

        Raises a `RequestFailure`, or `ValueError` for an event that is not JSON.
        """

    async def close(self) -> None: ...


class ProviderConnection:
    """Keeps one SDK client for a provider, so that its connection is reused between steps."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._client: StreamingClient | None = None
        self._lock = asyncio.Lock()

    async def client(self) -> StreamingClient:
        async with self._lock:
            if self._client is None:
                self._client = await asyncio.to_thread(self._build)
            return self._client

    async def close(self) -> None:
        async with self._lock:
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


class ProviderAdapter:
    """Implements `Provider` by joining an encoder, a decoder and a connection."""

    def __init__(
        self, encoder: Encoder, decoder: type[Decoder], connection: ProviderConnection
    ) -> None:
        self.model = encoder.model
        self._encoder = encoder
        self._decoder = decoder
        self._connection = connection
        self._notices: list[str] = []

    def take_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        return notices

    def body(self, request: ModelRequest) -> bytes:
        return self._encoder.body(request)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ReplyPart | Finish, None]:
        self._connection.endpoint.check()
        original = encoder = self._encoder
        while True:
            has_started = False
            try:
                async with aclosing(self._send(encoder, request)) as fragments:
                    async for fragment in fragments:
                        # Only a successful response proves that the right field was dropped.
                        if not has_started and encoder is not original:
                            self._adopt(encoder)
                        has_started = True
                        yield fragment
                return
            except BadRequestError as error:
                if has_started:
                    raise
                corrected = encoder.without_rejected_option(request, error.server_message)
                if corrected is None:
                    raise
                encoder = corrected

    def _adopt(self, encoder: Encoder) -> None:
        """Use this encoder from now on, and save its rejected options for other processes."""
        endpoint = self._connection.endpoint
        if change := rejections.describe(encoder.rejected, since=self._encoder.rejected):
            path = rejections.cache_path(endpoint, self.model.id)
            self._notices.append(
                f"{self.model.name} does not accept {change}. Keel leaves that out for a week. "
                f"To try again sooner, delete {path} and restart."
            )
        self._encoder = encoder
        rejections.save_rejections(endpoint, self.model.id, encoder.rejected)

    async def _send(
        self, encoder: Encoder, request: ModelRequest
    ) -> AsyncGenerator[ReplyPart | Finish, None]:
        client = await self._connection.client()
        decoder = self._decoder(self.model, request)
        async with aclosing(client.events(encoder.path, encoder.body(request))) as events:
            while (fragments := await self._read_event(events, decoder)) is not None:
                for fragment in fragments:
                    yield fragment
        if decoder.stop is None:
            raise TransientError(f"The reply from {self.model.provider} was cut off. Try again.")
        for fragment in decoder.flush():
            yield fragment
        yield decoder.finish()

    async def _read_event(
        self, events: AsyncGenerator[object, None], decoder: Decoder
    ) -> list[ReplyPart] | None:
        """Return the fragments of the next event, or None at the end of the stream."""
        endpoint = self._connection.endpoint
        stall_seconds = endpoint.stall_seconds
        try:
            # This times events, not reads: keep-alive comments would reset a read timeout.
            timeout = min(stall_seconds, _LINGER_SECONDS) if decoder.stop else stall_seconds
            async with asyncio.timeout(timeout):
                event = await anext(events, _END)
            if event is _END or (decoder.stop and event == {"type": "ping"}):
                return None
            return list(decoder.feed(event))
        except TimeoutError:
            if decoder.stop:
                return None
            raise TransientError(
                f"{endpoint.provider} sent nothing for {stall_seconds:g} seconds. If the model is "
                f"just slow, raise {endpoint.describe_setting('options.chunkTimeout')}."
            ) from None
        except RequestFailure as failure:
            if decoder.stop and isinstance(failure, NetworkFailure):
                return None
            # The cause is dropped, since a traceback of it could show the key.
            raise to_provider_error(failure, endpoint, self.model.id) from None
        except (ValueError, RecursionError) as error:
            raise TransientError(
                f"{endpoint.provider} sent an event that is not part of the {endpoint.wire} API "
                f"({endpoint.redact(str(error))}). If it recurs, check "
                f"{endpoint.describe_setting('wire')}."
            ) from None
