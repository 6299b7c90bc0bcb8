"""Ollama, played by a server that loads models as it does. tests/cli has a run on the real one."""

import json
from dataclasses import dataclass, field

import pytest

from keel.conversation.entries import ToolResult
from keel.conversation.model_request import UserMessage
from keel.conversation.parts import Media
from keel.providers.errors import ContextOverflowError
from tests.providers.helpers import ask, body, chunks, user
from tests.support.harness import write_files
from tests.support.model.server import Connection, Server

RULES = "Keep each module small, and test it.\n" * 380


@dataclass
class Ollama:
    default: int = 4096
    trained: int = 131_072
    memory_for: int = 10**6
    shown: dict = field(default_factory=lambda: {"capabilities": ["completion", "tools"]})
    replies: list = field(default_factory=list)
    loaded: int | None = None
    loads: int = 0
    chats: list = field(default_factory=list)

    def answer(self, connection, raw):
        sent = json.loads(raw)
        if connection.path == "/api/show":
            info = {"general.architecture": "llama", "llama.context_length": self.trained}
            return connection.send_json(200, {"model_info": info, **self.shown})
        # Only Ollama's own API has options. Every other request gets the default again.
        options = sent.get("options", {}) if connection.path.startswith("/api/") else {}
        wanted = min(options.get("num_ctx", self.default), self.trained)
        if wanted > self.memory_for:
            return connection.send_json(500, {"error": "model requires more system memory"})
        self.loads += wanted != self.loaded
        self.loaded = wanted
        if connection.path == "/api/generate":
            return connection.send_json(200, {"done": True, "done_reason": "load"})
        self.chats.append(sent)
        if connection.path == "/v1/chat/completions":
            return connection.send_body(200, chunks({"content": "Hello."}).body.encode())
        if len(raw) // 4 > wanted and sent.get("truncate") is False:
            return connection.send_json(
                400, {"error": "the input length exceeds the context length"}
            )
        message = self.replies.pop(0) if self.replies else {"content": "Hello\u2028."}
        lines = [{"message": message}, {"done": True, "prompt_eval_count": len(raw) // 4}]
        text = "".join(f"{json.dumps(line, ensure_ascii=False)}\n" for line in lines)
        return connection.send_body(200, text.encode(), {"content-type": "application/x-ndjson"})

    def list_running(self, connection):
        running = [{"name": "m:latest", "context_length": self.loaded}] if self.loaded else []
        connection.send_json(200, {"models": running})


@pytest.fixture
def ollama(configure, monkeypatch):
    played = Ollama()
    server = Server(played.answer)
    monkeypatch.setattr(Connection, "do_GET", lambda connection: played.list_running(connection))
    played.settings = {"options": {"baseURL": f"{server.url}/v1"}}
    configure(provider={"ollama": played.settings})
    monkeypatch.setenv("KEEL_MODEL", "ollama/m")
    yield played
    server.stop()


@pytest.fixture
def loaded(ollama, providers_with):
    async def get(model_id="m", **settings):
        providers = providers_with(
            provider={"ollama": ollama.settings | {"models": {model_id: settings}}}
        )
        return await providers.get(f"ollama/{model_id}", load=True)

    return get


@pytest.mark.parametrize(
    ("default", "trained", "expected"),
    [(4096, 131_072, 16_384), (4096, 8192, 8192), (8192, 131_072, 8192), (65_536, 32_768, 32_768)],
)
async def test_a_cold_model_answers_with_long_rules(
    ollama, harness, project, default, trained, expected
):
    ollama.default, ollama.trained = default, trained
    write_files(project, {"AGENTS.md": RULES})
    await harness.run_turn()
    assert (await harness.context_report()).window == ollama.loaded == expected
    loads = ollama.loads
    await harness.restart()
    await harness.run_turn()
    assert ollama.loads == loads


async def test_a_context_report_does_not_load_the_model(ollama, harness):
    assert (await harness.context_report()).window == 16_384
    assert ollama.loads == 0


@pytest.mark.parametrize(
    ("server", "settings", "expected"),
    [
        ({"memory_for": 5000}, {}, 4096),
        ({"shown": {"parameters": "num_ctx      4096"}}, {}, 4096),
        ({"default": 8192}, {"limit": {"context": 50_000}}, 50_000),
        ({"trained": 8192}, {"limit": {"context": 50_000}}, 8192),
        ({"loaded": 65_536}, {}, 16_384),
    ],
)
async def test_the_window_is_the_one_that_a_request_gets(
    ollama, loaded, server, settings, expected
):
    vars(ollama).update(server)
    await ask(provider := await loaded(**settings))
    assert provider.model.window == ollama.loaded == expected


async def test_a_cloud_model_has_its_full_window(ollama, loaded):
    assert (await loaded("big:120b-cloud")).model.window == 131_072
    assert ollama.loads == 0


@pytest.mark.parametrize("default", [4096, 32_768])
@pytest.mark.parametrize("is_able", [True, False])
async def test_effort_and_images_go_only_to_a_model_that_takes_them(
    ollama, loaded, default, is_able
):
    ollama.default = default
    ollama.shown["capabilities"] += ["thinking", "vision"] if is_able else []
    picture = UserMessage(parts=(Media("a.png", "image/png", b"picture"),))
    sent = json.dumps(body(await loaded(), picture, effort="high"))
    assert ('"high"' in sent, "cGljdHVyZQ==" in sent) == (is_able, is_able)


async def test_a_call_and_its_result_travel_in_ollamas_own_format(ollama, harness, project):
    write_files(project, {"a.txt": "contents"})
    call = {"id": "c1", "function": {"name": "read", "arguments": {"filePath": "a.txt"}}}
    ollama.replies = [{"thinking": "Look.", "tool_calls": [call]}]
    await harness.run_turn()
    [result] = await harness.entries(ToolResult)
    first, second = (sent["messages"] for sent in ollama.chats)
    assert second[:-2] == first
    assert (second[-2]["thinking"], second[-2]["tool_calls"]) == ("Look.", [call])
    assert (second[-1]["tool_name"], second[-1]["content"]) == ("read", result.text)


async def test_options_for_chat_completions_keep_their_meaning(ollama, loaded):
    sent = body(await loaded(options={"temperature": 0, "max_tokens": 99, "keep_alive": "1h"}))
    assert sent["options"] == {"num_ctx": 16_384, "num_predict": 99, "temperature": 0}
    assert sent["keep_alive"] == "1h"


async def test_too_long_a_prompt_is_an_overflow_and_is_not_cut(ollama, loaded):
    with pytest.raises(ContextOverflowError):
        await ask(await loaded(), user(RULES * 5))
