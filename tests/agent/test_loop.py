import asyncio

import pytest

from keel.api import Draft
from keel.conversation.entries import Epoch, Prompt, Reply, ToolResult, ToolStart
from keel.conversation.events import ReplyFragment
from tests.support import model as scripted
from tests.support.editor import Answer
from tests.support.harness import until, write_files
from tests.support.model import Call, Hang, Think


async def test_a_prompt_becomes_an_edit(harness, model, wire, project):
    write_files(project, {"a.py": "x = 1\n"})
    model.script(
        [Think("Look first."), Call("read", filePath="a.py")],
        ["Changing it.", Call("edit", filePath="a.py", oldString="1", newString="2")],
        Call("bash", command="cat a.py"),
        "Done.",
    )
    await harness.run_turn("Make it two.")
    assert (project / "a.py").read_text() == "x = 2\n"
    assert [request.results for request in model.requests[1:3]] == [["1: x = 1"], ["Edited a.py."]]
    assert model.requests[3].results[0].strip() == "x = 2"
    assert not harness.editor.questions


async def test_a_prompt_is_stored_before_it_is_acknowledged(harness, model):
    model.default_reply = Hang()
    await harness.send("Keep this.")
    store = (await harness.session.state()).log.store
    assert [waiting.prompt.text for waiting in store.inbox(harness.session_id)] == ["Keep this."]


async def test_reads_of_one_step_run_side_by_side_and_keep_their_order(harness, model, project):
    write_files(project, {".env": "slow", "b": "quick"})
    allowed = asyncio.get_running_loop().create_future()
    harness.editor.answer = lambda question: allowed
    model.script([Call("read", filePath=".env"), Call("read", filePath="b")], "Done.")
    await harness.send("Read both.")
    log = (await harness.session.state()).log
    await until(lambda: any(isinstance(entry, ToolResult) for entry in log.branch))
    allowed.set_result(Answer("Allow"))
    await harness.wait()
    assert model.requests[1].results == ["1: slow", "1: quick"]


async def test_a_read_after_a_change_in_one_step_sees_the_change(harness, model):
    model.script([Call("write", filePath="n", content="new\n"), Call("read", filePath="n")], "Ok.")
    await harness.run_turn()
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
async def test_a_bad_call_gets_an_error_as_its_result(harness, model, wire, call, told):
    model.script(call, "Sorry.")
    await harness.run_turn()
    assert told in model.requests[1].results[0]


async def test_small_mistakes_in_tool_calls_are_tolerated(harness, model, project):
    write_files(project, {"a": "one\ntwo\n"})
    model.script(Call("Read", filePath="a", offset="2", limit=None), "Ok.")
    await harness.run_turn()
    assert model.requests[1].results == ["2: two"]


async def test_a_call_cut_off_by_the_output_limit_does_not_run(harness, model, wire, project):
    calls = [Call("write", filePath=name, content="text") for name in ("whole", "cut")]
    model.script(scripted.Reply(calls, stop="length"), "Ok.")
    await harness.run_turn()
    assert [path.name for path in project.iterdir()] == ["whole"]
    assert "output limit" in model.requests[1].results[1]


async def test_the_calls_of_a_refused_reply_do_not_run(harness, model, project):
    model.script(scripted.Reply([Call("write", filePath="a", content="x")], stop="refusal"), "Ok.")
    assert "stopped the reply" in await harness.run_failing_turn()
    await harness.run_turn()
    assert not list(project.iterdir())


async def test_tool_states_are_stored_as_they_change(harness, model):
    allowed = asyncio.get_running_loop().create_future()
    harness.editor.answer = lambda question: allowed
    model.script(Call("bash", command="touch built"), "Done.")
    await harness.send("Build.")
    await until(lambda: harness.editor.questions)
    store = (await harness.session.state()).log.store
    kinds = [type(entry) for entry in store.entries(harness.session_id)]
    assert kinds == [Prompt, Epoch, Reply]
    allowed.set_result(Answer("Allow"))
    await harness.wait()
    kinds = [type(entry) for entry in store.entries(harness.session_id)]
    assert kinds == [Prompt, Epoch, Reply, ToolStart, ToolResult, Reply]


async def test_cancel_keeps_the_words_that_were_shown_and_tells_the_model(harness, model, wire):
    model.script(Hang([Think("Hm."), "Half a thou"]), "Ok.")
    await harness.send("Talk.")
    await until(
        lambda: any(e.fragment.text == "Half a thou" for e in harness.events_of(ReplyFragment))
    )
    await harness.cancel()
    assert (await harness.wait()).outcome == "cancelled"
    await harness.run_turn("Something else.")
    request = model.requests[1]
    assert request.turns[0].text == "Half a thou"
    assert request.reasoning == []
    assert "stopped the turn" in request.latest


async def test_cancel_before_the_loop_has_begun_loses_no_prompt(harness, model):
    await harness.send("First.")
    assert await harness.cancel() == [Draft("First.")]
    model.script("Ok.")
    await harness.run_turn("Second.")
    assert model.requests[0].latest == "Second."


async def test_stop_hands_back_what_was_queued(harness, model):
    hang = Hang()
    model.script(hang, "Ok.")
    await harness.send("Start.")
    await until(hang.reached.is_set)
    for text in ("Delete x.", "Delete y."):
        await harness.send(text, delivery="queue")
    assert await harness.cancel() == [Draft("Delete x."), Draft("Delete y.")]
    await harness.restart()
    await harness.run_turn("Forget that.")
    assert model.requests[1].latest.endswith("Forget that.")
    assert "Delete x" not in model.requests[1].text


async def test_a_call_is_replayed_as_it_was_understood(harness, model, wire):
    model.script(Call("write", _raw='{"filePath": "a", "content": "raw\nbreak"}'), [])
    await harness.run_turn()
    assert "break" in model.requests[1].turns[0].of("call")[0].text
    assert "empty" in harness.notices[0]
