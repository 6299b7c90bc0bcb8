"""A call that a stream delivers twice runs once, and calls that only share an id all run."""

import pytest

from keel.conversation.entries import ToolResult
from tests.providers.helpers import ask, chunks, events
from tests.providers.test_chat import A, B, piece
from tests.support.model import MODELS, Call


def append(word, call_id):
    return Call("bash", command=f"echo {word} >> log", _id=call_id)


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ([("a", "x"), ("a", "x")], "a"),
        ([("a", "x"), ("b", "y"), ("a", "x")], "a b"),
        ([("a", "x"), ("b", "x")], "a b"),
        ([("a", "x"), ("a", "y")], "a a"),
        ([("a", ""), ("b", "")], "a b"),
    ],
)
async def test_each_call_runs_once(harness, model, wire, project, calls, words):
    model.script([append(*call) for call in calls], "Done.")
    await harness.run_turn()
    assert (project / "log").read_text().split() == words.split()
    assert len(await harness.entries(ToolResult)) == len(words.split())


async def test_a_later_reply_may_use_the_same_id_for_the_same_call(harness, model, wire, project):
    model.script(append("a", "call_0"), append("a", "call_0"), "Done.")
    await harness.run_turn()
    assert (project / "log").read_text() == "a\na\n"


def start_block(text):
    block = {"type": "tool_use", "id": "x", "name": "read"}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": {"partial_json": text}}


def item(state, arguments, **ids):
    call = {"type": "function_call", "name": "read", "arguments": arguments, **ids}
    return {"type": f"response.output_item.{state}", "item": call}


BLOCK_END = [{"type": "content_block_stop", "index": 0}, {"type": "message_stop"}]
COMPLETED = {"type": "response.completed"}
HEAD = piece("", "read", index=0, id="x")


@pytest.mark.parametrize(
    ("wire", "stream", "expected"),
    [
        ("messages", events(*start_block(A[:3]), *start_block(A), *BLOCK_END), [A]),
        ("responses", events(*[item("done", A, id="fc_1")] * 2, COMPLETED), [A]),
        (
            "responses",
            events(*[item("added", "", call_id="x")] * 2, item("done", A, call_id="x"), COMPLETED),
            [A],
        ),
        ("chat", chunks(HEAD, piece(A, index=0), HEAD, piece(A, index=0)), [A]),
        ("chat", chunks(HEAD, piece(A, index=0), piece('{"f": "a"}', index=0)), [A]),
        ("chat", chunks(HEAD, piece(A, index=0), HEAD, piece(B, index=0)), [A, B]),
        ("chat", chunks(piece(A, "read", index=0), piece(A, "read", index=1)), [A, A]),
    ],
)
async def test_odd_repetitions_are_distinguished_from_distinct_calls(
    model, connect, wire, stream, expected
):
    model.script(stream)
    parts, _ = await ask(await connect(MODELS[wire]))
    assert [call.arguments for call in parts] == expected
