import asyncio

import keyring
import keyring.core
import pytest
from click.testing import CliRunner
from keyring.backends import fail, null

from keel.cli.auth import auth, models
from tests.providers.helpers import ask
from tests.providers.test_clouds import answering, sse


@pytest.fixture
def vault(monkeypatch, project):
    kept, backend = {}, null.Keyring()
    backend.get_password = lambda _, name: kept.get(name)
    backend.set_password = lambda _, name, key: kept.update({name: key})
    backend.delete_password = lambda _, name: kept.pop(name)
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend)
    monkeypatch.chdir(project)
    return kept


async def test_a_stored_key_chooses_the_model_and_is_sent(vault, serve, providers_with):
    async def run(*args, **options):
        # A command starts its own event loop, so it cannot run in this test's thread.
        return (await asyncio.to_thread(CliRunner().invoke, *args, **options)).output

    seen = []
    await run(auth, ["set", "anthropic"], input="stored-key\n")
    assert await run(auth) == "anthropic: from the keyring\n"
    assert await run(models) == "anthropic/claude-opus-5-5 (default)\n"
    options = {"baseURL": await serve(answering(seen, sse()))}
    providers = providers_with(provider={"anthropic": {"options": options}})
    await ask(await providers.get(providers.resolve_model_name(None)))
    assert "Bearer stored-key" in seen[0][0]
    await run(auth, ["remove", "anthropic"])
    assert not vault
    assert "no keys" in await run(auth)


def test_a_key_is_refused_as_an_argument_or_without_a_keyring(vault, monkeypatch):
    run = CliRunner().invoke
    assert "not taken as an argument" in str(run(auth, ["set", "openai", "secret"]).exception)
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())
    assert "no keyring" in str(run(auth, ["set", "openai"], input="secret").exception)
    assert "no keys" in run(auth).output
