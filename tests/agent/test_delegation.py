import re

import pytest

from keel.agent.changes.review import Choice
from keel.conversation.entries import ChildStarted
from tests.support.model import Call, Hang, Reply, Usage
from tests.support.window import until, write

EDIT = {"filePath": "a", "oldString": "old", "newString": "new"}


def task(prompt, agent="general", **more):
    return Call("task", description="A job", prompt=prompt, subagent_type=agent, **more)


async def test_tasks_run_at_once_and_count_in_the_parent(window, model):
    hangs = [Hang([f"Found {n}."], usage=Usage(fresh=250_000)) for n in range(2)]
    model.script([task("Find one.", "explore"), task("Find two.", "explore")], *hangs)
    model.script(Reply(["Both."], usage=Usage(fresh=1)))
    await window.send("Private words.")
    await until(lambda: all(hang.reached.is_set() for hang in hangs))
    for hang in hangs:
        hang.release()
    await window.wait()
    assert not any("Private words." in request.text for request in model.requests[1:3])
    assert sorted(result[:8] for result in model.requests[3].results) == ["Found 0.", "Found 1."]
    ledger = (await window.session.state()).ledger
    assert [line.cost for line in ledger.lines if line.kind == "task"] == [1, 1]
    assert len(await window.keel.sessions.recent()) == 1


async def test_a_childs_edits_are_the_parents_to_revert_and_it_can_be_resumed(
    window, model, project
):
    def resume(request):
        return task("And then?", task_id=re.search(r"task_id: (\w+)", request.results[0])[1])

    write(project, {"a": "old\n"})
    model.script(task("Renew."), Call("edit", **EDIT), "Did.", resume, "Nothing.", "Ok.")
    await window.say()
    assert "Renew." in model.requests[4].text and model.requests[4].latest == "And then?"
    await (await window.session.review()).revert(Choice())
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
    window, model, project, configure, parent, child, settings
):
    configure(agent=settings)
    write(project, {"a": "old\n"})
    model.script(task("Go.", child), [Call("edit", **EDIT), task("Deeper.")], "No.", "Ok.")
    await window.say(agent=parent)
    assert (project / "a").read_text() == "old\n"
    assert "cannot hand on work" in model.requests[2].results[1]


async def test_cancel_reaches_the_children(window, model):
    hang = Hang()
    model.script(task("Wait."), hang, "Ok.")
    await window.send("Go.")
    await until(hang.reached.is_set)
    await window.cancel()
    [child] = await window.entries(ChildStarted)
    assert (await (await window.keel.sessions.get(child.session)).wait()).outcome == "cancelled"
    await window.say()
    assert model.requests[-1].results[0].startswith("Interrupted")


async def test_a_childs_allow_does_not_lift_its_parents_questions(
    window, model, project, configure
):
    configure(agent={"general": {"permission": "allow"}})
    window.desk.refuse()
    model.script(task("Go."), Call("bash", command="touch made"), "No.", "Ok.")
    await window.say()
    assert not (project / "made").exists()


async def test_children_spend_against_one_cap_and_the_user_is_asked_once(window, model, configure):
    def answer(request):
        if "sub-agent. Nobody" not in request.text:
            return "Ok." if request.turns else [task(f"Part {n}.") for n in range(3)]
        calls = [] if request.turns else [Call("glob", pattern="*")]
        return Reply(["So.", *calls], usage=Usage(fresh=10 if request.turns else 100_000))

    configure(spending_cap=1)
    model.otherwise = answer
    await window.say()
    assert [question.title[:26] for question in window.desk.questions] == [
        "This session has cost $1.2"
    ]


async def test_a_child_cannot_stop_its_parents_job(window, model):
    def stop_it(request):
        return Call("job", stop=next(iter(parent.jobs.by_id)))

    model.script(Call("bash", command="sleep 60", background=True), "Started.")
    await window.say()
    parent = await window.session.state()
    model.script(task("Stop it.", "explore"), stop_it, "No.", "Ok.")
    await window.say()
    assert all(job.running for job in parent.jobs.by_id.values())


async def test_a_cut_off_answer_is_marked_and_a_fork_cannot_resume_it(window, model):
    model.script(task("Go."), Reply(["Half"], stop="length"), "Ok.")
    await window.say()
    assert model.requests[2].results[0].startswith("Half\n\n[Incomplete")
    [child] = await window.entries(ChildStarted)
    window.session_id = (await window.keel.sessions.fork(window.session_id, None)).id
    model.script(task("More.", task_id=child.session), "Ok.")
    await window.say()
    assert "no finished task" in model.requests[-1].results[0]
