"""Configures the SDKs' HTTP library: certificates, proxies and network errors."""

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
# The HTTP library does not wrap `SOCKSError`, which is raised when a proxy does not speak SOCKS.
NETWORK_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, socksio.SOCKSError)
_NEVER_CONNECTED = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.ProxyError,
    socksio.SOCKSError,
)
DIRECT_TO_LOOPBACK = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))
"""Mounts that make a client bypass any proxy for loopback addresses."""


def create_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    """Create an HTTP client for the endpoint. Blocks while the trusted certificates are read."""
    certificates = _certificates(endpoint)
    try:
        return httpx2.AsyncClient(
            # The default drops a connection after 5 idle seconds, and many tool calls take longer.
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
    """Use the library's context, which unlike Python's asks the system on macOS and Windows."""
    if endpoint.url.startswith("http://"):
        # Redirects are not followed, so reading the trusted certificates would only take time.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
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
    """Return the SDK's body argument. A cloud client needs it parsed, to move the model's id."""
    return {"body": json.loads(body)} if endpoint.provider in CLOUD_PRESETS else {"content": body}


def explicit_headers(endpoint: Endpoint, vendor: str, omit: Omit) -> dict[str, str | Omit]:
    """Return the headers, minus those from the environment that an SDK would send to any host."""
    ambient = ["authorization", *environment_headers(PRESETS[vendor])]
    return {**dict.fromkeys(ambient, omit), **endpoint.headers}


async def require_stream(response: httpx2.Response) -> None:
    """Raise unless the response is a stream. The SDKs read a 200 with a bare error as empty."""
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
    """Wrap a network error. Pass `connected=False` to count it as a failure to connect."""
    connected = connected and not isinstance(cause, _NEVER_CONNECTED)
    return NetworkFailure(str(cause) or type(cause).__name__, connected, _is_bad_certificate(cause))


def _is_bad_certificate(error: BaseException | None) -> bool:
    """Look for the error's type, since its message differs from one platform to the next."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
