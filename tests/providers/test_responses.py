import pytest

from keel.conversation.parts import ToolCall
from keel.conversation.usage import Usage
from tests.providers.helpers import ask, body, events, step, user
from tests.support.model import Call, Think

SOL = "openai/gpt-6.2-sol"


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


async def test_encrypted_reasoning_and_phase_go_back(model, connect):
    model.script([Think(""), "Reading.", Call("read")], "Done.")
    provider = await connect(SOL)
    parts, _ = await ask(provider)
    await ask(provider, user("Hi"), *step(*parts))
    reasoning, message, _ = model.requests[1].turns[0].items
    assert reasoning["encrypted_content"] == model.requests[0].signature()
    assert message["phase"] == "commentary"


@pytest.mark.parametrize(
    ("model_id", "effort", "reasoning"),
    [
        ("gpt-6.2-sol", None, {"summary": "auto"}),
        ("gpt-6.2-sol", "max", {"effort": "max", "summary": "auto"}),
        ("gpt-6-astra", "none", {"effort": "low", "summary": "auto"}),
        ("gpt-5.4", "none", {"effort": "none", "summary": "auto"}),
        ("gpt-5.4", "max", {"effort": "xhigh", "summary": "auto"}),
        ("gpt-4o", "high", None),
    ],
)
async def test_effort_is_encoded_for_each_model(connect, model_id, effort, reasoning):
    assert body(await connect(f"openai/{model_id}"), effort=effort).get("reasoning") == reasoning


@pytest.mark.parametrize(
    ("name", "cache", "expected"),
    [
        (SOL, "short", {"prompt_cache_options": {"ttl": "30m"}}),
        (SOL, "long", {"prompt_cache_options": {"ttl": "12h"}}),
        (SOL, "none", {"prompt_cache_options": {"mode": "explicit"}}),
        ("openai/gpt-5.4", "short", {}),
        ("openai/gpt-5.4", "long", {"prompt_cache_retention": "24h"}),
        ("openai/gpt-4o", "long", {}),
        ("llamacpp/any", "long", {}),
    ],
)
async def test_the_cache_lifetime_is_encoded_for_each_model(connect, name, cache, expected):
    sent = body(await connect(name, wire="responses"), cache=cache)
    fields = {key: value for key, value in sent.items() if key.startswith("prompt_cache")}
    assert fields == {"prompt_cache_key": "session-1", **expected}


async def test_summary_parts_become_paragraphs(model, connect):
    added = event("reasoning_summary_part.added")
    one, two = (event("reasoning_summary_text.delta", delta=text) for text in ("One", "Two"))
    model.script(events(added, one, added, two, event("completed")))
    parts, _ = await ask(await connect(SOL))
    assert parts[0].text == "One\n\nTwo"


async def test_twelve_hour_writes_cost_two_and_a_half_times_the_input(model, connect):
    details = {"cache_write_tokens": 90, "cache_write_tokens_details": {"ttl_12h_tokens": 90}}
    usage = {"input_tokens": 100, "input_tokens_details": details}
    model.script(events(event("completed", response={"usage": usage})))
    _, finish = await ask(await connect(SOL))
    assert finish.usage == Usage(fresh=10, cache_write_long=90)
    assert finish.cost == pytest.approx((10 * 2 + 90 * 5) / 1e6)


async def test_llamacpp_gives_no_item_ids_and_calls_a_cut_reply_complete(model, connect):
    first = {"type": "function_call", "call_id": "a", "name": "read", "arguments": ""}
    model.script(
        events(
            event("output_item.added", item=first),
            event("function_call_arguments.delta", item_id="a", delta="{}"),
            event("output_item.added", item=first | {"call_id": "b"}),
            event("function_call_arguments.delta", item_id="b", delta='{"x'),
            event("output_item.done", item=first | {"arguments": "{}"}),
            event("completed", response={"usage": {"input_tokens": 5, "output_tokens": 20}}),
        )
    )
    parts, finish = await ask(await connect("llamacpp/any", wire="responses"), max_output=20)
    assert parts == [ToolCall("a", "read", "{}"), ToolCall("b", "read", '{"x')]
    assert finish.stop == "length"
