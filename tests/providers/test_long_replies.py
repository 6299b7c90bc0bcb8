"""The work on a reply grows in proportion to its size. It is counted in bytes, not in time."""

import tracemalloc

import pytest

from keel.conversation.entries import Reply
from keel.conversation.parts import Reasoning, Text
from keel.conversation.usage import Finish
from keel.providers.model import Model
from keel.providers.wires.chat_reply import ChatDecoder
from tests.providers.helpers import request
from tests.providers.test_chat import piece

PIECES, PIECE = 1000, "x" * 999 + "}"


def bytes_allocated(work):
    """Returns the sum of the memory that each of the pieces needs at its peak."""
    total = 0
    tracemalloc.start()
    try:
        for _ in range(PIECES):
            tracemalloc.reset_peak()
            before, _ = tracemalloc.get_traced_memory()
            work()
            total += tracemalloc.get_traced_memory()[1] - before
    finally:
        tracemalloc.stop()
    return total


@pytest.mark.parametrize("kind", [Text, Reasoning])
async def test_the_log_does_not_copy_a_reply_for_each_fragment(harness, kind):
    log = (await harness.runtime.session(await harness.new_session())).log
    log.lock()
    log.begin_reply(Reply("a/b"))
    allocated = bytes_allocated(lambda: log.stream(kind(PIECE)))
    log.finish_reply(Finish("done"))
    log.unlock()
    assert allocated < 10 * PIECES * len(PIECE)
    assert log.store.entries(log.session)[-1].parts == [kind(PIECE * PIECES)]


@pytest.mark.parametrize(
    "delta",
    [
        piece(PIECE, "write", index=0, id="x"),
        {"reasoning_details": [{"type": "reasoning.text", "text": PIECE}]},
    ],
)
def test_the_decoder_does_not_copy_a_reply_for_each_fragment(delta):
    decoder = ChatDecoder(Model("any", "m", 9000, 900), request())
    allocated = bytes_allocated(lambda: list(decoder.feed({"choices": [{"delta": delta}]})))
    assert allocated < 10 * PIECES * len(PIECE)
    assert PIECE * PIECES in str(list(decoder.flush()))
