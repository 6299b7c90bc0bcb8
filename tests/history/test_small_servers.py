"""Servers that count the reply limit against the window, or that cut a prompt without a word."""

import pytest

from keel.conversation.entries import Compaction, ToolResult
from tests.support.model import Call, Fail, Reply, Usage
from tests.support.summaries import SUMMARY
from tests.support.window import write

RULES = "Keep each module small, and test it.\n"


def strict(size, complaint):
    def answer(seen):
        limit = seen.body.get("max_tokens") or seen.body["max_output_tokens"]
        fits = seen.tokens + limit <= size
        return "Hello." if fits else Fail(400, complaint.format(size=size, limit=limit))

    return answer


@pytest.mark.parametrize("size", [4096, 8192, 32_000])
@pytest.mark.parametrize(
    "complaint",
    [
        "This model's maximum context length is {size} tokens. You asked for {limit} more.",
        "max_tokens={limit} cannot be greater than max_model_len=max_total_tokens={size}.",
    ],
)
async def test_the_reply_limit_follows_a_window_that_is_learned(window, model, size, complaint):
    model.otherwise = strict(size, complaint)
    await window.say("hi", model="local/kimi-k3")
    await window.say("hi")
    assert len(model.requests) == 3
    assert window.notices == []


async def test_a_configured_reply_limit_is_fitted_into_the_window(window, model, configure):
    limit = {"limit": {"context": 32_768, "output": 32_000}}
    configure(provider={"local": model.settings["provider"]["local"] | {"models": {"m": limit}}})
    model.otherwise = strict(32_768, "too long")
    await window.say("hi", model="local/m")
    assert model.requests[0].body["max_tokens"] > 24_000


def cutting(size, *blocks):
    return lambda seen: Reply(list(blocks), usage=Usage(fresh=min(seen.tokens, size), output=5))


async def test_the_reply_to_a_cut_prompt_is_not_used(window, model, wire, project):
    write(project, {"AGENTS.md": RULES * 800})
    model.script(cutting(4096, Call("bash", command="touch made")))
    message = await window.fail()
    assert "only 4,096 tokens" in message and "AGENTS.md" in message
    assert await window.entries(ToolResult) == []


@pytest.mark.parametrize("size", [4095, 5000])
async def test_a_cut_history_is_reported_and_compacted(window, model, size):
    model.allow_new_prefix(None)
    model.script(cutting(size, RULES * 900), cutting(size, "Confused."), SUMMARY, "Hello.")
    await window.say(model="local/scripted")
    await window.say()
    assert f"only {size:,} tokens" in window.notices[0]
    assert len(await window.entries(Compaction)) == 1
    assert "Confused." not in str(model.requests[-1].body)


async def test_text_that_packs_tightly_is_not_taken_for_a_cut(window, model):
    model.script(cutting(4096, "Hello."))
    await window.say(f"|{' ' * 98}|\n" * 400, model="local/scripted")
    assert window.notices == []


async def test_a_count_without_the_cached_tokens_only_brings_a_warning(window, model):
    model.script("Hello.", cutting(1500, "Hello again."))
    await window.say(RULES * 500, model="local/scripted")
    await window.say()
    assert "limit.context" in window.notices[0]
