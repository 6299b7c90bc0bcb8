"""A few calls that the model makes over and over, and ordinary work that looks like that."""

import pytest

from tests.support.model import Call
from tests.support.window import write


def edit(old, new):
    return Call("edit", filePath="a.py", oldString=old, newString=new)


TEST = Call("bash", command="echo 1 failed")
COUNT = Call("bash", command="echo x >>count; wc -l count")
TIMED = Call("bash", command="echo x >>count; echo 1 failed in 0.$(wc -l <count)s")
LOOK = Call("glob", pattern="*.py")


def loops(window):
    return [question for question in window.desk.questions if question.kind == "loop"]


@pytest.fixture(autouse=True)
def files(project, configure):
    write(project, {"a.py": "x = 0\n"})
    configure(permission={"bash": "allow"})


@pytest.mark.parametrize(
    "cycle",
    [
        [edit("0", "1"), edit("1", "0")],
        [edit("0", "1"), COUNT, edit("1", "0"), COUNT],
        [edit("0", "1"), edit("1", "2"), edit("2", "0")],
        [edit("absent", "1"), LOOK],
        [TIMED, LOOK],
        [LOOK, LOOK, TEST],
    ],
)
async def test_a_third_round_without_a_yes_ends_the_turn(window, model, cycle):
    window.desk.answer = lambda question: None
    model.script(*cycle * 3)
    assert f"same {len(cycle)} calls 3 times" in await window.fail()
    [asked] = loops(window)
    assert len(asked.detail.split("\n")) == len(cycle)


async def test_a_batch_of_calls_in_each_reply_is_a_cycle_too(window, model):
    window.desk.answer = lambda question: None
    model.script(*[[Call("glob", pattern=name) for name in "abcde"]] * 3)
    assert "same 5 calls 3 times" in await window.fail()


async def test_a_yes_holds_for_three_more_rounds(window, model):
    model.script(*[edit("0", "1"), edit("1", "0")] * 7, "Ok.")
    await window.say()
    assert ["3 times" in asked.title for asked in loops(window)] == [True, False]


@pytest.mark.parametrize(
    "work",
    [
        [call for n in range(6) for call in (edit(str(n), str(n + 1)), TEST)],
        [edit("0", "1"), TEST, edit("1", "0"), TEST, edit("0", "2"), TEST, edit("2", "0"), TEST],
        [COUNT, LOOK] * 6,
    ],
    ids=["edit and test", "two attempts", "changing results"],
)
async def test_ordinary_work_is_not_interrupted(window, model, work):
    model.script(*work, "Done.")
    await window.say()
    assert not loops(window)
