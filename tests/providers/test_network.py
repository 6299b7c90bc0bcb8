import asyncio
import platform
import ssl
import subprocess

import pytest
import truststore

from keel.context import http
from keel.providers.errors import ProviderError
from tests.providers.helpers import ask
from tests.providers.test_clouds import answering, sse

CLAUDE = "anthropic/claude-opus-5-5"
# Only the proxy of a test is ever told this name, which no resolver knows.
REMOTE = "http://model.invalid"


@pytest.fixture(autouse=True)
def no_ambient_proxy(monkeypatch):
    for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize("by_setting", [True, False])
async def test_requests_go_through_the_proxy(serve, connect, model, monkeypatch, by_setting):
    seen = []
    proxy = await serve(answering(seen, sse()))
    monkeypatch.setenv("http_proxy", model.url if by_setting else proxy)
    url = model.url if by_setting else REMOTE
    await ask(await connect(CLAUDE, baseURL=url, proxy=proxy if by_setting else None))
    assert seen[0][0].startswith(f"POST {url}/v1/messages ")


@pytest.mark.parametrize("by_setting", [True, False])
async def test_requests_go_through_a_socks_proxy(serve, connect, monkeypatch, by_setting):
    asked_for = []

    async def socks(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x00")
        length = (await reader.readexactly(5))[4]
        asked_for.append((await reader.readexactly(length + 2))[:-2])
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await answering([], sse())(reader, writer)

    proxy = (await serve(socks)).replace("http", "socks5")
    if not by_setting:
        monkeypatch.setenv("ALL_PROXY", proxy)
    parts, _ = await ask(await connect(CLAUDE, baseURL=REMOTE, proxy=proxy if by_setting else None))
    assert (parts[0].text, asked_for) == ("Hello", [b"model.invalid"])


async def test_a_proxy_of_an_unknown_kind_is_named_without_its_password(
    connect, model, monkeypatch
):
    monkeypatch.setenv("ALL_PROXY", model.url.replace("http://", "socks4://me:hunter2@"))
    with pytest.raises(ProviderError, match="ALL_PROXY") as caught:
        await ask(await connect(CLAUDE, baseURL=REMOTE))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_local_server_is_reached_directly(
    serve, connect, model, monkeypatch, variable, host
):
    used = []

    async def proxy(reader, writer):
        used.append(True)

    monkeypatch.setenv(variable, await serve(proxy))
    model.script("Hello.")
    url = model.url.replace("127.0.0.1", host)
    parts, _ = await ask(await connect("llamacpp/m", baseURL=f"{url}/v1"))
    async with http._client() as client:
        await client.get(url)
    assert (parts[0].text, used) == ("Hello.", [])


async def test_a_certificate_error_is_known_in_any_platforms_words(connect, model, monkeypatch):
    def as_on_macos(self):
        raise ssl.SSLCertVerificationError("“test” certificate is not trusted")

    monkeypatch.setattr(ssl.SSLObject, "do_handshake", as_on_macos)
    with pytest.raises(ProviderError, match=r"options\.caFile"):
        await ask(await connect(CLAUDE, baseURL=model.url.replace("http", "https")))


async def test_plain_http_does_not_read_the_trusted_certificates(connect, model, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/nowhere/certificates.pem")
    model.script("Hello.")
    parts, _ = await ask(await connect(CLAUDE))
    assert parts[0].text == "Hello."


async def test_a_ca_file_without_certificates_is_named(connect, tmp_path):
    (path := tmp_path / "ca.pem").write_text("nothing")
    with pytest.raises(ProviderError, match=r"options\.caFile"):
        await ask(await connect("anthropic/claude-opus-5-5", caFile=str(path)))


@pytest.mark.parametrize("system", ["Linux", "Darwin"])
async def test_a_private_certificate_is_trusted_only_with_its_ca_file(
    connect, tmp_path, monkeypatch, system
):
    given_to_system, load = [], truststore.SSLContext.load_verify_locations
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    monkeypatch.setattr(
        truststore.SSLContext,
        "load_verify_locations",
        lambda self, path: given_to_system.append(path) or load(self, path),
    )
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=test"
    arguments = [*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    await asyncio.to_thread(
        subprocess.run, arguments, cwd=tmp_path, check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")

    async def handle(reader, writer):
        await answering([], sse())(reader, writer)
        writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1", 0, ssl=context) as server:
        name, url = (
            "anthropic/claude-opus-5-5",
            f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}",
        )
        with pytest.raises(ProviderError, match=r"not trusted.*options\.caFile"):
            await ask(await connect(name, baseURL=url))
        parts, _ = await ask(await connect(name, baseURL=url, caFile=str(tmp_path / "ca.pem")))
    assert parts[0].text == "Hello"
    # On macOS the file has to join the context that asks the keychain, and not replace it.
    assert bool(given_to_system) == (system == "Darwin")
