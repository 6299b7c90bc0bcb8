import re

import pytest

from keel.conversation.model_request import UserMessage
from keel.conversation.parts import Reasoning, Text, ToolCall
from keel.conversation.usage import Usage
from tests.providers.helpers import ask, body, chunks, step, user
from tests.support.model import Call

A, B = '{"f":"a"}', '{"f":"b"}'
CLAUDE = "openrouter/anthropic/claude-opus-5.5"
GEMINI = "gemini/gemini-3.8-flash"


def piece(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


TWO_CALLS = {
    "no ids": [piece(A, "read", index=0), piece(B, "read", index=1)],
    "no index": [piece(A[:3], "read", id="x"), piece(A[3:]), piece(B, "read", id="y")],
    "neither": [piece(A[:3], "read"), piece(A[3:]), piece("", "read"), piece(B)],
    "from one": [piece(A, "read", index=1, id="x"), piece(B, "read", index=2, id="y")],
    "one index": [piece(A, "read", index=0, id="x"), piece(B, "read", index=0, id="y")],
    "one id": [piece(A, "read", index=0, id="x"), piece(B, "read", index=1, id="x")],
    "objects": [piece({"f": "a"}, "read"), piece({"f": "b"}, "read")],
    "interleaved": [
        piece(A[:3], "read", index=0, id="x"),
        piece(B[:3], "read", index=1, id="y"),
        piece(A[3:], index=0),
        piece(B[3:], index=1),
    ],
    "name repeated": [
        *(piece(text, "read", index=0, id="x") for text in (A[:3], A[3:], "")),
        piece(B, "read", index=1, id="y"),
    ],
}


@pytest.mark.parametrize("shape", TWO_CALLS)
async def test_two_calls_are_two_calls_however_they_are_streamed(model, connect, shape):
    model.script(chunks(*TWO_CALLS[shape]))
    parts, _ = await ask(await connect("ollama/qwen"))
    assert [(call.name, call.arguments) for call in parts] == [("read", A), ("read", B)]
    assert len({call.id for call in parts} - {""}) == 2


async def test_an_id_from_an_earlier_reply_is_not_used_again(model, connect):
    model.script(Call("read", _id="call_0"))
    history = [user("Hi"), *step(ToolCall("call_0", "read", "{}"))]
    parts, _ = await ask(await connect("ollama/qwen"), *history)
    assert parts[0].id != "call_0"


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_reasoning_goes_back_in_the_field_it_came_in(model, connect, field):
    model.script(chunks({field: "Let me "}, {field: "see."}, {"content": "Yes."}))
    provider = await connect("ollama/qwen")
    parts, _ = await ask(provider)
    reply = body(provider, user("Hi"), *step(*parts))["messages"][2]
    assert reply == {"role": "assistant", "content": "Yes.", field: "Let me see."}


@pytest.mark.parametrize(
    "name",
    [
        "deepseek/deepseek-v4-pro",
        "kimi/kimi-k3",
        "gateway/deepseek-v4-pro",
        "gateway/eu-DeepSeek-V4",
        "gateway/moonshotai/kimi-k3",
    ],
)
async def test_servers_that_insist_on_reasoning_get_a_blank_one(connect, name):
    sent = body(await connect(name), user("Hi"), *step(Reasoning("Foreign"), Text("Yes.")))
    assert sent["messages"][2]["reasoning_content"] == " "


async def test_gemini_behind_a_gateway_gets_the_stand_in_signature(connect):
    history = [user("Hi"), *step(ToolCall("foreign", "read", "{}"))]
    sent = body(await connect("gateway/gemini-flash-latest"), *history)
    assert "skip_thought_signature_validator" in str(sent["messages"][2])


async def test_content_may_be_a_list_of_blocks(model, connect):
    def thinking(text):
        return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}

    answer = [{"type": "reference", "reference_ids": [1]}, {"type": "text", "text": "Yes"}]
    model.script(
        chunks(thinking("Let me "), thinking("see."), {"content": answer}, {"content": "."})
    )
    parts, _ = await ask(await connect("gateway/magistral-medium"))
    assert parts == [Reasoning("Let me see.", {}), Text("Yes.")]


async def test_openrouter_gets_its_reasoning_details_back_joined(model, connect):
    def detail(**fields):
        return {"type": "reasoning.text", "index": 0, **fields}

    encrypted = {"type": "reasoning.encrypted", "data": "opaque"}
    model.script(
        chunks(
            {"reasoning": "Let me ", "reasoning_details": [detail(text="Let me ")]},
            {"reasoning": "see.", "reasoning_details": [detail(text="see.")]},
            {"reasoning_details": [detail(signature="signed")]},
            {"content": "Yes."},
            {"reasoning_details": [encrypted]},
        )
    )
    provider = await connect(CLAUDE)
    parts, _ = await ask(provider)
    reply = body(provider, user("Hi"), *step(*parts))["messages"][2]
    assert reply["reasoning_details"] == [detail(text="Let me see.", signature="signed"), encrypted]
    assert parts[0].text == "Let me see."


async def test_only_claude_gets_cache_marks_through_openrouter(model, connect):
    model.script("Fine.")
    history = [user("Hi"), *step(ToolCall("a", "read", "{}"), ToolCall("b", "read", "{}"))]
    await ask(await connect(CLAUDE), *history, cache="long")
    messages = model.requests[0].body["messages"]
    assert ["'ttl': '1h'" in str(item) for item in messages] == [True, True, False, False, True]
    assert "cache_control" not in str(body(await connect("openrouter/qwen/qwen3"), *history))


async def test_gemini_gets_its_signatures_back_and_its_summaries_are_reasoning(model, connect):
    signed = {"google": {"thought_signature": "signed"}}
    summary = {"content": "<thought>Plan", "extra_content": {"google": {"thought": True}}}
    call = piece(A, "read", extra_content=signed)
    model.script(chunks(summary, {"content": "</thought>Reading."}, call))
    provider = await connect(GEMINI)
    parts, _ = await ask(provider)
    sent = body(provider, user("Hi"), *step(*parts), *step(ToolCall("foreign", "read", "{}")))

    assert parts[:2] == [Reasoning("Plan", {}), Text("Reading.")]
    own, foreign = (sent["messages"][i]["tool_calls"][0]["extra_content"] for i in (2, 4))
    assert own == signed
    assert foreign == {"google": {"thought_signature": "skip_thought_signature_validator"}}


async def test_mistral_gets_nine_character_ids_and_turns_that_alternate(connect):
    reply, results = step(ToolCall("call_1", "read", "{}"))
    follow_up = UserMessage(results.results, (Text("Also this"),))
    sent = body(await connect("own/devstral-2"), user("Hi"), reply, follow_up)["messages"]
    assert [item["role"] for item in sent[2:]] == ["assistant", "tool", "assistant", "user"]
    assert re.fullmatch(r"[a-z0-9]{9}", sent[3]["tool_call_id"])
    assert sent[3]["tool_call_id"] == sent[2]["tool_calls"][0]["id"]


THOUGHTS = {"thinking_config": {"include_thoughts": True, "thinking_level": "high"}}


@pytest.mark.parametrize(
    ("name", "effort", "expected"),
    [
        ("ollama/qwen", None, {}),
        ("ollama/qwen", "max", {"reasoning_effort": "high"}),
        (CLAUDE, "none", {"reasoning": {"effort": "low"}}),
        ("deepseek/deepseek-v4-pro", "medium", {"reasoning_effort": "high"}),
        ("deepseek/deepseek-v4-pro", "none", {"thinking": {"type": "disabled"}}),
        ("gateway/deepseek-v4-pro", "none", {"thinking": {"type": "disabled"}}),
        ("gateway/deepseek-r1", "none", {"reasoning_effort": "low"}),
        ("gateway/gpt-oss-120b", "none", {"reasoning_effort": "low"}),
        ("kimi/kimi-k3", "none", {"reasoning_effort": "low"}),
        ("kimi/kimi-k2.7-code", "high", {}),
        (GEMINI, "max", {"extra_body": {"google": THOUGHTS}}),
    ],
)
async def test_a_server_gets_effort_its_own_way_and_no_other_field(connect, name, effort, expected):
    sent = body(await connect(name), effort=effort)
    for usual in ("model", "stream", "stream_options", "max_tokens", "tools", "messages"):
        del sent[usual]
    assert sent == expected


async def test_openai_itself_is_asked_to_store_nothing(connect):
    sent = body(await connect("openai/gpt-4o", wire="chat"), max_output=50)
    assert (sent["store"], sent["max_completion_tokens"]) == (False, 50)


@pytest.mark.parametrize(
    ("name", "counts", "usage"),
    [
        ("deepseek/deepseek-v4-pro", {"prompt_cache_hit_tokens": 60}, Usage(40, 60, output=5)),
        ("kimi/kimi-k3", {"cached_tokens": 60}, Usage(40, 60, output=5)),
        (GEMINI, {"total_tokens": 150}, Usage(100, output=50)),
    ],
)
async def test_each_servers_own_counts_are_read(model, connect, name, counts, usage):
    model.script(chunks(usage={"prompt_tokens": 100, "completion_tokens": 5, **counts}))
    _, finish = await ask(await connect(name))
    assert finish.usage == usage


async def test_openrouters_bill_beats_the_catalogue(model, connect):
    model.script(chunks(usage={"prompt_tokens": 100, "cost": 0.25}))
    _, finish = await ask(await connect(CLAUDE))
    assert finish.cost == 0.25
