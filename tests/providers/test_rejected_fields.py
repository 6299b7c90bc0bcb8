"""An optional field that a server rejects is dropped, and stays dropped in the next process."""

import asyncio
import json
import time
from pathlib import Path

import msgspec
import pytest

from keel.app.doctor.model import check_model
from keel.config.settings import Settings
from keel.conversation.parts import Reasoning, Text
from keel.providers.errors import BadRequestError
from tests.providers.helpers import ask, body, step, user
from tests.support.model import MODELS, Fail, Raw

GPT, CLAUDE, CHAT = MODELS["responses"], MODELS["messages"], MODELS["chat"]
UNVERIFIED = "Your organization must be verified to generate reasoning summaries."
EXTRA = "Extra inputs are not permitted"


def rejecting(model, field, error):
    """Makes the server reject each request that holds this text."""
    failure = Fail(400, error) if isinstance(error, str) else Raw(422, json.dumps(error))
    model.default_reply = lambda seen: failure if field in json.dumps(seen.body) else "Hello."


@pytest.mark.parametrize(
    ("name", "field", "error"),
    [
        (GPT, '"summary"', UNVERIFIED),
        (GPT, '"summary"', {"error": {"message": "No.", "param": "reasoning.summary"}}),
        (GPT, '"effort"', "Unsupported parameter: 'reasoning.effort' is not supported."),
        (GPT, '"include"', "Encrypted content is not supported with this model."),
        (GPT, '"strict"', "Unknown parameter: 'tools[0].strict'."),
        (GPT, "prompt_cache_options", "Unknown parameter: 'prompt_cache_options'."),
        (GPT, "max_output_tokens", "Unsupported parameter: max_output_tokens"),
        (CLAUDE, "eager_input", f"tools.0.custom.eager_input_streaming: {EXTRA}"),
        (CLAUDE, '"display"', f"thinking.adaptive.display: {EXTRA}"),
        (CLAUDE, "output_config", "This model does not support the effort parameter."),
        (CLAUDE, '"thinking"', "adaptive thinking is not supported on this model"),
        (CLAUDE, '"ttl"', f"system.0.cache_control.ephemeral.ttl: {EXTRA}"),
        (CLAUDE, "cache_control", f"messages.0.content.0.cache_control: {EXTRA}"),
        (CHAT, "stream_options", "Unrecognized request argument supplied: stream_options"),
        (CHAT, "reasoning_effort", '"smollm2" does not support thinking'),
        (
            CHAT,
            "reasoning_effort",
            "unknown field `reasoning_effort`, expected one of `max_tokens`",
        ),
        (CHAT, '"max_tokens"', "'max_tokens' is not supported. Use 'max_completion_tokens'."),
        (
            CHAT,
            "reasoning_effort",
            {"detail": [{"loc": ["reasoning_effort"], "msg": EXTRA, "input": "stream_options"}]},
        ),
        ("gemini/gemini-3.8-flash", "extra_body", 'Unknown name "thinking_level": no such field.'),
        ("gateway/deepseek-v4", "reasoning_content", "property 'reasoning_content' is unsupported"),
        ("openrouter/lab/m", '"reasoning"', "Provider returned error: reasoning is not supported"),
    ],
)
async def test_a_rejected_field_is_dropped_and_remembered(model, connect, name, field, error):
    history = [user("Hi"), *step(Reasoning("Foreign"), Text("Yes."))]
    rejecting(model, field, error)
    parts, _ = await ask(await connect(name), *history, effort="high")
    assert (parts[0].text, len(model.requests)) == ("Hello.", 2)
    # These providers share nothing with the first but the disk.
    assert body(await connect(name), *history, effort="high") == model.requests[1].body


async def test_only_the_named_part_goes_and_only_for_that_model_and_week(
    model, connect, monkeypatch
):
    rejecting(model, '"summary"', UNVERIFIED)
    await ask(await connect(GPT), effort="high")
    first, second = (seen.body for seen in model.requests)
    assert second == first | {"reasoning": {"effort": "high"}}
    assert "summary" in body(await connect("openai/gpt-6-luna"))["reasoning"]
    later = time.time() + 8 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert "summary" in body(await connect(GPT))["reasoning"]


@pytest.mark.parametrize(
    ("error", "instead"),
    [
        ("reasoning_effort does not support 'none'. Supported values are: 'medium'.", "medium"),
        ("Reasoning is mandatory for this endpoint and cannot be disabled.", "low"),
    ],
)
async def test_a_rejected_effort_becomes_the_nearest_level(model, connect, error, instead):
    rejecting(model, '"none"', error)
    await ask(provider := await connect(CHAT), effort="none")
    assert [seen.body["reasoning_effort"] for seen in model.requests] == ["none", instead]
    assert body(provider, effort="medium")["reasoning_effort"] == "medium"


@pytest.mark.parametrize(
    "error",
    [
        "max_tokens is too large. This model supports at most 4096 completion tokens.",
        "max_tokens: 64000 > 4096, which is the maximum number of output tokens for m-20250514",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
        "It has a maxOutputTokens value of 64000 but the supported range is from 1 to 4097.",
        "max_tokens is over the maximum of 4096 (request id: 7311)",
    ],
)
async def test_a_rejected_reply_limit_becomes_the_servers(model, wire, connect, error):
    model.script(Fail(400, error), "Hello.")
    await ask(await connect(MODELS[wire]))
    sent = body(await connect(MODELS[wire]))
    assert sent.get("max_tokens", sent.get("max_output_tokens")) == 4096


async def test_a_gateways_status_code_is_not_taken_for_the_reply_limit(model, connect):
    rejecting(model, '"max_tokens"', "Error code: 400 - max_tokens is too large for this model")
    await ask(await connect(CHAT))
    assert "max_tokens" not in body(await connect(CHAT))


async def test_store_is_dropped_only_when_the_field_itself_is_rejected(model, connect):
    provider = await connect("openai/gpt-4o", wire="chat")
    model.script(
        Fail(400, "Could not store the upload."), Fail(400, "Unknown parameter: 'store'."), "Hi."
    )
    with pytest.raises(BadRequestError):
        await ask(provider)
    await ask(provider)
    assert [seen.body.get("store") for seen in model.requests] == [False, False, None]


async def test_nothing_is_remembered_unless_dropping_it_helps(model, connect):
    model.default_reply = Fail(400, UNVERIFIED)
    with pytest.raises(BadRequestError):
        await ask(provider := await connect(GPT))
    assert len(model.requests) == 2
    assert body(provider) == body(await connect(GPT)) == model.requests[0].body


async def test_a_field_that_the_user_set_is_reported_and_not_dropped(model, connect):
    model.script(Fail(400, UNVERIFIED))
    provider = await connect(GPT, settings={"options": {"reasoning": {"summary": "detailed"}}})
    with pytest.raises(BadRequestError, match="must be verified"):
        await ask(provider)


async def test_the_user_is_told_once_and_how_to_try_again(harness, model):
    rejecting(model, '"summary"', UNVERIFIED)
    await harness.run_turn(model=GPT)
    await harness.run_turn()
    [notice] = harness.notices
    assert notice.startswith(f"{GPT} does not accept `reasoning.summary`.")
    Path(notice.partition(" delete ")[2].removesuffix(" and restart.")).unlink()
    model.default_reply = "Hello."
    await harness.restart()
    await harness.run_turn()
    assert "summary" in model.requests[-1].body["reasoning"]


async def test_doctor_names_the_remembered_fields_and_how_to_forget_them(model, connect):
    def fields_checks(name):
        options = {"baseURL": f"{model.url}/v1", "apiKey": "key-of-openai"}
        settings = msgspec.convert({"provider": {"openai": {"options": options}}}, Settings)
        return [check for check in check_model(settings, name, ask=False) if check.name == "fields"]

    assert await asyncio.to_thread(fields_checks, GPT) == []
    rejecting(model, '"summary"', UNVERIFIED)
    await ask(await connect(GPT))
    [check] = await asyncio.to_thread(fields_checks, GPT)
    assert check.state == "warn"
    assert check.message.startswith(f"{GPT} rejected `reasoning.summary`,")
    assert await asyncio.to_thread(fields_checks, "openai/gpt-6-luna") == []
    Path(check.message.partition(" delete ")[2].removesuffix(" and restart.")).unlink()
    assert await asyncio.to_thread(fields_checks, GPT) == []
    assert "summary" in body(await connect(GPT))["reasoning"]
