"""HTTP requests that are bounded in time and size, and stay on the host that the user named."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx2

LONGEST_SECONDS = 60.0
_MOST_REDIRECTS = 5

Get = Callable[[str, int], Awaitable[bytes]]
"""Takes an address, and the most bytes to accept."""


class DownloadError(Exception):
    """The message never holds the whole address, since that may hold a secret."""


@asynccontextmanager
async def connect() -> AsyncIterator[Get]:
    """The time limit is for all requests together."""
    try:
        async with asyncio.timeout(LONGEST_SECONDS), await asyncio.to_thread(_client) as client:
            yield lambda url, most: _get(client, url, most)
    except TimeoutError:
        raise DownloadError(f"it took over {LONGEST_SECONDS:g} seconds") from None


def _client() -> "httpx2.AsyncClient":
    import httpx2

    # Uncompressed, since a few compressed bytes can stand for more than memory holds.
    return httpx2.AsyncClient(timeout=None, headers={"Accept-Encoding": "identity"})


async def _get(client: "httpx2.AsyncClient", url: str, most: int) -> bytes:
    import httpx2

    if not url.lower().startswith(("http://", "https://")):
        raise DownloadError("the address has to begin with https:// or http://")
    try:
        request = client.build_request("GET", url)
        for _ in range(_MOST_REDIRECTS + 1):
            async with aclosing(await client.send(request, stream=True)) as response:
                if response.next_request is None:
                    return await _body(response, most)
            old, new = request.url, response.next_request.url
            if new.netloc != old.netloc or new.scheme not in (old.scheme, "https"):
                where = f"{new.scheme}://{new.netloc.decode()}"
                raise DownloadError(f"it redirects to {where}; if you trust that, name it instead")
            request = response.next_request
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise DownloadError(str(error).rstrip(".") or type(error).__name__) from None
    raise DownloadError(f"it redirects over {_MOST_REDIRECTS} times")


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
