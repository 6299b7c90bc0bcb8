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
