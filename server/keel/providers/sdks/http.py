"""What the two SDKs have in common: the HTTP library under them."""

import json
from typing import Any, TypeVar

import httpx2

from keel.providers.endpoint import Endpoint, environment_headers
from keel.providers.faults import NetworkFault, NotAStreamFault, ServerFault
from keel.providers.presets import CLOUDS, PRESETS

Omit = TypeVar("Omit")

# Given no key, an SDK looks for one of the user's. This one is never sent.
UNUSED_KEY = "unused"
# The adapter watches for stalls.
TIMEOUT = httpx2.Timeout(None, connect=10)


def client(endpoint: Endpoint) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        # By default a connection is dropped after 5 idle seconds, which many a tool call takes.
        limits=httpx2.Limits(max_connections=100, keepalive_expiry=120),
        # A redirect would take the prompt to a host that the user did not name.
        follow_redirects=False,
        **endpoint.network(),
    )


def payload(endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    """A cloud's client moves the model from the body to the path, so it needs the body parsed."""
    return {"body": json.loads(body)} if endpoint.provider in CLOUDS else {"content": body}


def own_headers(endpoint: Endpoint, vendor: str, omit: Omit) -> dict[str, str | Omit]:
    """An SDK sends its vendor's headers from the environment to any host, unless told not to."""
    ambient = ["authorization", *environment_headers(PRESETS[vendor])]
    return {**dict.fromkeys(ambient, omit), **endpoint.headers}


async def require_stream(response: httpx2.Response) -> None:
    """Some gateways answer 200 with a bare error, which the SDKs read as an empty stream."""
    if not response.headers.get("content-type", "").startswith(("application/json", "text/html")):
        return
    try:
        await response.aread()
        body = response.json()
    except httpx2.HTTPError as error:
        raise network_fault(error) from None
    except ValueError:
        body = None
    match body:
        case {"error": _} | [{"error": _}]:
            raise ServerFault(body, headers=response.headers)
    raise NotAStreamFault


def network_fault(cause: BaseException | None) -> NetworkFault:
    connected = not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
    return NetworkFault(str(cause) or type(cause).__name__, connected)
