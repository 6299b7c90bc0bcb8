import pytest

from keel.conversation.model_request import SystemMessage, UserMessage
from keel.conversation.parts import Media, Text, ToolCall
from keel.conversation.usage import Usage
from tests.providers.helpers import ask, body, events, step, user

OPUS = "anthropic/claude-opus-5-5"
ADAPTIVE = {"type": "adaptive", "display": "summarized"}


def block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def ending(reason="end_turn", usage=None, **delta):
    delta = {"type": "message_delta", "delta": {"stop_reason": reason, **delta}, "usage": usage}
    return [delta, {"type": "message_stop"}]


def marks(sent):
    lists = [sent["system"], *(message["content"] for message in sent["messages"])]
    return [blocks[-1].get("cache_control", {}).get("ttl") for blocks in lists]


@pytest.mark.parametrize(("cache", "ttl"), [("short", "5m"), ("long", "1h"), ("none", None)])
async def test_marks_are_on_the_system_text_and_the_ends_of_two_requests(connect, cache, ttl):
    calls = [ToolCall(f"c{number}", "read", "{}") for number in range(30)]
    history = [user("Hi"), *step(Text("One")), SystemMessage("News"), *step(*calls)]
    sent = body(await connect(OPUS), *history, cache=cache)
    assert marks(sent) == [ttl, None, None, None, ttl, None, ttl]


async def test_a_first_request_has_two_marks(connect):
    assert marks(body(await connect(OPUS))) == ["5m", "5m"]


@pytest.mark.parametrize(
    ("model_id", "effort", "thinking", "level"),
    [
        ("claude-opus-5-5", None, ADAPTIVE, None),
        ("claude-opus-5-5", "none", ADAPTIVE, "low"),
        ("claude-fable-5", "none", ADAPTIVE, "low"),
        ("claude-sonnet-5-6", "xhigh", ADAPTIVE, "xhigh"),
        ("claude-opus-4-6", "xhigh", ADAPTIVE, "max"),
        ("claude-haiku-5-5", "none", {"type": "disabled"}, None),
        ("claude-opus-4-5", None, None, None),
        ("claude-opus-4-5-20251101", "high", {"type": "enabled", "budget_tokens": 16_000}, None),
        ("claude-haiku-4-5", "max", {"type": "enabled", "budget_tokens": 24_000}, None),
    ],
)
async def test_effort_is_encoded_for_each_model(connect, model_id, effort, thinking, level):
    sent = body(await connect(f"anthropic/{model_id}"), effort=effort)
    assert sent.get("thinking") == thinking
    assert sent.get("output_config", {}).get("effort") == level


async def test_no_thinking_budget_is_set_where_the_reply_has_no_room_for_one(connect):
    sent = body(await connect("anthropic/claude-haiku-4-5"), effort="high", max_output=500)
    assert (sent["max_tokens"], sent.get("thinking")) == (500, None)


async def test_blocks_go_back_as_they_came(model, connect):
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "first"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "One."},
        {"type": "text", "text": "Two."},
        {"type": "tool_use", "id": "c1", "name": "read", "input": {"filePath": "a"}},
    ]
    model.script(events(*(it for i, each in enumerate(blocks) for it in block(i, each)), *ending()))
    provider = await connect(OPUS)
    parts, _ = await ask(provider)
    assert body(provider, user("Hi"), *step(*parts))["messages"][1]["content"] == blocks


async def test_a_signature_replaces_the_one_before_as_in_the_sdk(model, connect):
    start = {"type": "thinking", "thinking": "Hm", "signature": "early"}
    model.script(events(*block(0, start, {"signature": "final"}), *ending()))
    (thought,), _ = await ask(await connect(OPUS))
    assert thought.continuation == {"signature": "final"}


async def test_llamacpp_gives_no_input_and_no_signature(model, connect):
    thinking = block(0, {"type": "thinking"}, {"thinking": "Hm"}, {"signature": ""})
    call = block(1, {"type": "tool_use", "id": "c1", "name": "read"}, {"partial_json": '{"a":1}'})
    model.script(events(*thinking[:2], *call[:2], *thinking[2:], call[2], *ending()), "Fine.")
    provider = await connect("llamacpp/any", wire="messages")
    parts, _ = await ask(provider)
    await ask(provider, user("Hi"), *step(*parts))
    assert (parts[0].text, parts[1]) == ("Hm", ToolCall("c1", "read", '{"a":1}'))
    assert model.requests[1].reasoning == []


async def test_long_lived_writes_are_counted_and_priced_apart(model, connect):
    usage = {
        "input_tokens": 1,
        "cache_creation_input_tokens": 300,
        "cache_creation": {"ephemeral_1h_input_tokens": 200},
    }
    start = {"type": "message_start", "message": {"usage": usage}}
    model.script(events(start, *ending(usage={"input_tokens": None, "output_tokens": 10})))
    _, finish = await ask(await connect(OPUS))
    assert finish.usage == Usage(fresh=1, cache_write=100, cache_write_long=200, output=10)
    assert finish.cost == pytest.approx((4 + 100 * 5 + 200 * 8 + 10 * 20) / 1e6)


@pytest.mark.parametrize(
    ("reason", "stop"),
    [("model_context_window_exceeded", "length"), ("schema_enforcement_failed", "refused")],
)
async def test_the_rarer_stop_reasons(model, connect, reason, stop):
    model.script(events(*ending(reason, stop_details={"explanation": "Because."})))
    _, finish = await ask(await connect(OPUS))
    assert (finish.stop, finish.detail) == (stop, "Because.")


async def test_a_pdf_is_a_document_and_an_unknown_image_type_a_note(connect):
    media = Media("a.pdf", "application/pdf", b"%PDF"), Media("b.bmp", "image/bmp", b"BM")
    pdf, image = body(await connect(OPUS), UserMessage(parts=media))["messages"][0]["content"]
    assert pdf["type"] == "document"
    assert image["text"] == "[b.bmp is not shown: you cannot read image/bmp.]"
