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
"""Takes an address, and the most bytes to accept."""


class DownloadError(Exception):
    """The message never holds the whole address, since that may hold a secret."""


@dataclass(frozen=True, slots=True)
class FetchedPage:
    body: bytes
    mime: str
    charset: str | None


@asynccontextmanager
async def open_fetcher() -> AsyncIterator[HttpGet]:
    """The time limit is for all requests together."""
    async with _timed_client() as client:
        yield lambda url, most: _get(client, url, most)


async def fetch_once(url: "httpx2.URL", most: int) -> "FetchedPage | httpx2.URL":
    """The page, or where it redirects to. No cookie outlives the request."""
    async with _timed_client() as client:
        return await _send(client, url, most)


def url_origin(url: "httpx2.URL") -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def is_safe_redirect(old: "httpx2.URL", new: "httpx2.URL") -> bool:
    """Whether a redirect keeps to the host and port, and does not go down to http."""
    return new.netloc == old.netloc and new.scheme in (old.scheme, "https")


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

    # Uncompressed, since a few compressed bytes can stand for more than memory holds.
    return httpx2.AsyncClient(
        timeout=None, headers={"Accept-Encoding": "identity"}, mounts=DIRECT_TO_LOOPBACK
    )


async def _get(client: "httpx2.AsyncClient", url: str, most: int) -> bytes:
    import httpx2

    if not url.lower().startswith(("http://", "https://")):
        raise DownloadError("the address has to begin with https:// or http://")
    try:
        old = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise DownloadError(str(error).rstrip(".")) from None
    for _ in range(MAX_REDIRECTS + 1):
        new = await _send(client, old, most)
        if isinstance(new, FetchedPage):
            return new.body
        if not is_safe_redirect(old, new):
            raise DownloadError(
                f"it redirects to {url_origin(new)}; if you trust that, name it instead"
            )
        old = new
    raise DownloadError(f"it redirects over {MAX_REDIRECTS} times")


async def _send(
    client: "httpx2.AsyncClient", url: "httpx2.URL", most: int
) -> "FetchedPage | httpx2.URL":
    import httpx2

    try:
        async with client.stream("GET", url) as response:
            if response.next_request:
                return response.next_request.url
            mime = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
            return FetchedPage(await _body(response, most), mime, response.charset_encoding)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise DownloadError(str(error).rstrip(".") or type(error).__name__) from None


async def _body(response: "httpx2.Response", most: int) -> bytes:
    if not response.is_success:
        raise DownloadError(f"the server answered {response.status_code} for {response.url.path}")
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise DownloadError("the server compresses its answer though asked not to")
    body = bytearray()
    async for piece in response.aiter_raw():
        body += piece
        if len(body) > most:
            raise DownloadError(f"it is too large: {response.url.path} is over {most:,} bytes")
    return bytes(body)
