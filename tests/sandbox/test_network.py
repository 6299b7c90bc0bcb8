"""The proxy and the forwarding of ports. Every connection goes to a listener of the test's own."""

import asyncio
import os
import signal
import socket
from contextlib import closing
from pathlib import Path

import pytest

from keel.execution.sandbox import proxy
from keel.execution.sandbox.hosts import is_listed, may_connect
from keel.execution.sandbox.relay import Listener
from tests.support.harness import until
from tests.support.sandbox import open_runner, require_bubblewrap

# This answers only after the client's half-close.
SHOUTING_SERVER = """
import socket
server = socket.create_server(("127.0.0.1", {port}))
print("listening")
while True:
    with server.accept()[0] as client:
        client.sendall(client.makefile("rb").read().upper())
"""
CLIENT = """
import socket
try:
    client = socket.create_connection(("127.0.0.1", {port}))
    client.sendall(b"hello")
    client.shutdown(socket.SHUT_WR)
    print(client.makefile().read())
except ConnectionRefusedError:
    print("refused")
"""


@pytest.fixture(autouse=True)
def no_users_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def runner(project):
    require_bubblewrap()
    async with open_runner(project) as runner:
        yield runner


@pytest.fixture
async def listen():
    listeners = []

    def listen(serve):
        listeners.append(Listener(socket.socket(), ("127.0.0.1", 0), serve))
        return listeners[-1].port

    yield listen
    for listener in listeners:
        listener.close()


@pytest.fixture
def names(monkeypatch):
    """Replaces the resolver with a table, and records what was looked up."""

    class Names(dict):
        asked = ()

    async def resolve(host):
        names.asked += (host,)
        if host not in names:
            raise socket.gaierror("unknown name")
        return names[host]

    names = Names()
    monkeypatch.setattr(proxy, "resolve", resolve)
    return names


async def shout(client):
    client.writer.write((await client.reader.read()).upper())


async def exchange(port, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        writer.write(data)
        writer.write_eof()
        return await reader.read()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def users_listeners():
    from keel.execution.sandbox.procfs import listening_ports

    return listening_ports()


@pytest.mark.parametrize(
    ("host", "entry", "expected"),
    [
        ("Example.com.", "example.com", True),
        ("a.example.com", "example.com", False),
        ("a.b.example.com", "*.example.com", True),
        ("example.com", "*.example.com", False),
        ("badexample.com", "*.example.com", False),
        ("anything.test", "*", True),
        ("0:0::1", "[::1]", True),
    ],
)
def test_proxy_host_patterns(host, entry, expected):
    assert is_listed(host, [entry]) is expected


@pytest.mark.parametrize(
    ("addresses", "by_wildcard", "by_name"),
    [
        ("93.184.216.34 2606:2800::1 64:ff9b::5db8:d822", True, True),
        ("10.0.0.1 192.168.1.1 100.64.0.1 fd00::1 fec0::1 ::ffff:10.0.0.1", False, True),
        ("127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::", False, False),
        ("169.254.1.1 fe80::1 0.0.0.0 0.1.2.3 :: 224.0.0.1", False, False),
    ],
)
def test_proxy_address_checks(addresses, by_wildcard, by_name):
    for address in addresses.split():
        assert may_connect("a.test", address, ["*"]) is by_wildcard
        assert may_connect("a.test", address, ["*.test"]) is by_wildcard
        assert may_connect(address, address, ["*"]) is by_wildcard
        assert may_connect("a.test", address, ["a.test"]) is by_name
        assert may_connect(address, address, [address])
        assert not may_connect("a.test", address, [address])


async def test_proxy_tunnels_to_the_address_that_it_checked(listen, names):
    names["a.test"] = ["127.0.0.1"]
    port = listen(proxy.Proxy(("a.test", "127.0.0.1"), pytest.fail).serve)
    answer = await exchange(port, b"CONNECT a.test:%d HTTP/1.1\r\n\r\nhello" % listen(shout))
    assert answer == b"HTTP/1.1 200 OK\r\n\r\nHELLO"
    assert names.asked == ("a.test",)


async def test_proxy_refuses_unlisted_hosts_and_local_addresses(listen, names):
    names["a.test"], blocked, server = ["127.0.0.1"], [], listen(shout)
    port = listen(proxy.Proxy(("a.test",), blocked.append).serve)
    for host in (b"b.test", b"a.test"):
        answer = await exchange(port, b"CONNECT %s:%d HTTP/1.1\r\n\r\n" % (host, server))
        assert answer.startswith(b"HTTP/1.1 403") and host in answer
    assert blocked == ["b.test", "a.test"] and names.asked == ("a.test",)


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET / HTTP/1.1", 400),
        (b"CONNECT a.test:99999 HTTP/1.1", 400),
        (b"CONNECT `a`.test:1 HTTP/1.1", 400),
        (b"GET http://a.test/ HTTP/1.1\r\nA: b\nC: d", 400),
        (b"GET http://a.test/ HTTP/1.1", 502),
    ],
)
async def test_proxy_answers_requests_that_it_cannot_serve(listen, names, head, status):
    port = listen(proxy.Proxy(("*",), pytest.fail).serve)
    assert (await exchange(port, head + b"\r\n\r\n")).startswith(b"HTTP/1.1 %d" % status)


@pytest.mark.parametrize(
    ("header", "body"),
    [(b"Content-Length: 2", b"hi"), (b"Transfer-Encoding: chunked", b"2\r\nhi\r\n0\r\n\r\n")],
)
async def test_proxy_passes_one_request_to_the_users_proxy(
    listen, names, monkeypatch, header, body
):
    received = asyncio.Future()

    async def upstream(client):
        request = await client.reader.readuntil(b"\r\n\r\n" + body)
        client.writer.write(b"answer")
        client.writer.write_eof()
        received.set_result(request + await client.reader.read())

    monkeypatch.setenv("http_proxy", f"http://me:a%40b@127.0.0.1:{listen(upstream)}")
    port = listen(proxy.Proxy(("a.test",), pytest.fail).serve)
    first = b"POST http://a.test/x?y HTTP/1.1\r\nHost: b.test\r\n%s\r\n\r\n%s" % (header, body)
    assert await exchange(port, first + b"GET http://b.test/ HTTP/1.1\r\n\r\n") == b"answer"
    assert await received == (
        b"POST http://a.test/x?y HTTP/1.1\r\nHost: a.test\r\n%s\r\nConnection: close\r\n"
        b"Proxy-Authorization: Basic bWU6YUBi\r\n\r\n%s" % (header, body)
    )


async def test_proxy_tunnels_through_the_users_proxy(listen, names, monkeypatch):
    async def upstream(client):
        head = await client.reader.readuntil(b"\r\n\r\n")
        client.writer.write(b"HTTP/1.1 200 Fine\r\n\r\n" + head.split()[1])
        await shout(client)

    monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{listen(upstream)}")
    port = listen(proxy.Proxy(("a.test",), pytest.fail).serve)
    answer = await exchange(port, b"CONNECT a.test:443 HTTP/1.1\r\n\r\n hi")
    assert answer == b"HTTP/1.1 200 Fine\r\n\r\na.test:443 HI"


async def test_a_command_reaches_a_host_only_once_it_is_granted(runner, listen, names):
    async def site(client):
        head = await client.reader.readuntil(b"\r\n\r\n")
        client.writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + head.split()[1])

    names["a.test"] = ["127.0.0.1"]
    code = f"import urllib.request as r; print(r.urlopen('http://a.test:{listen(site)}/p').read())"
    run = await runner.python(code)
    assert "403" in run.output and run.blocked == ["a.test"]
    run = await runner.python(code, hosts=("a.test", "127.0.0.1"))
    assert (run.output, run.blocked) == ("b'/p'\n", [])


async def test_the_users_port_is_reachable_while_a_command_has_it(runner, listen):
    port = listen(shout)
    client = CLIENT.format(port=port)
    assert port in runner.sandbox.users_ports()
    assert (await runner.python(client)).output == "refused\n"
    first = runner.shell("echo; sleep 100", ports=(port,))
    await first.first_line()
    second = await runner.python(client, ports=(port,))
    assert (second.output, second.notices) == ("HELLO\n", [])
    assert (await runner.python(client)).output == "HELLO\n"
    await first.stop()
    assert (await runner.python(client)).output == "refused\n"


async def test_the_next_command_and_the_user_reach_a_jobs_server(runner):
    port, tasks = free_port(), asyncio.all_tasks()
    job = runner.python(SHOUTING_SERVER.format(port=port), publishes_ports=True)
    await job.first_line()
    assert (await runner.python(CLIENT.format(port=port))).output == "HELLO\n"
    await until(lambda: port in users_listeners())
    assert await exchange(port, b"a" * 1_000_000) == b"A" * 1_000_000
    assert port not in runner.sandbox.users_ports()
    await job.stop()
    assert port not in users_listeners() and job.notices == []
    await until(lambda: asyncio.all_tasks() <= tasks)


async def test_a_port_that_is_taken_is_reported(runner, listen):
    port = listen(shout)
    job = runner.python(SHOUTING_SERVER.format(port=port), publishes_ports=True)
    await until(lambda: job.notices)
    assert f"listens on port {port}" in job.notices[0]
    run = await runner.shell("true", ports=(port,))
    assert f"your port {port}" in run.notices[0]


async def test_the_holder_is_replaced_if_it_dies_and_ends_with_the_sandbox(runner):
    def holder():
        return runner.sandbox._backend._network.namespace.pid

    await runner.shell("true")
    first = holder()
    os.kill(first, signal.SIGKILL)
    await until(lambda: not Path(f"/proc/{first}").exists())
    assert (await runner.shell("echo again")).output == "again\n"
    second = holder()
    await runner.sandbox.close()
    await until(lambda: not Path(f"/proc/{second}").exists())
