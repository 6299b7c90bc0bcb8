import pytest

from keel.agent.steps.step import built_in_prompt, offered_tools
from keel.conversation.entries import Epoch
from keel.conversation.text import estimate_tokens
from keel.history.tokens import tool_tokens
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from tests.support.model import Call

FAMILIES = {
    "claude-opus-5-5": "claude",
    "anthropic/claude-sonnet-5.5": "claude",
    "gpt-6.2-sol": "gpt",
    "gpt-5.3-codex": "codex",
    "gpt-4.1": "gpt-4",
    "openai/o3-mini": "gpt-4",
    "gemini-3.8-flash": "gemini",
    "moonshotai/Kimi-K2": "kimi",
    "arcee-ai/trinity-large": "trinity",
    "gpt-oss:20b": "default",
    "qwen3-coder": "default",
}


def size(model):
    specs = tuple(tool.spec for tool in offered_tools(model))
    return estimate_tokens(built_in_prompt(model)) + tool_tokens(specs)


@pytest.mark.parametrize(("model_id", "family"), FAMILIES.items())
def test_each_family_gets_the_base_and_its_own_lines_within_the_budget(model_id, family):
    say = PromptFile("system")
    prompt = built_in_prompt(Model("any", model_id, 200_000, 1000))
    assert prompt == f"{say('base')}\n\n{say(f'family.{family}')}"
    assert size(Model("any", model_id, 200_000, 1000)) < 3000


@pytest.mark.parametrize("model_id", FAMILIES)
def test_only_the_models_trained_on_patches_get_them(model_id):
    names = {tool.name for tool in offered_tools(Model("any", model_id, 200_000, 1000))}
    patches = model_id in ("gpt-6.2-sol", "gpt-5.3-codex")
    expected = {"apply_patch"} if patches else {"edit", "write", "remove"}
    assert names & {"apply_patch", "edit", "write", "remove"} == expected


async def test_a_built_in_tool_that_is_not_offered_still_runs(harness, model, project):
    model.script(Call("write", filePath="a", content="text"), "Ok.")
    await harness.run_turn(model="openai/gpt-6.2-sol")
    assert "write" not in model.requests[0].tools
    assert (project / "a").read_text() == "text"


async def test_a_small_window_gets_a_smaller_set(harness, model, configure):
    local = model.settings["provider"]["local"] | {"models": {"tiny": {"limit": {"context": 4096}}}}
    configure(provider={"local": local})
    model.script("Ok.")
    await harness.run_turn(model="local/tiny")
    assert model.requests[0].tools == ["read", "grep", "edit", "write", "bash"]
    assert model.requests[0].tokens < 800


async def test_an_agents_prompt_replaces_the_built_in_one_and_system_text_is_added(
    harness, model, configure
):
    configure(system="Speak French.", agent={"plan": {"prompt": "You plan."}})
    model.script("One.", "Two.")
    await harness.run_turn()
    model.allow_new_prefix()
    await harness.run_turn(agent="plan")
    build, plan = (request.system for request in model.requests)
    assert build.startswith("You are Keel") and "Speak French." in build
    assert plan.startswith("You plan.\n\nSpeak French.\n\nModel: ")
    assert len(await harness.entries(Epoch)) == 2
