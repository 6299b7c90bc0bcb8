"""The advice for a refused key names the place that the key came from."""

import msgspec
import pytest

from keel.config.settings import Settings
from keel.providers.errors import AuthenticationError
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry
from tests.providers.helpers import ask
from tests.providers.test_clouds import answering
from tests.providers.test_keys import vault  # noqa: F401


@pytest.fixture
def advice(serve):
    async def advice(keys, **options):
        options["baseURL"] = await serve(answering([], b"{}", "application/json", 401))
        settings = msgspec.convert({"provider": {"anthropic": {"options": options}}}, Settings)
        providers = ProviderRegistry(settings, keys)
        with pytest.raises(AuthenticationError) as refused:
            await ask(await providers.get("anthropic/claude-opus-5-5"))
        await providers.close()
        return str(refused.value).partition("did not accept the key. ")[2]

    return advice


@pytest.mark.usefixtures("vault")
async def test_a_key_from_the_keyring(advice):
    KeyStore().store("anthropic", "wrong")
    expected = "Run `keel auth set anthropic` to replace the one in the keyring."
    assert (await advice(KeyStore())).startswith(expected)


async def test_a_key_that_no_keyring_took_belongs_to_one_editor(advice):
    keys = KeyStore(":Keel connect")
    keys.keep_in_memory("anthropic", "wrong")
    expected = "Run `:Keel connect` to replace the one that you entered there."
    assert (await advice(keys)).startswith(expected)
    assert not KeyStore().is_stored("anthropic")


@pytest.mark.parametrize(
    ("command", "listed", "expected"),
    [
        ("Connect", "A,ANTHROPIC_API_KEY", "Run `Connect` to replace the one that you entered"),
        ("Connect", "OPENAI_API_KEY", "Correct the one in ANTHROPIC_API_KEY."),
        (None, "ANTHROPIC_API_KEY", "Correct the one in ANTHROPIC_API_KEY."),
    ],
)
async def test_a_key_in_the_environment(advice, monkeypatch, command, listed, expected):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "wrong")
    monkeypatch.setenv("KEEL_EDITOR_KEYS", listed)
    message = await advice(KeyStore(command))
    assert message.startswith(expected)
    assert ("Connect" in message) != ("ANTHROPIC_API_KEY" in message)


@pytest.mark.parametrize("options", [{"apiKey": "wrong"}, {"headers": {"X-Api-Key": "wrong"}}])
async def test_a_setting_that_overrides_the_environment(advice, monkeypatch, options):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "right")
    expected = f"Correct the one in `provider.anthropic.options.{min(options)}` in the settings."
    assert (await advice(KeyStore(), **options)).startswith(expected)


async def test_a_key_among_the_headers_in_the_environment(advice, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer wrong")
    assert (await advice(KeyStore())).startswith("Correct the one in ANTHROPIC_CUSTOM_HEADERS.")
