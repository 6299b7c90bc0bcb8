"""HTTP requests that are bounded in time and size, and stay on the host that the user named."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx2

TIMEOUT_SECONDS = 60.0
MAX_REDIRECTS = 5

HttpGet = Callable[[str, int], Awaitable[bytes]]
"""Fetches a URL, given the maximum number of bytes to accept."""


class DownloadError(Exception):
    """A download failed. The message omits the full URL, which may contain a secret."""


@dataclass(frozen=True, slots=True)
class FetchedPage:
    body: bytes
    mime: str
    charset: str | None


@asynccontextmanager
async def open_fetcher() -> AsyncIterator[HttpGet]:
    """Yield a function that fetches URLs. All of its requests share one time limit."""
    async with _timed_client() as client:
        yield lambda url, max_bytes: _get(client, url, max_bytes)


async def fetch_once(url: "httpx2.URL", max_bytes: int) -> "FetchedPage | httpx2.URL":
    """Return the page, or the URL that it redirects to. No cookie outlives the request."""
    async with _timed_client() as client:
        return await _send(client, url, max_bytes)


def url_origin(url: "httpx2.URL") -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def is_safe_redirect(current: "httpx2.URL", target: "httpx2.URL") -> bool:
    """True if a redirect stays on the same host and port, and does not downgrade to http."""
    return target.netloc == current.netloc and target.scheme in (current.scheme, "https")


@asynccontextmanager
async def _timed_client() -> AsyncIterator["httpx2.AsyncClient"]:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS), await asyncio.to_thread(_client) as client:
            yield client
    except TimeoutError:
        raise DownloadError(f"it took over {TIMEOUT_SECONDS:g} seconds") from None


def _client() -> "httpx2.AsyncClient":
    import httpx2

    from keel.providers.sdks.http import DIRECT_TO_LOOPBACK

    # Compression is refused, since a small compressed body can expand to more than memory holds.
    return httpx2.AsyncClient(
        timeout=None, headers={"Accept-Encoding": "identity"}, mounts=DIRECT_TO_LOOPBACK
    )


async def _get(client: "httpx2.AsyncClient", url: str, max_bytes: int) -> bytes:
    import httpx2

    if not url.lower().startswith(("http://", "https://")):
        raise DownloadError("the address has to begin with https:// or http://")
    try:
        current = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise DownloadError(str(error).rstrip(".")) from None
    for _ in range(MAX_REDIRECTS + 1):
        target = await _send(client, current, max_bytes)
        if isinstance(target, FetchedPage):
            return target.body
        if not is_safe_redirect(current, target):
            raise DownloadError(
                f"it redirects to {url_origin(target)}; if you trust that, name it instead"
            )
        current = target
    raise DownloadError(f"it redirects over {MAX_REDIRECTS} times")


async def _send(
    client: "httpx2.AsyncClient", url: "httpx2.URL", max_bytes: int
) -> "FetchedPage | httpx2.URL":
    import httpx2

    try:
        async with client.stream("GET", url) as response:
            if response.next_request:
                return response.next_request.url
            mime = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
            return FetchedPage(await _body(response, max_bytes), mime, response.charset_encoding)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise DownloadError(str(error).rstrip(".") or type(error).__name__) from None


async def _body(response: "httpx2.Response", max_bytes: int) -> bytes:
    if not response.is_success:
        raise DownloadError(f"the server answered {response.status_code} for {response.url.path}")
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise DownloadError("the server compresses its answer though asked not to")
    body = bytearray()
    async for piece in response.aiter_raw():
        body += piece
        if len(body) > max_bytes:
            raise DownloadError(f"it is too large: {response.url.path} is over {max_bytes:,} bytes")
    return bytes(body)
