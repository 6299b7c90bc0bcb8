"""Ollama's own API, whose stream of JSON lines neither SDK reads."""

import json
from collections.abc import AsyncGenerator

from keel.providers.endpoint import Endpoint
from keel.providers.failures import ServerFailure
from keel.providers.sdks import http


class OllamaClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._root = endpoint.root_url
        self._headers = {"content-type": "application/json"} | endpoint.headers
        self._client = http.create_client(endpoint)

    async def events(self, path: str, body: bytes) -> AsyncGenerator[object, None]:
        try:
            async with self._client.stream(
                "POST", self._root + path, content=body, headers=self._headers, timeout=http.TIMEOUT
            ) as response:
                if not response.is_success:
                    await response.aread()
                    status = response.status_code
                    raise ServerFailure(http.parse_response(response), status, response.headers)
                # The library's own `aiter_lines` would also split at U+2028 inside a string.
                unfinished = bytearray()
                async for chunk in response.aiter_bytes():
                    unfinished += chunk
                    if b"\n" in chunk:
                        *lines, unfinished = unfinished.split(b"\n")
                        for line in filter(None, lines):
                            yield json.loads(line)
        except http.NETWORK_ERRORS as error:
            raise http.to_network_failure(error) from None

    async def close(self) -> None:
        await self._client.aclose()
