"""Tests the behaviour that is the same in every wire format."""

import json
import random
import re

import msgspec
import pytest

from keel.conversation.model_request import SystemMessage, UserMessage
from keel.conversation.parts import Media, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.usage import Usage
from tests.providers.helpers import ask, body, request, step, user
from tests.support import model as scripted
from tests.support.model import MODELS, Call, Reply, Think

PNG = Media("shot.png", "image/png", b"\x89PNG")


def unmarked(raw):
    return re.sub(rb',"cache_control":\{[^}]*\}', b"", raw)


async def test_reasoning_text_and_parallel_calls_arrive_and_go_back(model, provider):
    calls = [Call("read", filePath="a.py"), Call("read", filePath="b.py")]
    model.script([Think("Both files matter here."), "I will read both of them.", *calls], "Done.")

    parts, finish = await ask(provider)
    answer, _ = await ask(provider, user("Hi"), *step(*parts))

    thought, text, first, second = parts
    assert (type(thought), thought.text) == (Reasoning, "Both files matter here.")
    assert (type(text), text.text) == (Text, "I will read both of them.")
    assert first == ToolCall("call_1", "read", '{"filePath": "a.py"}')
    assert second == ToolCall("call_2", "read", '{"filePath": "b.py"}')
    assert finish.stop == "done"
    assert answer[0].text == "Done."
    assert model.requests[1].results == ["contents", "contents"]
    assert b"Both files matter here." in model.requests[1].raw


async def test_the_body_is_what_is_sent(model, provider):
    model.script("Hello.")
    await ask(provider)
    assert model.requests[0].raw == provider.body(request())


async def test_each_body_extends_the_last_and_survives_storage(model, wire, connect, provider):
    chance, history, last = random.Random(7), [user("Start")], b""
    for number in range(12):
        blocks = [Think(f"Thought {number}")] * chance.randint(0, 1) + [f"Step {number} é\u2028😀"]
        model.script(blocks + [Call("read", n=n) for n in range(chance.randint(0, 3))])
        parts, _ = await ask(provider, *history)
        sent = unmarked(model.requests[-1].raw)
        assert sent.startswith(last.removesuffix(b"]}"))
        last = sent
        history += step(*parts)

    def stored(parts):
        return msgspec.json.decode(msgspec.json.encode(parts), type=tuple[ReplyPart, ...])

    reloaded = [history[0]]
    for reply in history[1::2]:
        reloaded += step(*stored(reply.parts))
    restarted = await connect(MODELS[wire])
    assert restarted.body(request(*reloaded)) == provider.body(request(*history))


async def test_unsigned_reasoning_is_left_out(model, provider):
    model.script("Fine.")
    await ask(provider, user("Hi"), *step(Reasoning("Of another model"), Text("Hello")))
    assert b"another model" not in model.requests[0].raw


async def test_a_reply_of_nothing_but_reasoning_still_makes_a_legal_history(model, provider):
    model.script(Reply(Think("Ran out of room"), stop="length"), "Fine.")
    parts, _ = await ask(provider)
    await ask(provider, user("Hi"), *step(*parts))
    assert [message.role for message in model.requests[1].messages] == ["user", "assistant", "user"]


async def test_foreign_call_ids_stay_distinct_and_paired(model, provider):
    ids = ["functions.read:0", "functions:read.0", "x" * 200, "x" * 201, "é"]
    model.script("Fine.")
    await ask(provider, user("Hi"), *step(*(ToolCall(item, "read", "{}") for item in ids)))
    _, reply, results = model.requests[0].messages
    assert len({call.id for call in reply.pieces}) == len(ids)
    assert [call.id for call in reply.pieces] == [result.id for result in results.pieces]


@pytest.mark.parametrize(
    "arguments", ['{"filePath": "a', "", "[1]", "null", "[" * 100_000], ids=len
)
async def test_broken_arguments_go_back_as_an_empty_object(model, provider, arguments):
    model.script("Fine.")
    await ask(provider, user("Hi"), *step(ToolCall("c1", "read", arguments)))
    assert model.requests[0].turns[0].pieces[0].text == "{}"


async def test_lone_surrogates_never_get_in_or_out(model, provider):
    split_pair = "\ud83d" + "\ude00"
    call = Call("read", _raw='{"a": "\udc00", "b": "\\ud800"}')
    model.script(Reply([f"x{split_pair}\ud800y", call], chunk=1), "Fine.")

    parts, _ = await ask(provider)
    await ask(provider, user("Hi"), *step(*parts, text="name\udcff"))

    assert parts[0].text == "x😀\ufffdy"
    assert json.loads(model.requests[1].turns[0].of("call")[0].text) == dict.fromkeys(
        "ab", "\ufffd"
    )
    assert model.requests[1].results == ["name\ufffd"]


async def test_a_call_cut_by_the_limit_comes_as_it_was(model, provider):
    model.script(Reply(Call("write", _raw='{"content": "half'), stop="length"))
    parts, finish = await ask(provider)
    assert (parts[0].arguments, finish.stop) == ('{"content": "half', "length")


async def test_a_refusal_has_a_reason(model, provider):
    model.script(Reply([], stop="refusal"))
    _, finish = await ask(provider)
    assert finish.stop == "refused"
    assert finish.detail in ("refusal", "content_filter")


async def test_input_counts_do_not_overlap_and_are_priced(model, wire, connect):
    cost = {"input": 10, "output": 100, "cache_read": 1, "cache_write": 20}
    provider = await connect(MODELS[wire], settings={"cost": cost})
    model.script(Reply("Hi", usage=scripted.Usage(5, output=7, cache_read=900, cache_write=80)))
    _, finish = await ask(provider)
    assert finish.usage == Usage(fresh=5, cache_read=900, cache_write=80, output=7)
    assert finish.cost == pytest.approx((50 + 900 + 1600 + 700) / 1e6)


@pytest.mark.parametrize("usage", [None, "zeros"])
async def test_missing_usage_is_zero_and_has_no_price(model, provider, usage):
    model.script(Reply("Hi", usage=usage))
    _, finish = await ask(provider)
    assert (finish.usage, finish.cost) == (Usage(), None)


async def test_images_travel_in_prompts_and_results(model, wire, connect):
    provider = await connect(MODELS[wire], settings={"attachment": True})
    model.script("Fine.")
    prompt = UserMessage(parts=(Text("Look"), PNG))
    await ask(provider, prompt, *step(ToolCall("c1", "read", "{}"), media=(PNG,)))
    assert model.requests[0].raw.count(b"iVBORw==") == 2


async def test_a_note_stands_in_for_media_that_the_model_cannot_take(model, wire, connect):
    provider = await connect(MODELS[wire], settings={"attachment": False})
    model.script("Fine.")
    prompt = UserMessage(parts=(Media("paper.pdf", "application/pdf", b"%PDF"),))
    await ask(provider, prompt, *step(ToolCall("c1", "read", "{}"), media=(PNG,)))
    seen = model.requests[0]
    assert "paper.pdf is not shown" in seen.messages[0].text
    assert "shot.png is not shown" in seen.results[0]


@pytest.mark.parametrize(("wire", "role"), [("messages", "system"), ("responses", "developer")])
async def test_an_update_uses_the_native_role(model, connect, wire, role):
    model.script("Fine.")
    await ask(await connect(MODELS[wire]), user("Hi"), SystemMessage("It is Monday."))
    last = model.requests[0].messages[-1]
    assert (last.items[0]["role"], last.text) == (role, "It is Monday.")


async def test_a_models_options_add_and_remove_fields(wire, connect):
    provider = await connect(MODELS[wire], settings={"options": {"top_k": 3, "tools": None}})
    sent = body(provider)
    assert sent["top_k"] == 3
    assert "tools" not in sent
