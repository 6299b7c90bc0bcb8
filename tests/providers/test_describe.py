import json
import time

import pytest

from keel.conversation.usage import Usage
from keel.locations import cache_folder
from keel.providers.model import CacheDurations, Prices
from tests.providers.helpers import body

HAIKU = "anthropic/claude-haiku-5-5"


@pytest.fixture
def answering(serve):
    """A server that answers GET requests from a dict of paths, which may change."""

    async def start(pages):
        async def handle(reader, writer):
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            status = "200 OK" if path in pages else "404 Not Found"
            writer.write(f"HTTP/1.1 {status}\r\n\r\n{json.dumps(pages.get(path))}".encode())

        return f"{await serve(handle)}/v1"

    return start


async def test_the_catalogue_gives_window_and_tiers(connect):
    model = (await connect(HAIKU)).model
    assert (model.window, model.window_source) == (1_000_000, "catalogue")
    assert model.tiers == (
        Prices(0.1, 0.5, 0.01, 0.125, 0.2),
        Prices(0.5, 2.5, 0.05, 0.625, 1.0, above=100_000),
    )
    assert model.cost(Usage(fresh=200_000)) == pytest.approx(0.1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:20],
        lambda text: text.replace("1000000", "5").replace('"edition":"', '"edition":"older '),
    ],
)
async def test_a_damaged_or_outdated_cache_is_ignored(connect, damage):
    before = (await connect(HAIKU)).model
    file = cache_folder() / "catalogue.json"
    file.write_text(damage(file.read_text()))
    assert (await connect(HAIKU)).model == before


async def test_settings_beat_the_catalogue(connect):
    settings = {"limit": {"context": 50_000, "output": 900}, "cost": {"input": 1, "output": 3}}
    model = (await connect(HAIKU, settings=settings)).model
    assert (model.window, model.max_output, model.window_source) == (50_000, 900, "settings")
    assert model.tiers == (Prices(1, 3, 1, 1, 2),)


@pytest.mark.parametrize(
    ("provider", "path", "page", "images"),
    [
        (
            "llamacpp",
            "/props?model=m",
            {"default_generation_settings": {"n_ctx": 6000}, "modalities": {"vision": True}},
            True,
        ),
        ("ollama", "/api/ps", {"models": [{"name": "m:latest", "context_length": 6000}]}, False),
        (
            "lmstudio",
            "/api/v0/models",
            {"data": [{"id": "m", "type": "vlm", "loaded_context_length": 6000}]},
            True,
        ),
        ("vllm", "/v1/models", {"data": [{"id": "m", "max_model_len": 6000}]}, False),
    ],
)
async def test_a_server_reports_its_loaded_window(connect, answering, provider, path, page, images):
    model = (await connect(f"{provider}/m", baseURL=await answering({path: page}))).model
    assert (model.window, model.max_output, model.window_source) == (6000, 1500, "server")
    assert (model.images, model.tiers) == (images, ())


@pytest.mark.parametrize("page", [None, [], {"default_generation_settings": {"n_ctx": 0}}])
async def test_an_odd_answer_leaves_a_cautious_guess(connect, answering, page):
    model = (await connect("llamacpp/m", baseURL=await answering({"/props?model=m": page}))).model
    assert (model.window, model.window_source) == (32_768, "default")


async def test_a_guess_gives_way_once_the_server_has_loaded_the_model(providers_with, answering):
    running = []
    url = await answering({"/api/ps": {"models": running}})
    providers = providers_with(provider={"ollama": {"options": {"baseURL": url}}})
    assert (await providers.get("ollama/m")).model.window == 4096
    running.append({"name": "m", "context_length": 65_536})
    assert (await providers.get("ollama/m")).model.window == 65_536


def openrouter_list():
    seeing = {
        "id": "lab/seeing",
        "context_length": 262_144,
        "architecture": {"input_modalities": ["text", "image"]},
        "top_provider": {"max_completion_tokens": 4000},
        "pricing": {"prompt": "0.000002", "completion": "0.000008"},
        "reasoning": {"mandatory": True, "supported_efforts": ["high", "medium"]},
    }
    free = {"id": "lab/seeing:free", "context_length": 65_536, "supported_parameters": ["tools"]}
    return {"/v1/models": {"data": [{"id": "odd", "pricing": {"prompt": "?"}}, seeing, free]}}


@pytest.mark.parametrize("model_id", ["lab/seeing", "lab/seeing:nitro"])
async def test_openrouter_describes_its_models(connect, answering, model_id):
    provider = await connect(f"openrouter/{model_id}", baseURL=await answering(openrouter_list()))
    model = provider.model
    assert (model.window, model.max_output, model.images) == (262_144, 4000, True)
    assert model.cost(Usage(fresh=10**6, output=10**6)) == pytest.approx(10)
    assert body(provider, effort="none")["reasoning"] == {"effort": "medium"}


async def test_openrouters_list_is_kept_for_a_day_and_while_it_is_unreachable(
    connect, answering, monkeypatch
):
    async def harness():
        return (await connect("openrouter/lab/seeing:free", baseURL=url)).model.window

    def a_day_passes():
        later = time.time() + 25 * 3600
        monkeypatch.setattr(time, "time", lambda: later)

    url = await answering(pages := openrouter_list())
    assert await harness() == 65_536
    pages["/v1/models"]["data"][-1]["context_length"] = 99_000
    assert await harness() == 65_536
    a_day_passes()
    assert await harness() == 99_000
    pages.clear()
    a_day_passes()
    assert await harness() == 99_000


async def test_a_configured_window_does_not_hide_what_else_a_server_knows(connect, answering):
    url = await answering({"/api/v0/models": {"data": [{"id": "m", "type": "vlm"}]}})
    model = (await connect("lmstudio/m", baseURL=url, settings={"limit": {"context": 9000}})).model
    assert (model.window, model.images) == (9000, True)


@pytest.mark.parametrize(
    ("name", "system_updates", "caching"),
    [
        ("anthropic/claude-opus-5-5", True, CacheDurations(300, 3600)),
        ("anthropic/claude-opus-4-8", True, CacheDurations(300, 3600)),
        ("anthropic/claude-opus-4-5", False, CacheDurations(300, 3600)),
        ("anthropic/claude-opus-4-20250514", False, CacheDurations(300, 3600)),
        ("anthropic/claude-sonnet-5", False, CacheDurations(300, 3600)),
        ("openrouter/anthropic/claude-opus-5.5", False, CacheDurations(300, 3600)),
        ("openai/gpt-6.2-sol", True, CacheDurations(1800, 43_200)),
        ("openai/gpt-4o", True, CacheDurations(300)),
        ("openai/served-by-another", False, None),
        ("ollama/qwen", False, None),
    ],
)
async def test_what_each_model_takes(connect, name, system_updates, caching):
    model = (await connect(name)).model
    assert (model.system_updates, model.caching) == (system_updates, caching)
