"""Only a few sub-agents run at once, and the others wait."""

from keel.conversation.entries import ChildEnded, ChildStarted, ToolResult
from tests.support.harness import until
from tests.support.model import Call, Hang, Reply, Usage

TASKS = [
    Call("task", description="A job", prompt=f"Find {n}.", subagent_type="explore")
    for n in range(12)
]


async def test_four_run_at_once_and_all_are_done(harness, model):
    model.script(TASKS)
    model.default_reply = "Found."
    await harness.run_turn()
    running = most = 0
    for entry in await harness.entries(ChildStarted | ChildEnded):
        running += 1 if isinstance(entry, ChildStarted) else -1
        most = max(most, running)
    assert most == 4
    assert [result.status for result in await harness.entries(ToolResult)] == ["done"] * 12


async def test_a_cancel_starts_no_waiting_task_and_frees_the_slots(harness, model):
    hangs = [Hang(["Looking."]) for _ in range(4)]
    model.script(TASKS, *hangs)
    await harness.send("Go.")
    await until(lambda: all(hang.reached.is_set() for hang in hangs))
    await harness.cancel()
    assert len(await harness.entries(ChildStarted)) == 4
    model.script(TASKS[0], "Found.", "Done.")
    await harness.run_turn()


async def test_one_refusal_at_the_spending_cap_stops_them_all(harness, model, configure):
    configure(spending_cap=1)
    harness.editor.answer = lambda question: None
    model.script(Reply(TASKS, usage=Usage(fresh=500_000)))
    assert "spending cap" in await harness.run_failing_turn()
    assert len(harness.editor.questions) <= 2 and len(model.requests) == 1
