import asyncio

import pytest

from keel.api import Draft
from keel.conversation.entries import Epoch, Prompt, Reply, ToolResult, ToolStart
from keel.conversation.events import Streamed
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
    store = (await window.session.state()).log.store
    assert [waiting.prompt.text for waiting in store.inbox(window.session_id)] == ["Keep this."]


async def test_reads_of_one_step_run_side_by_side_and_keep_their_order(window, model, project):
    write(project, {".env": "slow", "b": "quick"})
    allowed = asyncio.get_running_loop().create_future()
    window.desk.answer = lambda question: allowed
    model.script([Call("read", filePath=".env"), Call("read", filePath="b")], "Done.")
    await window.send("Read both.")
    log = (await window.session.state()).log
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
    store = (await window.session.state()).log.store
    kinds = [type(entry) for entry in store.entries(window.session_id)]
    assert kinds == [Prompt, Epoch, Reply]
    allowed.set_result(Answer("Allow"))
    await window.wait()
    kinds = [type(entry) for entry in store.entries(window.session_id)]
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
    assert await window.cancel() == [Draft("First.")]
    model.script("Ok.")
    await window.say("Second.")
    assert model.requests[0].latest == "Second."


async def test_stop_hands_back_what_was_queued(window, model):
    hang = Hang()
    model.script(hang, "Ok.")
    await window.send("Start.")
    await until(hang.reached.is_set)
    for text in ("Delete x.", "Delete y."):
        await window.send(text, delivery="queue")
    assert await window.cancel() == [Draft("Delete x."), Draft("Delete y.")]
    await window.restart()
    await window.say("Forget that.")
    assert model.requests[1].latest.endswith("Forget that.")
    assert "Delete x" not in model.requests[1].text


async def test_a_call_is_replayed_as_it_was_understood(window, model, wire):
    model.script(Call("write", _raw='{"filePath": "a", "content": "raw\nbreak"}'), [])
    await window.say()
    assert "break" in model.requests[1].turns[0].of("call")[0].text
    assert "empty" in window.notices[0]
