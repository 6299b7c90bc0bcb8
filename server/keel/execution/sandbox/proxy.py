"""The HTTP proxy through which a sandboxed command reaches the hosts that it was granted."""

import asyncio
import re
import socket
from base64 import b64encode
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import SplitResult, unquote, urlsplit

from keel.execution.sandbox.hosts import is_listed, may_connect, normalize
from keel.execution.sandbox.relay import CHUNK_BYTES, Connection, connect_to_first, copy, relay
from keel.prompt_files import PromptFile

_prompt = PromptFile("sandbox_proxy")

_CONNECT_SECONDS = 30
_LINGER_SECONDS = 1
_HEAD_END = b"\r\n\r\n"
_HOST = re.compile(r"[a-z0-9_.:-]{1,253}")
_REQUEST_LINE = re.compile(r"([A-Z-]+) ([!-~\x80-\xff]+) (HTTP/1\.[01])")
_HEADER = re.compile(r"([!-9;-~]+):[ \t]*([^\r\n\0]*)")
_REPLACED_HEADERS = {"host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"}


def proxy_variables(port: int) -> dict[str, str]:
    values = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{port}")
    values["no_proxy"] = "localhost,127.0.0.1,::1,0.0.0.0"
    upper_case = {name.upper(): value for name, value in values.items()}
    return values | upper_case | {"NODE_USE_ENV_PROXY": "1"}


@dataclass(frozen=True, slots=True)
class _Request:
    method: str
    host: str
    port: int
    path: str
    version: str
    headers: list[tuple[str, str]]
    body_bytes: int | None
    """This is None for a chunked body."""

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == 80 and not self.is_tunnel else f"{host}:{self.port}"

    def head(self, upstream: SplitResult | None) -> bytes:
        """Return the request's head for the server, or for the user's own proxy."""
        target, headers = self.authority, [("Host", self.authority)]
        if not self.is_tunnel:
            target = f"http://{self.authority}{self.path}" if upstream else self.path
            headers += [*self.headers, ("Connection", "close")]
        if upstream and upstream.username:
            login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
            headers.append(("Proxy-Authorization", f"Basic {b64encode(login.encode()).decode()}"))
        lines = [f"{self.method} {target} {self.version}", *map(": ".join, headers)]
        return "\r\n".join(lines).encode("latin-1") + _HEAD_END


class _BlockedError(Exception):
    pass


class Proxy:
    def __init__(self, hosts: tuple[str, ...], on_blocked: Callable[[str], None]) -> None:
        self._hosts, self._on_blocked = hosts, on_blocked

    async def serve(self, client: Connection) -> None:
        """Serve one request. A connection never carries a second, which might name another host."""
        try:
            request = _parse(await client.reader.readuntil(_HEAD_END))
        except (ValueError, EOFError, asyncio.LimitOverrunError):
            await _refuse(client, HTTPStatus.BAD_REQUEST, _prompt("malformed"))
            return
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                server, upstream = await self._connect(request)
        except _BlockedError as error:
            self._on_blocked(request.host)
            await _refuse(client, HTTPStatus.FORBIDDEN, str(error))
            return
        except (OSError, ValueError) as error:
            reason = _prompt("unreachable", host=request.host, error=str(error) or repr(error))
            await _refuse(client, HTTPStatus.BAD_GATEWAY, reason)
            return
        with closing(server):
            if not request.is_tunnel:
                server.writer.write(request.head(upstream))
                await _exchange(request, client, server)
            elif upstream:
                await _tunnel_through(request.head(upstream), client, server)
            else:
                client.writer.write(b"HTTP/1.1 200 OK" + _HEAD_END)
                await relay(client, server)

    async def _connect(self, request: _Request) -> tuple[Connection, SplitResult | None]:
        host = request.host
        # Even looking up a name would send it to whoever runs its domain.
        if not is_listed(host, self._hosts):
            raise _BlockedError(_prompt("not_granted", host=host))
        upstream = _users_proxy(request)
        try:
            found = await resolve(host)
        except socket.gaierror:
            if not upstream:  # On some networks, only the user's proxy can look up names.
                raise
            return await _connect_to_proxy(upstream), upstream
        allowed = [address for address in found if may_connect(host, address, self._hosts)]
        # The user's proxy picks an address by itself, so all of them have to pass.
        if not allowed or (upstream and allowed != found):
            raise _BlockedError(_prompt("private_address", host=host))
        if upstream and not ip_address(allowed[0]).is_loopback:
            return await _connect_to_proxy(upstream), upstream
        return await connect_to_first(allowed, request.port), None


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def _parse(head: bytes) -> _Request:
    first, *lines = head.removesuffix(_HEAD_END).decode("latin-1").split("\r\n")
    method, target, version = _groups(_REQUEST_LINE, first)
    url = urlsplit(f"http://{target}" if method == "CONNECT" else target)
    host = normalize(url.hostname or "")
    if url.scheme != "http" or not _HOST.fullmatch(host):
        raise ValueError(target)
    headers = [(name, value) for name, value in (_groups(_HEADER, line) for line in lines)]
    values = {name.lower(): value for name, value in headers}
    length = None if "transfer-encoding" in values else int(values.get("content-length", 0))
    kept = [(name, value) for name, value in headers if name.lower() not in _REPLACED_HEADERS]
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    return _Request(method, host, url.port or 80, path, version, kept, length)


def _groups(pattern: re.Pattern[str], line: str) -> tuple[str, ...]:
    if match := pattern.fullmatch(line):
        return match.groups()
    raise ValueError(line)


def _users_proxy(request: _Request) -> SplitResult | None:
    import urllib.request  # It is slow to import, and most commands use no network.

    proxies = urllib.request.getproxies_environment()
    url = proxies.get("https" if request.is_tunnel else "http") or proxies.get("all")
    if not url or urllib.request.proxy_bypass(request.authority):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


async def _connect_to_proxy(url: SplitResult) -> Connection:
    if url.scheme not in ("http", "https"):
        raise OSError(_prompt("unsupported_proxy", scheme=url.scheme))
    is_secure = url.scheme == "https"
    port = url.port or (443 if is_secure else 80)
    return Connection(*await asyncio.open_connection(url.hostname, port, ssl=is_secure or None))


async def _tunnel_through(head: bytes, client: Connection, proxy: Connection) -> None:
    """Relay only if the user's proxy opens the tunnel, as it would otherwise take new requests."""
    proxy.writer.write(head)
    with suppress(EOFError, asyncio.LimitOverrunError):
        answer = await proxy.reader.readuntil(_HEAD_END)
        client.writer.write(answer)
        if re.match(rb"HTTP/1\.[01] 2", answer):
            await relay(client, proxy)


async def _exchange(request: _Request, client: Connection, server: Connection) -> None:
    """Send the body while the response comes back, since either may wait for the other."""
    sending = asyncio.create_task(_send_body(request, client.reader, server.writer))
    try:
        await copy(server.reader, client.writer)
    finally:
        sending.cancel()


async def _send_body(
    request: _Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        if request.body_bytes is not None:
            await _copy_exactly(request.body_bytes, reader, writer)
            return
        while size := int((await reader.readline()).partition(b";")[0], 16):
            writer.write(b"%x\r\n" % size)
            await _copy_exactly(size + len(b"\r\n"), reader, writer)
        writer.write(b"0" + _HEAD_END)
    except (OSError, ValueError, EOFError):
        writer.close()


async def _copy_exactly(
    count: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    while count > 0:
        if not (data := await reader.read(min(count, CHUNK_BYTES))):
            raise EOFError
        count -= len(data)
        writer.write(data)
        await writer.drain()


async def _refuse(client: Connection, status: HTTPStatus, reason: str) -> None:
    body = f"{reason}\n".encode()
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close"
    )
    client.writer.write(head.encode() + _HEAD_END + body)
    client.writer.write_eof()
    # Closing with an unread upload would reset the connection before the answer is read.
    async with asyncio.timeout(_LINGER_SECONDS):
        while await client.reader.read(CHUNK_BYTES):
            pass
