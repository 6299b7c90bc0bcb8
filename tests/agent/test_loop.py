import asyncio

import pytest

from keel.agent.prompting.submission import Focus, Problem, Selection
from keel.conversation.entries import Epoch, Prompt, Reply, ToolResult, ToolStart
from keel.conversation.errors import KeelError
from keel.conversation.events import Streamed
from keel.store.log import SessionBusyError
from tests.support import model as scripted
from tests.support.editor import Answer
from tests.support.model import Call, Hang, Think
from tests.support.window import until, write


async def test_a_prompt_becomes_an_edit(window, model, wire, project):
    write(project, {"a.py": "x = 1\n"})
    model.script(
        [Think("Look first."), Call("read", filePath="a.py")],
        ["Changing it.", Call("edit", filePath="a.py", oldString="1", newString="2")],
        Call("bash", command="cat a.py"),
        "Done.",
    )
    await window.say("Make it two.")
    assert (project / "a.py").read_text() == "x = 2\n"
    assert [request.results for request in model.requests[1:3]] == [["1: x = 1"], ["Edited a.py."]]
    assert model.requests[3].results[0].strip() == "x = 2"
    assert not window.desk.questions


async def test_a_prompt_is_stored_before_it_is_acknowledged(window, model):
    model.otherwise = Hang()
    await window.send("Keep this.")
    store = (await window.service.session(window.session)).log.store
    assert [waiting.prompt.text for waiting in store.inbox(window.session)] == ["Keep this."]


async def test_reads_of_one_step_run_side_by_side_and_keep_their_order(window, model, project):
    write(project, {".env": "slow", "b": "quick"})
    allowed = asyncio.get_running_loop().create_future()
    window.desk.answer = lambda question: allowed
    model.script([Call("read", filePath=".env"), Call("read", filePath="b")], "Done.")
    await window.send("Read both.")
    log = (await window.service.session(window.session)).log
    await until(lambda: any(isinstance(entry, ToolResult) for entry in log.branch))
    allowed.set_result(Answer("Allow"))
    await window.wait()
    assert model.requests[1].results == ["1: slow", "1: quick"]


async def test_a_read_after_a_change_in_one_step_sees_the_change(window, model):
    model.script([Call("write", filePath="n", content="new\n"), Call("read", filePath="n")], "Ok.")
    await window.say()
    assert model.requests[1].results == ["Created n.", "1: new"]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (Call("teleport"), "no tool named teleport"),
        (Call("read", _raw='{"filePath": '), "not valid"),
        (Call("functions.read <|x|>"), "no tool named functions_read"),
        (Call("read", _raw="[]"), "not valid"),
        (Call("read", path="a"), "filePath"),
        (Call("read", filePath="a\0b"), "no path can"),
    ],
)
async def test_a_bad_call_gets_an_error_as_its_result(window, model, wire, call, told):
    model.script(call, "Sorry.")
    await window.say()
    assert told in model.requests[1].results[0]


async def test_the_slips_of_weak_models_are_forgiven(window, model, project):
    write(project, {"a": "one\ntwo\n"})
    model.script(Call("Read", filePath="a", offset="2", limit=None), "Ok.")
    await window.say()
    assert model.requests[1].results == ["2: two"]


async def test_a_call_cut_off_by_the_output_limit_does_not_run(window, model, wire, project):
    calls = [Call("write", filePath=name, content="text") for name in ("whole", "cut")]
    model.script(scripted.Reply(calls, stop="length"), "Ok.")
    await window.say()
    assert [path.name for path in project.iterdir()] == ["whole"]
    assert "output limit" in model.requests[1].results[1]


async def test_the_calls_of_a_refused_reply_do_not_run(window, model, project):
    model.script(scripted.Reply([Call("write", filePath="a", content="x")], stop="refusal"), "Ok.")
    assert "stopped the reply" in await window.fail()
    await window.say()
    assert not list(project.iterdir())


async def test_tool_states_are_stored_as_they_change(window, model):
    allowed = asyncio.get_running_loop().create_future()
    window.desk.answer = lambda question: allowed
    model.script(Call("bash", command="touch built"), "Done.")
    await window.send("Build.")
    await until(lambda: window.desk.questions)
    store = (await window.service.session(window.session)).log.store
    kinds = [type(entry) for entry in store.entries(window.session)]
    assert kinds == [Prompt, Epoch, Reply]
    allowed.set_result(Answer("Allow"))
    await window.wait()
    kinds = [type(entry) for entry in store.entries(window.session)]
    assert kinds == [Prompt, Epoch, Reply, ToolStart, ToolResult, Reply]


async def test_cancel_keeps_the_words_that_were_shown_and_tells_the_model(window, model, wire):
    model.script(Hang([Think("Hm."), "Half a thou"]), "Ok.")
    await window.send("Talk.")
    await until(lambda: any(e.fragment.text == "Half a thou" for e in window.heard(Streamed)))
    await window.cancel()
    assert (await window.wait()).outcome == "cancelled"
    await window.say("Something else.")
    request = model.requests[1]
    assert request.turns[0].text == "Half a thou"
    assert request.reasoning == []
    assert "stopped the turn" in request.latest


async def test_cancel_before_the_loop_has_begun_loses_no_prompt(window, model):
    await window.send("First.")
    await window.cancel()
    model.script("Ok.")
    await window.say("Second.")
    assert "First." in model.requests[0].latest
    assert "Second." in model.requests[0].latest


async def test_a_message_steers_at_the_next_boundary_or_waits_in_the_queue(window, model):
    first = Hang([Call("glob", pattern="*")])
    model.script(first, "First done.", "Queued done.")
    await window.send("Start.")
    await until(first.reached.is_set)
    await window.send("Afterwards, this.", delivery="queue")
    await window.send("Mind the tabs.")
    first.release()
    await window.wait()
    steered, queued = model.requests[1:]
    assert "<system-reminder>" in steered.latest
    assert "Mind the tabs." in steered.latest
    assert "Afterwards" not in steered.text
    assert queued.latest == "Afterwards, this."


async def test_plan_mode_refuses_changes_with_the_same_prompt_and_tools(window, model, project):
    write(project, {"a": "old\n"})
    edit = {"filePath": "a", "oldString": "old", "newString": "new"}
    model.script([Call("edit", **edit), Call("bash", command="touch b")], "A plan.")
    await window.say("Plan it.", agent="plan")
    assert "plan mode" in model.requests[0].latest
    assert all(result.startswith("Refused") for result in model.requests[1].results)
    assert [path.read_text() for path in project.iterdir()] == ["old\n"]

    model.script("Still planning.", Call("edit", **edit), "Done.")
    await window.say("More.")
    await window.say("Do it.", agent="build")
    assert model.requests[2].latest == "More."
    assert "Plan mode has ended" in model.requests[3].latest
    assert (project / "a").read_text() == "new\n"
    assert len(await window.entries(Epoch)) == 1


async def test_plan_mode_may_write_the_plan_file_and_build_hears_of_it(window, model):
    model.script("Ready.")
    await window.say(agent="plan")
    plan = (await window.service.session(window.session)).composer.plan_file
    model.script(Call("write", filePath=str(plan), content="1. Go.\n"), "Planned.", "Ok.")
    await window.say()
    await window.say(agent="build")
    assert plan.read_text() == "1. Go.\n"
    assert f"A plan for this session is in {plan}" in model.requests[-1].latest
    assert window.desk.questions == []


async def test_a_second_window_is_told_and_later_goes_on_from_the_first(open_window, model):
    first, hang = open_window(), Hang(["From the first."])
    model.script(hang, "From the second.")
    await first.send("One.")
    await until(hang.reached.is_set)
    second = open_window(session=first.session)
    with pytest.raises(SessionBusyError, match="another window"):
        await second.send("Two.")
    hang.release()
    await first.wait()
    await second.say("Two.")
    assert model.requests[1].turns[0].text == "From the first."


async def test_a_chosen_model_sticks_and_a_default_one_follows_the_settings(
    open_window, model, monkeypatch
):
    chosen, default = open_window(), open_window()
    model.otherwise = "Ok."
    await chosen.say(model="openai/gpt-6.2-sol")
    await default.say()
    monkeypatch.setenv("KEEL_MODEL", "local/scripted")
    await chosen.say()
    await default.say()
    assert [each.wire for each in model.requests] == ["responses", "messages", "responses", "chat"]


async def test_the_selection_and_diagnostics_go_with_the_prompt(window, model, project):
    write(project, {"pkg/AGENTS.md": "Pkg rule.", "pkg/a.py": ""})
    model.script("Ok.")
    focus = Focus(project / "pkg/a.py", Selection(3, 4, "```\nx\n"), (Problem(3, "Bad x"),))
    await window.say("Fix.", focus=focus)
    assert "lines 3-4 of pkg/a.py:\n````\n```\nx\n````" in model.requests[0].latest
    assert "3: Bad x" in model.requests[0].latest
    assert "Pkg rule." in model.requests[0].text


async def test_a_selection_in_a_secret_file_is_only_sent_with_leave(window, model, project, home):
    window.desk.answer = lambda question: None
    model.script("Ok.")
    await window.say("What?", focus=Focus(project / ".env", Selection(1, 1, "KEY=hunter2")))
    assert b"hunter2" not in model.requests[0].raw
    assert not any(b"hunter2" in path.read_bytes() for path in home.rglob("keel.db*"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (" ", {}, "empty"),
        ("Go.", {"agent": "pilot"}, "build, plan"),
        ("Go.", {"model": "opus"}, "provider/id"),
    ],
)
async def test_a_prompt_that_cannot_run_is_refused_at_once(window, text, options, message):
    with pytest.raises(KeelError, match=message):
        await window.send(text, **options)
    assert await window.service.sessions() == []


async def test_a_prompt_keeps_the_mode_of_one_that_is_still_in_the_inbox(window, model):
    model.otherwise = "Ok."
    await window.send("Plan.", agent="plan")
    await window.send("And this.", delivery="queue")
    await window.wait()
    assert [prompt.agent for prompt in await window.entries(Prompt)] == ["plan", "plan"]


async def test_a_prompt_keeps_the_mode_that_another_window_chose(open_window, model):
    model.otherwise = "Ok."
    first = open_window()
    await first.say()
    await open_window(session=first.session).say(agent="plan")
    await first.say()
    assert (await first.entries(Prompt))[-1].agent == "plan"


async def test_what_a_stopped_turn_left_queued_goes_with_the_next_prompt(window, model):
    hang = Hang()
    model.script(hang, "Ok.")
    await window.send("Start.")
    await until(hang.reached.is_set)
    for text in ("Delete x.", "Delete y."):
        await window.send(text, delivery="queue")
    await window.cancel()
    assert window.notices == ["Prompts not yet sent: 2. They will go with your next one."]
    await window.restart()
    await window.say("Forget that.")
    assert model.requests[1].latest.endswith("Delete x.\nDelete y.\nForget that.")


async def test_a_call_is_replayed_as_it_was_understood(window, model, wire):
    model.script(Call("write", _raw='{"filePath": "a", "content": "raw\nbreak"}'), [])
    await window.say()
    assert "break" in model.requests[1].turns[0].of("call")[0].text
    assert "empty" in window.notices[0]
