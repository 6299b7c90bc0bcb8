"""A model behind a wire format: encode, send, watch the stream, decode."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import ReplyPart
from keel.conversation.usage import Finish
from keel.providers import rejections
from keel.providers.connection import ProviderConnection
from keel.providers.errors import BadRequestError, TransientError
from keel.providers.failures import NetworkFailure, RequestFailure, to_provider_error
from keel.providers.wires.decoder import Decoder
from keel.providers.wires.encoder import Encoder

# How long a finished reply waits for its usage, and for the end that frees the connection.
_LINGER_SECONDS = 3
_END = object()


class ProviderAdapter:
    """Implements `Provider`."""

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
        usual = encoder = self._encoder
        while True:
            has_begun = False
            try:
                async with aclosing(self._exchange(encoder, request)) as fragments:
                    async for fragment in fragments:
                        # Only an answer proves that the right field was dropped.
                        if not has_begun and encoder is not usual:
                            self._adopt(encoder)
                        has_begun = True
                        yield fragment
                return
            except BadRequestError as error:
                if has_begun or not (
                    corrected := encoder.without_rejected_option(request, error.server_message)
                ):
                    raise
                encoder = corrected

    def _adopt(self, encoder: Encoder) -> None:
        """Use this encoder from now on, and have other processes start with what it has learned."""
        endpoint = self._connection.endpoint
        if change := rejections.describe_change(self._encoder.rejected, encoder.rejected):
            path = rejections.file_of(endpoint, self.model.id)
            self._notices.append(
                f"{self.model.name} does not accept {change}. Keel does without for a week. "
                f"To try again sooner, delete {path} and restart."
            )
        self._encoder = encoder
        rejections.save_rejections(endpoint, self.model.id, encoder.rejected)

    async def _exchange(
        self, encoder: Encoder, request: ModelRequest
    ) -> AsyncGenerator[ReplyPart | Finish, None]:
        client = await self._connection.client()
        decoder = self._decoder(self.model, request)
        async with aclosing(client.events(encoder.path, encoder.body(request))) as events:
            while (fragments := await self._next(events, decoder)) is not None:
                for fragment in fragments:
                    yield fragment
        if decoder.stop is None:
            raise TransientError(f"The reply from {self.model.provider} was cut off. Try again.")
        for fragment in decoder.flush():
            yield fragment
        yield decoder.finish()

    async def _next(
        self, events: AsyncGenerator[object, None], decoder: Decoder
    ) -> list[ReplyPart] | None:
        """The fragments of the next event; None at the end of the stream."""
        endpoint = self._connection.endpoint
        stall = endpoint.stall_seconds
        try:
            # This times events, not reads: keep-alive comments would reset a read timeout.
            async with asyncio.timeout(min(stall, _LINGER_SECONDS) if decoder.stop else stall):
                event = await anext(events, _END)
            if event is _END or (decoder.stop and event == {"type": "ping"}):
                return None
            return list(decoder.feed(event))
        except TimeoutError:
            if decoder.stop:
                return None
            raise TransientError(
                f"{endpoint.provider} sent nothing for {stall:g} seconds. If the model is just "
                f"slow, raise {endpoint.describe_setting('options.chunkTimeout')}."
            ) from None
        except RequestFailure as fault:
            if decoder.stop and isinstance(fault, NetworkFailure):
                return None
            # The cause is dropped, since a traceback of it could show the key.
            raise to_provider_error(fault, endpoint, self.model.id) from None
        except (ValueError, RecursionError) as error:
            raise TransientError(
                f"{endpoint.provider} sent an event that is not part of the {endpoint.wire} API "
                f"({endpoint.redact(str(error))}). If it recurs, check "
                f"{endpoint.describe_setting('wire')}."
            ) from None
