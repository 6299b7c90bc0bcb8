"""Anthropic's SDK, for the Messages format."""

from collections.abc import AsyncGenerator

import anthropic

from keel.providers.endpoint import Endpoint
from keel.providers.faults import ServerFault
from keel.providers.sdks import http


class AnthropicClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._headers = http.own_headers(endpoint, "anthropic", anthropic.omit)
        self._sdk = anthropic.AsyncAnthropic(
            api_key=http.UNUSED_KEY,
            base_url=endpoint.root,
            max_retries=0,
            timeout=http.TIMEOUT,
            open_telemetry=False,
            http_client=anthropic.DefaultAsyncHttpxClient(**http.CLIENT_OPTIONS),
        )

    async def events(self, path: str, body: bytes) -> AsyncGenerator[object, None]:
        try:
            stream = await self._sdk.post(
                path,
                cast_to=object,
                content=body,
                options={"headers": self._headers},
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            async with stream:
                await http.require_stream(stream.response)
                async for event in stream:
                    yield event
        except anthropic.APIStatusError as error:
            raise ServerFault(error.body, error.status_code, error.response.headers) from None
        except anthropic.APIConnectionError as error:
            raise http.network_fault(error.__cause__) from None

    async def close(self) -> None:
        await self._sdk.close()
