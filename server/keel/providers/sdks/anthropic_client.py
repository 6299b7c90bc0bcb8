"""Anthropic's SDK, for the Messages format."""

from collections.abc import AsyncGenerator, AsyncIterator
from importlib import import_module
from typing import Any, TypeVar

import anthropic
from anthropic._streaming import ServerSentEvent

from keel.providers.endpoint import Endpoint
from keel.providers.errors import ProviderError
from keel.providers.failures import ServerFailure
from keel.providers.sdks import http

# For each cloud: the module that its extra installs, its base error class and its login command.
_CLOUD_AUTH = {
    "bedrock": ("botocore.exceptions", "BotoCoreError", "aws login"),
    "vertex": (
        "google.auth.exceptions",
        "GoogleAuthError",
        "gcloud auth application-default login",
    ),
}

_Event = TypeVar("_Event")


class _StreamWithPings(anthropic.AsyncStream[_Event]):
    """Passes on pings, which the SDK drops. They are all that arrives during a long tool call."""

    async def _iter_events(self) -> AsyncIterator[ServerSentEvent]:
        async for event in super()._iter_events():
            if event.event == "ping":
                yield ServerSentEvent(event="alive", data='{"type": "ping"}')
            else:
                yield event


class AnthropicClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._headers = http.explicit_headers(endpoint, "anthropic", anthropic.omit)
        self._endpoint = endpoint
        self._sign_in_errors = _sign_in_errors(endpoint)
        self._sdk = _sdk(endpoint)

    async def events(self, path: str, body: bytes) -> AsyncGenerator[object, None]:
        try:
            stream = await self._sdk.post(
                path,
                cast_to=object,
                **http.request_payload(self._endpoint, body),
                options={"headers": self._headers},
                stream=True,
                stream_cls=_StreamWithPings[object],
            )
            async with stream:
                await http.require_stream(stream.response)
                async for event in stream:
                    yield event
        except anthropic.APIStatusError as error:
            raise ServerFailure(error.body, error.status_code, error.response.headers) from None
        except anthropic.APIConnectionError as error:
            raise http.to_network_failure(error.__cause__) from None
        except self._sign_in_errors as error:
            endpoint = self._endpoint
            raise ProviderError(
                f"Cannot sign in to {endpoint.provider} ({endpoint.redact(str(error))}). "
                f"Run `{_CLOUD_AUTH[endpoint.provider][2]}`, or set {endpoint.key_locations}."
            ) from None

    async def close(self) -> None:
        await self._sdk.close()


def _sign_in_errors(endpoint: Endpoint) -> tuple[type[Exception], ...]:
    if (name := endpoint.provider) not in _CLOUD_AUTH:
        return ()
    module, base, _ = _CLOUD_AUTH[name]
    try:
        # The SDK itself raises `RuntimeError` when it finds no credentials.
        return getattr(import_module(module), base), RuntimeError
    except ImportError:
        raise ProviderError(
            f"{name} needs more packages. Install `anthropic[{name}]` where Keel is installed."
        ) from None


def _sdk(
    endpoint: Endpoint,
) -> anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex:
    common: dict[str, Any] = {
        "max_retries": 0,
        "timeout": http.TIMEOUT,
        "open_telemetry": False,
        "http_client": http.create_client(endpoint),
    }
    if endpoint.provider == "bedrock":
        key = endpoint.headers.get("authorization", "").removeprefix("Bearer ")
        return anthropic.AsyncAnthropicBedrock(
            api_key=key or None,
            aws_profile=None if key else endpoint.options.profile,
            aws_region=endpoint.required_options["region"],
            base_url=endpoint.url or None,
            **common,
        )
    if endpoint.provider == "vertex":
        # It looks for credentials only when a request has no `authorization` header.
        return anthropic.AsyncAnthropicVertex(
            region=endpoint.required_options["region"],
            project_id=endpoint.required_options["project"],
            base_url=endpoint.url or None,
            **common,
        )
    return anthropic.AsyncAnthropic(
        api_key=http.PLACEHOLDER_KEY,
        base_url=endpoint.root_url,
        default_query=endpoint.query,
        **common,
    )
