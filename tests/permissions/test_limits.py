import pytest

from keel.conversation.entries import ToolResult
from tests.support.model import Call

SAME = Call("glob", pattern="*")


async def statuses(harness):
    return [result.status for result in await harness.entries(ToolResult)]


@pytest.mark.parametrize(
    ("replies", "closed"),
    [
        ([SAME, SAME, SAME], ["done", "done", "refused"]),
        ([SAME, [SAME, SAME]], ["done", "refused", "cancelled"]),
    ],
)
async def test_a_third_equal_call_without_a_yes_ends_the_turn(harness, model, replies, closed):
    harness.editor.answer = lambda question: None
    model.script(*replies)
    assert "same glob call 3 times" in await harness.run_failing_turn()
    assert [question.kind for question in harness.editor.questions] == ["loop"]
    assert await statuses(harness) == closed
    model.script(SAME, "Ok.")
    await harness.run_turn()


async def test_a_yes_holds_for_three_more_and_another_call_starts_the_count_again(harness, model):
    model.script([SAME] * 5, Call("glob", pattern="a"), [SAME] * 2, "Ok.")
    await harness.run_turn()
    assert len(harness.editor.questions) == 1 and await statuses(harness) == ["done"] * 8


async def test_a_rule_can_allow_repeats(harness, model, configure):
    configure(permission={"doom_loop": "allow"})
    model.script([SAME] * 3, "Ok.")
    await harness.run_turn()
    assert not harness.editor.questions


async def test_a_step_limit_asks_for_a_wrap_up_and_refuses_more_calls(harness, model, configure):
    configure(agent={"build": {"steps": 2}})
    model.script(*(Call("glob", pattern=name) for name in "abc"))
    await harness.run_turn()
    assert ["step limit" in request.latest for request in model.requests] == [False, False, True]
    assert await statuses(harness) == ["done", "done", "refused"]
    model.script(SAME, "Ok.")
    await harness.run_turn()
    assert (await statuses(harness))[-1] == "done"
