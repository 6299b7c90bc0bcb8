import asyncio
import ssl
import subprocess

import pytest

from keel.providers.errors import ProviderError
from tests.providers.talk import ask
from tests.providers.test_clouds import answering, sse


@pytest.mark.parametrize("by_setting", [True, False])
async def test_requests_go_through_the_proxy(serve, connect, model, monkeypatch, by_setting):
    seen = []
    proxy = await serve(answering(seen, sse()))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", model.url if by_setting else proxy)
    await ask(await connect("anthropic/claude-opus-5-5", proxy=proxy if by_setting else None))
    assert seen[0][0].startswith(f"POST {model.url}/v1/messages ")


async def test_a_ca_file_without_certificates_is_named(connect, tmp_path):
    (path := tmp_path / "ca.pem").write_text("nothing")
    with pytest.raises(ProviderError, match=r"options\.caFile"):
        await ask(await connect("anthropic/claude-opus-5-5", caFile=str(path)))


async def test_a_private_certificate_is_trusted_only_with_its_ca_file(connect, tmp_path):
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
