import asyncio
import os

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.lsp.commands import COMMANDS
from tests.support.lsp import lines, until
from tests.support.model import Call, Fail, Hang


async def test_prompts_go_to_the_windows_current_session(editor, model, start):
    model.script("One.", "Two.", "Three.", "Four.", "Five.", "Six.")
    first = await editor.prompt("First")
    session = first["session"]
    transcript = f"keel:///{session}/transcript.md"
    assert first == {"session": session, "transcript": transcript, "outcome": "done", "message": ""}
    fresh = (await editor.run("keel.newSession"))["session"]
    assert (await editor.prompt("Second"))["session"] == fresh != session
    await editor.prompt("Third", session=session)
    assert (await editor.prompt("Fourth"))["session"] == session

    restarted = await start(initialization_options={"session": session})
    assert (await restarted.prompt("Fifth"))["session"] == session
    assert len(model.requests[-1].turns) == 3

    misled = await start(initialization_options={"session": "deleted"})
    assert (await misled.prompt("Sixth"))["session"] not in (session, fresh, "deleted")
    assert "no session deleted" in misled.shown_messages


async def test_commands_are_announced_and_a_bad_one_is_an_error_that_the_user_sees(editor, project):
    missing = (project / "missing.py").as_uri()
    backwards = {"start": {"line": -1, "character": 0}, "end": {"line": 0, "character": 0}}
    for command, arguments, message in [
        ("keel.showTranscript", [], "no session yet"),
        ("keel.nothing", [], "Try: keel.action"),
        ("keel.prompt", [], "missing required field `text`"),
        ("keel.cancel", ["Hi"], "takes one object"),
        ("keel.prompt", [{"text": "Hi"}, {}], "Got 2 arguments"),
        ("keel.prompt", [{"text": "Hi", "delivery": "post"}], "delivery"),
        ("keel.prompt", [{"text": "Hi", "uri": missing, "range": backwards}], "range"),
        ("keel.prompt", [{"text": "Hi", "range": lines(0, 0)}], "needs the `uri`"),
        ("keel.prompt", [{"text": "Hi", "uri": missing, "range": lines(0, 0)}], "cannot be read"),
        ("keel.prompt", [{"text": " "}], "prompt is empty"),
        ("keel.prompt", [{"text": "Hi", "agent": "chef"}], "build, plan"),
        ("keel.cancel", [{"session": "nope"}], "no session nope"),
        ("keel.showOutput", [], "No output has been cut"),
        ("keel.showOutput", [{"name": "../../keel.db"}], "not the name of an output"),
        ("keel.action", [{"action": "fix"}], "needs the `uri`"),
        ("keel.action", [{"action": "edit", "uri": missing, "session": "abc"}], "`text`"),
    ]:
        with pytest.raises(JsonRpcException, match=message):
            await editor.run(command, *arguments)
        assert message in editor.messages[-1].message
    for nothing in ([], [None], [[]], [{}]):
        assert await editor.run("keel.cancel", *nothing) == {"drafts": []}
    assert sorted(editor.server.capabilities.execute_command_provider.commands) == sorted(COMMANDS)


async def test_hover_answers_while_the_provider_hangs_and_progress_cancels(editor, model, project):
    (project / "AGENTS.md").write_text("Use tabs.")
    model.script(hang := Hang("Let me"), "Back.")
    waiting = asyncio.ensure_future(editor.prompt())
    await until(lambda: hang.reached.is_set() and editor.progress_shown())
    assert "Use tabs." in await editor.hover((project / "a.py").as_uri(), 0)
    assert editor.progress_shown()[0].cancellable
    (token,) = editor.progress_reports
    editor.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    assert (await waiting)["outcome"] == "cancelled"
    await editor.wait_for_turns()
    assert (await editor.prompt())["outcome"] == "done"


async def test_giving_up_the_wait_leaves_the_turn_running(editor, model):
    model.script(hang := Hang("Slow."))
    params = types.ExecuteCommandParams("keel.prompt", [{"text": "Go.", "wait": True}])
    waiting = editor.protocol.send_request(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="wait")
    await until(hang.reached.is_set)
    editor.cancel_request(types.CancelParams("wait"))
    with pytest.raises(JsonRpcException, match="canceled"):
        await asyncio.wrap_future(waiting)
    hang.release()
    await editor.wait_for_turns()
    text = await editor.page((await editor.run("keel.showTranscript"))["uri"])
    assert "Slow." in text and "Cancelled" not in text


async def test_progress_names_the_tool_and_cancel_withdraws_its_question(editor, model):
    model.script(Call("bash", command="make all"))
    await editor.prompt(wait=False)
    await until(lambda: editor.questions)
    await until(lambda: "bash make all" in [report.message for report in editor.progress_shown()])
    await editor.run("keel.cancel")
    await until(lambda: editor.withdrawn)


async def test_a_retry_is_shown_and_a_failure_is_a_message(editor, model):
    model.script(Fail(429, "Slow down", headers={"retry-after": "0"}), Fail(401, "Bad key"))
    ended = await editor.prompt()
    await editor.wait_for_turns()
    assert ended["outcome"] == "failed" and "Bad key" in ended["message"]
    assert editor.messages == [types.ShowMessageParams(types.MessageType.Error, ended["message"])]
    assert editor.progress_shown()[-1].message == ended["message"]
    assert any((report.message or "").startswith("Retry 1") for report in editor.progress_shown())
    assert "Slow down" in await editor.page(ended["transcript"])


@pytest.mark.parametrize("leaving", ["shutdown", "closed input", "signal"])
async def test_no_command_outlives_the_server(editor, model, project, leaving):
    model.script(Call("bash", command="echo $$ > draft; mv draft pid; exec sleep 100"))
    editor.answers.append("Allow")
    await editor.prompt(wait=False)
    await until((project / "pid").exists)
    if leaving == "shutdown":
        await editor.shutdown_session()
    elif leaving == "signal":
        editor.process.terminate()
    else:
        editor.process.stdin.close()
    await editor.process.wait()
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)
