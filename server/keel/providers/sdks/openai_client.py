"""OpenAI's SDK, for the Responses and Chat formats."""

import re
from collections.abc import AsyncGenerator
from typing import Any

import openai

from keel.providers.endpoint import Endpoint
from keel.providers.failures import ServerFailure
from keel.providers.sdks import http

_PATHS = {"responses": "/responses", "chat": "/chat/completions"}


class OpenAIClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._headers = http.explicit_headers(endpoint, "openai", openai.omit)
        self._endpoint = endpoint
        common: dict[str, Any] = {
            "api_key": http.PLACEHOLDER_KEY,
            "max_retries": 0,
            "timeout": http.TIMEOUT,
            "http_client": http.create_client(endpoint),
        }
        self._sdk = (
            _azure_sdk(endpoint, common)
            if endpoint.provider == "azure"
            else openai.AsyncOpenAI(base_url=endpoint.base, default_query=endpoint.query, **common)
        )

    async def events(self, path: str, body: bytes) -> AsyncGenerator[object, None]:
        try:
            stream = await self._sdk.post(
                path,
                cast_to=object,
                **http.request_payload(self._endpoint, body),
                options={"headers": self._headers},
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with stream:
                await http.require_stream(stream.response)
                async for event in stream:
                    yield event
        except openai.APIStatusError as error:
            raise ServerFailure(error.body, error.status_code, error.response.headers) from None
        except openai.APIConnectionError as error:
            raise http.to_network_failure(error.__cause__) from None
        except openai.APIError as error:
            raise ServerFailure(error.body) from None

    async def close(self) -> None:
        await self._sdk.close()


def _azure_sdk(endpoint: Endpoint, common: dict[str, Any]) -> openai.AsyncOpenAI:
    """Build a client for Azure's versioned API under /openai, or its unversioned /openai/v1."""
    # Azure's portal shows the URL of a whole request, including the deployment and the version.
    address = endpoint.base
    match = re.search(r"/openai(/v1|/deployments/[^/]+)?(/responses|/chat/completions)?$", address)
    resource = address[: match.start()] if match else address
    version = endpoint.api_version
    # A version that was given for another path may be older than the API that Keel calls.
    if not version and match and match[2] == _PATHS.get(endpoint.wire):
        version = endpoint.query.get("api-version", "")
    if version not in ("", "v1") and not (match and match[1] == "/v1"):
        return openai.AsyncAzureOpenAI(azure_endpoint=resource, api_version=version, **common)
    query = {"api-version": version} if version == "preview" else None
    return openai.AsyncOpenAI(base_url=f"{resource}/openai/v1", default_query=query, **common)
