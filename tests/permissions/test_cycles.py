"""A few calls that the model makes over and over, and ordinary work that looks like that."""

import pytest

from tests.support.harness import write_files
from tests.support.model import Call


def edit(old, new):
    return Call("edit", filePath="a.py", oldString=old, newString=new)


TEST = Call("bash", command="echo 1 failed")
COUNT = Call("bash", command="echo x >>count; wc -l count")
TIMED = Call("bash", command="echo x >>count; echo 1 failed in 0.$(wc -l <count)s")
LOOK = Call("glob", pattern="*.py")


def loops(harness):
    return [question for question in harness.editor.questions if question.kind == "loop"]


@pytest.fixture(autouse=True)
def files(project, configure):
    write_files(project, {"a.py": "x = 0\n"})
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
async def test_a_third_round_without_a_yes_ends_the_turn(harness, model, cycle):
    harness.editor.answer = lambda question: None
    model.script(*cycle * 3)
    assert f"same {len(cycle)} calls 3 times" in await harness.run_failing_turn()
    [asked] = loops(harness)
    assert len(asked.detail.split("\n")) == len(cycle)


async def test_a_batch_of_calls_in_each_reply_is_a_cycle_too(harness, model):
    harness.editor.answer = lambda question: None
    model.script(*[[Call("glob", pattern=name) for name in "abcde"]] * 3)
    assert "same 5 calls 3 times" in await harness.run_failing_turn()


async def test_a_yes_holds_for_three_more_rounds(harness, model):
    model.script(*[edit("0", "1"), edit("1", "0")] * 7, "Ok.")
    await harness.run_turn()
    assert ["3 times" in asked.title for asked in loops(harness)] == [True, False]


@pytest.mark.parametrize(
    "work",
    [
        [call for n in range(6) for call in (edit(str(n), str(n + 1)), TEST)],
        [edit("0", "1"), TEST, edit("1", "0"), TEST, edit("0", "2"), TEST, edit("2", "0"), TEST],
        [COUNT, LOOK] * 6,
    ],
    ids=["edit and test", "two attempts", "changing results"],
)
async def test_ordinary_work_is_not_interrupted(harness, model, work):
    model.script(*work, "Done.")
    await harness.run_turn()
    assert not loops(harness)
