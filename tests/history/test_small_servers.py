"""Tests servers that count the reply limit against the window, or silently cut a prompt."""

import pytest

from keel.conversation.entries import Compaction, ToolResult
from tests.support.harness import write_files
from tests.support.model import Call, Fail, Reply, Usage
from tests.support.summaries import SUMMARY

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
async def test_the_reply_limit_follows_a_window_that_is_learned(harness, model, size, complaint):
    model.default_reply = strict(size, complaint)
    await harness.run_turn("hi", model="local/kimi-k3")
    await harness.run_turn("hi")
    assert len(model.requests) == 3
    assert harness.notices == []


async def test_a_configured_reply_limit_is_fitted_into_the_window(harness, model, configure):
    limit = {"limit": {"context": 32_768, "output": 32_000}}
    configure(provider={"local": model.settings["provider"]["local"] | {"models": {"m": limit}}})
    model.default_reply = strict(32_768, "too long")
    await harness.run_turn("hi", model="local/m")
    assert model.requests[0].body["max_tokens"] > 24_000


def cutting(size, *blocks):
    return lambda seen: Reply(list(blocks), usage=Usage(fresh=min(seen.tokens, size), output=5))


async def test_the_reply_to_a_cut_prompt_is_not_used(harness, model, wire, project):
    write_files(project, {"AGENTS.md": RULES * 800})
    model.script(cutting(4096, Call("bash", command="touch made")))
    message = await harness.run_failing_turn()
    assert "only 4,096 tokens" in message and "AGENTS.md" in message
    assert await harness.entries(ToolResult) == []


@pytest.mark.parametrize("size", [4095, 5000])
async def test_a_cut_history_is_reported_and_compacted(harness, model, size):
    model.allow_new_prefix(None)
    model.script(cutting(size, RULES * 900), cutting(size, "Confused."), SUMMARY, "Hello.")
    await harness.run_turn(model="local/scripted")
    await harness.run_turn()
    assert f"only {size:,} tokens" in harness.notices[0]
    assert len(await harness.entries(Compaction)) == 1
    assert "Confused." not in str(model.requests[-1].body)


async def test_text_that_packs_tightly_is_not_taken_for_a_cut(harness, model):
    model.script(cutting(4096, "Hello."))
    await harness.run_turn(f"|{' ' * 98}|\n" * 400, model="local/scripted")
    assert harness.notices == []


async def test_a_count_without_the_cached_tokens_only_brings_a_warning(harness, model):
    model.script("Hello.", cutting(1500, "Hello again."))
    await harness.run_turn(RULES * 500, model="local/scripted")
    await harness.run_turn()
    assert "limit.context" in harness.notices[0]
