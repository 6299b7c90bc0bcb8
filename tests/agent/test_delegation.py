import re

import pytest

from keel.api import HunkFilter
from keel.conversation.entries import ChildStarted
from tests.support.harness import until, write_files
from tests.support.model import Call, Hang, Reply, Usage

EDIT = {"filePath": "a", "oldString": "old", "newString": "new"}


def task(prompt, agent="general", **more):
    return Call("task", description="A job", prompt=prompt, subagent_type=agent, **more)


async def test_tasks_run_at_once_and_count_in_the_parent(harness, model):
    hangs = [Hang([f"Found {n}."], usage=Usage(fresh=250_000)) for n in range(2)]
    model.script([task("Find one.", "explore"), task("Find two.", "explore")], *hangs)
    model.script(Reply(["Both."], usage=Usage(fresh=1)))
    await harness.send("Private words.")
    await until(lambda: all(hang.reached.is_set() for hang in hangs))
    for hang in hangs:
        hang.release()
    await harness.wait()
    assert not any("Private words." in request.text for request in model.requests[1:3])
    assert sorted(result[:8] for result in model.requests[3].results) == ["Found 0.", "Found 1."]
    ledger = (await harness.session.state()).ledger
    assert [line.cost for line in ledger.rows if line.kind == "task"] == [1, 1]
    assert len(await harness.keel.sessions.recent()) == 1


async def test_a_childs_edits_are_the_parents_to_revert_and_it_can_be_resumed(
    harness, model, project
):
    def resume(request):
        return task("And then?", task_id=re.search(r"task_id: (\w+)", request.results[0])[1])

    write_files(project, {"a": "old\n"})
    model.script(task("Renew."), Call("edit", **EDIT), "Did.", resume, "Nothing.", "Ok.")
    await harness.run_turn()
    assert "Renew." in model.requests[4].text and model.requests[4].latest == "And then?"
    await harness.keel.changes.revert(HunkFilter(session=harness.session_id))
    assert (project / "a").read_text() == "old\n"


@pytest.mark.parametrize(
    ("parent", "child", "settings"),
    [
        ("plan", "general", {}),
        ("build", "explore", {}),
        ("build", "general", {"build": {"permission": {"edit": "deny"}}}),
        (
            "build",
            "general",
            {"build": {"permission": {"edit": "deny"}}, "general": {"permission": "allow"}},
        ),
    ],
)
async def test_a_child_can_do_no_more_than_its_parent(
    harness, model, project, configure, parent, child, settings
):
    configure(agent=settings)
    write_files(project, {"a": "old\n"})
    model.script(task("Go.", child), [Call("edit", **EDIT), task("Deeper.")], "No.", "Ok.")
    await harness.run_turn(agent=parent)
    assert (project / "a").read_text() == "old\n"
    assert "cannot hand on work" in model.requests[2].results[1]


async def test_cancel_reaches_the_children(harness, model):
    hang = Hang()
    model.script(task("Wait."), hang, "Ok.")
    await harness.send("Go.")
    await until(hang.reached.is_set)
    await harness.cancel()
    [child] = await harness.entries(ChildStarted)
    assert (await (await harness.keel.sessions.get(child.session)).wait()).outcome == "cancelled"
    await harness.run_turn()
    assert model.requests[-1].results[0].startswith("Interrupted")


async def test_a_childs_allow_does_not_lift_its_parents_questions(
    harness, model, project, configure
):
    configure(agent={"general": {"permission": "allow"}})
    harness.editor.refuse()
    model.script(task("Go."), Call("bash", command="touch made"), "No.", "Ok.")
    await harness.run_turn()
    assert not (project / "made").exists()


async def test_children_spend_against_one_cap_and_the_user_is_asked_once(harness, model, configure):
    def answer(request):
        if "sub-agent. Nobody" not in request.text:
            return "Ok." if request.turns else [task(f"Part {n}.") for n in range(3)]
        calls = [] if request.turns else [Call("glob", pattern="*")]
        return Reply(["So.", *calls], usage=Usage(fresh=10 if request.turns else 100_000))

    configure(spending_cap=1)
    model.default_reply = answer
    await harness.run_turn()
    assert [question.title[:26] for question in harness.editor.questions] == [
        "This session has cost $1.2"
    ]


async def test_a_child_cannot_stop_its_parents_job(harness, model):
    def stop_it(request):
        return Call("job", stop=next(iter(parent.jobs.by_id)))

    model.script(Call("bash", command="sleep 60", background=True), "Started.")
    await harness.run_turn()
    parent = await harness.session.state()
    model.script(task("Stop it.", "explore"), stop_it, "No.", "Ok.")
    await harness.run_turn()
    assert all(job.running for job in parent.jobs.by_id.values())


async def test_a_cut_off_answer_is_marked_and_a_fork_cannot_resume_it(harness, model):
    model.script(task("Go."), Reply(["Half"], stop="length"), "Ok.")
    await harness.run_turn()
    assert model.requests[2].results[0].startswith("Half\n\n[Incomplete")
    [child] = await harness.entries(ChildStarted)
    harness.session_id = (await harness.keel.sessions.fork(harness.session_id, None)).id
    model.script(task("More.", task_id=child.session), "Ok.")
    await harness.run_turn()
    assert "no finished task" in model.requests[-1].results[0]
