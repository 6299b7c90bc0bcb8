import asyncio
import gc
import json
import os
import subprocess
import sys

import pytest

from keel.conversation.errors import KeelError
from keel.providers.presets import KEY_VARIABLES, PRESETS
from tests.providers.helpers import ask, body, step, user
from tests.support.harness import until
from tests.support.model import MODELS, Call

HOSTED = [name for name, preset in PRESETS.items() if not preset.is_local]


def test_a_name_beats_the_variable_which_beats_the_setting(providers_with, monkeypatch):
    providers = providers_with(model="ollama/setting")
    assert providers.resolve_model_name(None) == "ollama/setting"
    monkeypatch.setenv("KEEL_MODEL", "ollama/variable")
    assert providers.resolve_model_name(None) == "ollama/variable"
    assert providers.resolve_model_name("openrouter/a/b") == "openrouter/a/b"


@pytest.mark.parametrize("provider", HOSTED)
async def test_any_key_alone_gives_a_model_with_a_known_price(
    providers_with, monkeypatch, provider, serve
):
    async def hang_up(reader, writer):
        pass

    monkeypatch.setenv(PRESETS[provider].key_variables[0], "a-key")
    providers = providers_with(provider={provider: {"options": {"baseURL": await serve(hang_up)}}})
    model = (await providers.get(providers.resolve_model_name(None))).model
    assert (model.provider, model.window_source) == (provider, "catalogue")
    assert model.prices_for(1).output > 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (None, "set one of ANTHROPIC_API_KEY, OPENAI_API_KEY"),
        ("claude-opus-5-5", "provider/id"),
        ("anthropic/", "provider/id"),
        ("antropic/x", "provider.antropic.options.baseURL"),
    ],
)
def test_a_choice_that_cannot_be_made_says_what_to_do(providers_with, name, words):
    with pytest.raises(KeelError, match=words):
        providers_with().resolve_model_name(name)


async def test_a_missing_key_stops_a_call_but_not_a_model_lookup(
    model, providers_with, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    providers, name = providers_with(), MODELS["messages"]
    provider = await providers.get(name)
    await providers.preload(name)
    with pytest.raises(KeelError, match="ANTHROPIC_API_KEY"):
        providers.check(name)
    with pytest.raises(KeelError, match="ANTHROPIC_API_KEY"):
        await ask(provider)
    assert await providers.get(name) is provider


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"baseURL": "localhost:8080"}, "not an http"),
        ({"baseURL": "http://[bad"}, "not an http"),
        ({"baseURL": "http://localhost:port"}, "not an http"),
        ({"apiKey": "se\ncret"}, "line break"),
        ({"headers": {"X-Name": "Zoë"}}, "x-name"),
    ],
)
def test_a_malformed_address_or_key_is_named(providers_with, options, words):
    with pytest.raises(KeelError, match=words):
        providers_with(provider={"ollama": {"options": options}}).check("ollama/qwen")


@pytest.fixture
def ambient(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-of-openai")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-of-openai")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "admin-of-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-One: of-openai\nAuthorization: of-openai")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Two: of-anthropic")


@pytest.mark.parametrize("key", [None, "its-own"])
async def test_a_provider_never_gets_anothers_credentials(model, wire, connect, ambient, key):
    model.script("Hello.")
    await ask(await connect("ollama/qwen", wire=wire, apiKey=key, headers={"X-Own": "yes"}))
    headers = model.requests[0].headers
    assert headers.get("authorization") == (key and f"Bearer {key}")
    assert headers["x-own"] == "yes"
    assert not [value for value in headers.values() if "-openai" in value or "-anthropic" in value]


async def test_a_vendor_gets_its_own_variables(model, providers_with, ambient):
    model.script("Hello.", "Hello.")
    await ask(await providers_with().get(MODELS["messages"]))
    await ask(await providers_with().get(MODELS["responses"]))
    anthropic, openai = (seen.headers for seen in model.requests)
    assert anthropic["authorization"] == "Bearer scripted-anthropic-key"
    assert (anthropic["x-two"], anthropic.get("x-one")) == ("of-anthropic", None)
    assert (openai["x-one"], openai["openai-organization"]) == ("of-openai", "org-of-openai")


@pytest.mark.parametrize("name", ["zen/claude-opus-5-5", "anthropic/claude-opus-5-5"])
async def test_a_messages_gateway_gets_the_key_in_both_headers(model, connect, name):
    model.script("Hello.")
    await ask(await connect(name, wire="messages", apiKey="its-key"))
    headers = model.requests[0].headers
    assert (headers["x-api-key"], headers["authorization"]) == ("its-key", "Bearer its-key")


@pytest.mark.parametrize(
    ("alias", "own"), [("google", "gemini"), ("amazon-bedrock", "bedrock"), ("moonshotai", "kimi")]
)
async def test_opencodes_name_for_a_provider_is_keels_provider(providers_with, alias, own):
    theirs = {
        "options": {"apiKey": "k", "region": "eu"},
        "models": {"m": {"limit": {"context": 9}}},
    }
    ours = {"options": {"chunkTimeout": 5000}}
    providers = providers_with(model=f"{alias}/m", provider={alias: theirs, own: ours})
    assert providers.resolve_model_name(None) == f"{own}/m"
    providers.check(f"{own}/m")
    assert (await providers.get(f"{alias}/m")).model.window == 9
    assert [(it.provider, it.stall_seconds) for it in providers.connected_endpoints()] == [(own, 5)]


async def test_a_provider_of_ones_own_may_have_such_a_name(model, providers_with, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "for-google-alone")
    providers = providers_with(provider={"google": {"options": {"baseURL": f"{model.url}/v1"}}})
    model.script("Hello.")
    await ask(await providers.get(providers.resolve_model_name("google/m")))
    assert "authorization" not in model.requests[0].headers


@pytest.mark.parametrize(
    ("model_id", "effort"), [("gpt-5-pro", "high"), ("gpt-5.4-pro", "medium"), ("o3-pro", "low")]
)
async def test_a_pro_model_gets_the_lowest_effort_that_it_has(connect, model_id, effort):
    sent = body(await connect(f"openai/{model_id}"), effort="low")
    assert sent["reasoning"]["effort"] == effort


@pytest.mark.parametrize(("model_id", "effort"), [("grok-4", None), ("gpt-6-luna", "none")])
async def test_a_title_turns_reasoning_off_only_where_that_is_known_to_work(
    harness, model, configure, model_id, effort
):
    configure(titles=True, small_model=f"local/{model_id}")
    model.script("Hello.")
    await harness.run_turn()
    await until(lambda: model.titles)
    assert model.titles[0].body.get("reasoning_effort") == effort


def test_a_local_server_may_be_silent_for_longer_unless_the_user_says_otherwise(providers_with):
    providers = providers_with(provider={"llamacpp": {"options": {"chunkTimeout": 300_000}}})
    seconds = {it.provider: it.stall_seconds for it in providers.endpoints()}
    assert (seconds["openai"], seconds["ollama"], seconds["llamacpp"]) == (300, 3600, 300)


def test_the_variables_to_hide_are_the_secret_ones():
    assert {"ANTHROPIC_AUTH_TOKEN", "OPENAI_CUSTOM_HEADERS", "MOONSHOT_API_KEY"} <= KEY_VARIABLES
    assert "OPENAI_BASE_URL" not in KEY_VARIABLES


async def test_steps_share_one_connection(model, wire, connect, serve):
    connections = []

    async def pour(reader, writer):
        while data := await reader.read(65_536):
            writer.write(data)

    async def relay(reader, writer):
        connections.append(writer)
        answers, upstream = await asyncio.open_connection(*model.url[7:].split(":"))
        try:
            await asyncio.gather(pour(reader, upstream), pour(answers, writer))
        finally:
            upstream.close()

    url, settings = f"{await serve(relay)}/v1", {"limit": {"context": 9000}}
    provider, history = await connect(MODELS[wire], baseURL=url, settings=settings), [user("Hi")]
    for _ in range(3):
        model.script(Call("read"))
        history += step(*(await ask(provider, *history))[0])
    assert len(connections) == 1
    assert gc.isenabled()


LOOK_THEN_WARM = """
import asyncio, json, sys
from keel.config.settings import Settings
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry
from tests.providers.helpers import request

def loaded():
    return [name for name in ("anthropic", "openai", "genai_prices") if name in sys.modules]

async def main():
    providers = ProviderRegistry(Settings(), KeyStore())
    sent = (await providers.get("openai/gpt-6.2-sol")).body(request()).decode()
    after_look = loaded()
    await providers.preload("openai/gpt-6.2-sol")
    print(json.dumps([sent, after_look, loaded()]))

asyncio.run(main())
"""


def test_only_what_is_needed_is_imported(model, pytestconfig):
    def run(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", LOOK_THEN_WARM]
        output = subprocess.check_output(command, env=environment, cwd=pytestconfig.rootpath)
        return json.loads(output)

    first, second = run("1"), run("2")
    assert first[1:] == [["genai_prices"], ["openai", "genai_prices"]]
    assert second == [first[0], [], ["openai"]]
    assert model.requests == []
