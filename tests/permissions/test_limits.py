import pytest

from keel.conversation.entries import ToolResult
from tests.support.model import Call

SAME = Call("glob", pattern="*")


async def statuses(window):
    return [result.status for result in await window.entries(ToolResult)]


@pytest.mark.parametrize(
    ("replies", "closed"),
    [
        ([SAME, SAME, SAME], ["done", "done", "refused"]),
        ([SAME, [SAME, SAME]], ["done", "refused", "cancelled"]),
    ],
)
async def test_a_third_equal_call_without_a_yes_ends_the_turn(window, model, replies, closed):
    window.desk.answer = lambda question: None
    model.script(*replies)
    assert "same glob call 3 times" in await window.fail()
    assert [question.kind for question in window.desk.questions] == ["loop"]
    assert await statuses(window) == closed
    model.script(SAME, "Ok.")
    await window.say()


async def test_a_yes_holds_for_three_more_and_another_call_starts_the_count_again(window, model):
    model.script([SAME] * 5, Call("glob", pattern="a"), [SAME] * 2, "Ok.")
    await window.say()
    assert len(window.desk.questions) == 1 and await statuses(window) == ["done"] * 8


async def test_a_rule_can_allow_repeats(window, model, configure):
    configure(permission={"doom_loop": "allow"})
    model.script([SAME] * 3, "Ok.")
    await window.say()
    assert not window.desk.questions


async def test_a_step_limit_asks_for_a_wrap_up_and_refuses_more_calls(window, model, configure):
    configure(agent={"build": {"steps": 2}})
    model.script(*(Call("glob", pattern=name) for name in "abc"))
    await window.say()
    assert ["step limit" in request.latest for request in model.requests] == [False, False, True]
    assert await statuses(window) == ["done", "done", "refused"]
    model.script(SAME, "Ok.")
    await window.say()
    assert (await statuses(window))[-1] == "done"
