"""Every tool, as it is sent to each provider, is within that provider's limits."""

import importlib
import json
import pkgutil

import pytest

import keel.tools
from keel.agent.definitions.agents import _built_in
from keel.conversation.entries import ToolResult
from keel.conversation.model_request import ModelRequest
from keel.tools.tool import Tool
from tests.providers.helpers import user
from tests.support.model import Call, schemas
from tests.tools.test_mcp import COMMAND, wait_for_servers

VALIDATORS = {
    ("anthropic/claude-opus-5-5", None): schemas.anthropic,
    ("bedrock/claude-opus-5-5", None): schemas.anthropic,
    ("vertex/claude-opus-5-5", None): schemas.anthropic,
    ("openai/gpt-6.2-sol", None): schemas.openai,
    ("openai/gpt-4o", "chat"): schemas.openai,
    ("azure/gpt-5", None): schemas.openai,
    ("deepseek/deepseek-v4-pro", None): schemas.typed,
    ("kimi/kimi-k3", None): schemas.typed,
    ("ollama/qwen3", None): schemas.typed,
    ("gemini/gemini-3.8-flash", None): schemas.gemini,
    ("gemini/gemma-4", None): schemas.gemini,
    ("openrouter/google/gemini-3.8-flash", None): schemas.gemini,
    ("gateway/gemini-flash-latest", "messages"): schemas.gemini,
    ("gateway/gemini-3.8-flash", "responses"): schemas.gemini,
}


def every_tool():
    """Finds the tools in the package, so that a new one is covered without being listed here."""
    modules = pkgutil.walk_packages(keel.tools.__path__, "keel.tools.")
    values = (it for found in modules for it in vars(importlib.import_module(found.name)).values())
    return {value.name: value.spec for value in values if isinstance(value, Tool)}


def problems(sent, validator):
    functions = [tool.get("function", tool) for tool in sent["tools"]]
    return [
        f"{it['name']}: {problem}"
        for it in functions
        for problem in validator(it["name"], it.get("input_schema") or it["parameters"])
    ]


@pytest.mark.parametrize(("name", "wire"), VALIDATORS)
async def test_every_tool_is_within_the_providers_limits(connect, name, wire):
    tools = tuple(every_tool().values())
    provider = await connect(name, wire=wire)
    sent = json.loads(provider.body(ModelRequest("Be brief.", tools, [user("Hi")], "session")))
    assert len(sent["tools"]) == len(tools) <= 128
    assert problems(sent, VALIDATORS[name, wire]) == []


@pytest.fixture
async def gemini_harness(harness, model, configure):
    gemini = {"options": {"baseURL": f"{model.url}/v1", "apiKey": "a-key"}}
    configure(provider={"gemini": gemini}, mcp={"box": {"command": COMMAND}})
    await wait_for_servers(harness)
    return harness


async def test_no_agent_is_offered_a_tool_that_escapes_the_check(gemini_harness, model):
    model.default_reply = "Hello."
    for agent in _built_in().values():
        await gemini_harness.new_session()
        if agent.mode == "subagent":
            model.script(Call("task", description="Look", prompt="Look.", subagent_type=agent.name))
        chosen = None if agent.mode == "subagent" else agent.name
        await gemini_harness.run_turn(model="gemini/gemini-3.8-flash", agent=chosen)
    assert all(result.status == "done" for result in await gemini_harness.entries(ToolResult))
    for seen in model.requests:
        assert set(seen.tools) <= set(every_tool())
        assert problems(seen.body, schemas.gemini) == []


async def test_mcp_arguments_reach_the_server_from_gemini(gemini_harness, model):
    texts = ['{"a": 2, "b": 3}', "a=2", "[2, 3]"]
    model.script([Call("mcp_call", server="box", tool="add", arguments=it) for it in texts], "Ok.")
    await gemini_harness.run_turn(model="gemini/gemini-3.8-flash")
    total, *refused = await gemini_harness.entries(ToolResult)
    assert total.text == "5"
    assert ["one JSON object" in result.text for result in refused] == [True, True]
