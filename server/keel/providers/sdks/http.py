"""The HTTP library under the SDKs: certificates, proxies and network errors."""

import json
import ssl
from typing import Any, TypeVar

import httpx2
import socksio

from keel.providers.endpoint import Endpoint, environment_headers
from keel.providers.errors import ProviderError
from keel.providers.failures import NetworkFailure, NotAStreamFailure, ServerFailure
from keel.providers.presets import CLOUD_PRESETS, PRESETS

Omit = TypeVar("Omit")

# Given no key, an SDK looks for one of the user's. This one is never sent.
PLACEHOLDER_KEY = "unused"
# The adapter watches for stalls.
TIMEOUT = httpx2.Timeout(None, connect=10)
# The HTTP library lets the last through, when a proxy does not speak SOCKS.
NETWORK_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, socksio.SOCKSError)
_NEVER_CONNECTED = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.ProxyError,
    socksio.SOCKSError,
)
DIRECT_TO_LOOPBACK = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))
"""Mounts that keep a client for any address from sending local requests to a proxy."""


def create_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    """Blocks, while the trusted certificates are read."""
    certificates = _certificates(endpoint)
    try:
        return httpx2.AsyncClient(
            # By default a connection is dropped after 5 idle seconds, which many a tool call takes.
            limits=httpx2.Limits(max_connections=100, keepalive_expiry=120),
            # A redirect would take the prompt to a host that the user did not name.
            follow_redirects=False,
            verify=certificates,
            proxy=endpoint.options.proxy or None,
            # To a proxy from the environment, a loopback address would mean the proxy's machine.
            trust_env=not endpoint.is_loopback,
        )
    except (ValueError, httpx2.InvalidURL):
        # The library's message is left out, since the URL in it may hold a password.
        raise ProviderError(
            "A proxy in the environment is not an http://, https:// or socks5:// URL. Correct "
            f"ALL_PROXY, HTTPS_PROXY, HTTP_PROXY or NO_PROXY, or set "
            f"{endpoint.describe_setting('options.proxy')}."
        ) from None


def _certificates(endpoint: Endpoint) -> ssl.SSLContext:
    """On macOS and Windows the library's context asks the system, which Python's own does not."""
    context = httpx2.create_ssl_context()
    if path := endpoint.options.ca_file:
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise ProviderError(
                f"{path} cannot be read as PEM certificates ({error.strerror}). "
                f"Correct {endpoint.describe_setting('options.caFile')}."
            ) from None
    return context


def with_query(url: str, endpoint: Endpoint) -> httpx2.URL:
    return httpx2.URL(url).copy_merge_params(endpoint.query)


def parse_response(response: httpx2.Response) -> Any:
    """Return a response that has been read as JSON, or else as text."""
    try:
        return response.json()
    except ValueError:
        return response.text


def request_payload(endpoint: Endpoint, body: bytes) -> dict[str, Any]:
    """A cloud's client moves the model from the body to the path, so it needs the body parsed."""
    return {"body": json.loads(body)} if endpoint.provider in CLOUD_PRESETS else {"content": body}


def explicit_headers(endpoint: Endpoint, vendor: str, omit: Omit) -> dict[str, str | Omit]:
    """An SDK sends its vendor's headers from the environment to any host, unless told not to."""
    ambient = ["authorization", *environment_headers(PRESETS[vendor])]
    return {**dict.fromkeys(ambient, omit), **endpoint.headers}


async def require_stream(response: httpx2.Response) -> None:
    """Some gateways answer 200 with a bare error, which the SDKs read as an empty stream."""
    if not response.headers.get("content-type", "").startswith(("application/json", "text/html")):
        return
    try:
        await response.aread()
    except httpx2.HTTPError as error:
        raise to_network_failure(error) from None
    match body := parse_response(response):
        case {"error": _} | [{"error": _}]:
            raise ServerFailure(body, headers=response.headers)
    raise NotAStreamFailure


def to_network_failure(cause: BaseException | None, connected: bool = True) -> NetworkFailure:
    """Pass `connected=False` to count any failure as a failure to connect."""
    connected = connected and not isinstance(cause, _NEVER_CONNECTED)
    return NetworkFailure(str(cause) or type(cause).__name__, connected, _is_bad_certificate(cause))


def _is_bad_certificate(error: BaseException | None) -> bool:
    """Each platform has its own words for this, but the same type of error."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
