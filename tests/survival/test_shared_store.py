import asyncio
import signal
import sqlite3

import pytest
from pygls.exceptions import JsonRpcException

from keel.locations import data_folder
from tests.lsp.conftest import start
from tests.support.command import keel, start_keel
from tests.support.editor import Answer
from tests.support.lsp import until
from tests.support.model import Call, Hang
from tests.support.processes import Process
from tests.survival.sizes import size

__all__ = ["start"]


async def in_mid_turn(model, editor):
    model.script(hang := Hang(["Half a tho"]))
    session = (await editor.prompt("Begin the work.", wait=False))["session"]
    await until(hang.reached.is_set)
    return session, hang


async def kill(editor):
    editor.process.kill()
    await editor.process.wait()


async def test_eight_servers_start_on_one_fresh_store(model, start):
    model.default_reply, turns = "Done.", size(2, 20)
    model.allow_new_prefix(None)

    async def open_store():
        editor = await start()
        assert not await editor.run("keel.searchSessions", {"text": "window"})
        return editor

    async def work(number, editor):
        for turn in range(turns):
            assert (await editor.prompt(f"Window {number}, turn {turn}."))["outcome"] == "done"
        assert await editor.run("keel.searchSessions", {"text": f"window {number}"})
        assert "store" not in editor.shown_messages

    # A server that is starting locks the latest session for a moment, to see if it was interrupted.
    editors = await asyncio.gather(*(open_store() for _ in range(8)))
    await asyncio.gather(*map(work, range(8), editors))
    database = sqlite3.connect(data_folder() / "keel.db")
    names = [name for (name,) in database.execute("SELECT name FROM schema_migration")]
    assert len(names) == len(set(names)) == database.execute("PRAGMA user_version").fetchone()[0]
    assert database.execute("SELECT count(*) FROM session").fetchone() == (8,)
    assert len(model.requests) == 8 * turns
    database.close()


async def test_the_second_editor_is_offered_a_fork_until_the_owner_dies(model, start):
    owner, other = await asyncio.gather(start(), start())
    session, _ = await in_mid_turn(model, owner)
    await other.run("keel.openSession", {"session": session})

    other.answers.extend(["Cancel", "Fork"])
    with pytest.raises(JsonRpcException, match="another window"):
        await other.prompt("Not sent.")
    model.script("In the fork.", "Still there.", "Taken over.")
    fork = (await other.prompt("Meanwhile."))["session"]
    assert "Begin the work." in model.requests[-1].text
    assert (await other.prompt())["session"] == fork != session

    await kill(owner)
    assert (await other.prompt(session=session))["session"] == session
    assert "Meanwhile." not in model.requests[-1].text
    assert ["fork" in question.message for question in other.questions] == [True, True]


@pytest.mark.parametrize("ending", ["kill", "exit"])
async def test_the_next_start_offers_to_continue_with_the_prompts_that_waited(model, start, ending):
    first = await start()
    session, _ = await in_mid_turn(model, first)
    await first.prompt("And then this.", wait=False, delivery="queue")
    await (kill(first) if ending == "kill" else first.shutdown_session())

    model.script("The work is done.", "So is this.", "Welcome.")
    second = await start(initialization_options={"session": session} if ending == "kill" else {})
    [question] = await until(lambda: second.questions)
    assert "Begin the work. (prompts not yet sent: 1)" in question.message
    assert len(model.requests) == 1
    second.answers.append("Continue")
    await second.wait_for_turns()
    assert "asks you to go on" in model.requests[1].latest
    assert "And then this." in model.requests[2].latest
    assert (await second.prompt())["session"] == session


async def test_a_new_prompt_withdraws_the_offer_and_opening_the_session_renews_it(model, start):
    first = await start()
    session, _ = await in_mid_turn(model, first)
    await kill(first)
    second = await start()
    await until(lambda: second.questions)
    model.script("Something else.")
    assert (await second.prompt())["session"] != session
    await until(lambda: second.withdrawn)
    await second.run("keel.openSession", {"session": session})
    await until(lambda: len(second.questions) == 2)


@pytest.mark.parametrize("how", ["cancelled", "declined", "undone", "running", "done"])
async def test_a_turn_that_was_not_left_open_is_not_offered(model, open_harness, how):
    harness, hang = open_harness(), Hang(["Half a tho"])
    model.script(hang)
    await harness.send("Begin.")
    await until(hang.reached.is_set)
    if how == "cancelled":
        await harness.cancel()
    elif how == "done":
        hang.release()
        await harness.wait()
    if how != "running":
        await harness.keel.close(resumable=True)
    second = open_harness(session=harness.session_id)
    if how in ("declined", "undone"):
        assert (await second.keel.turns.interrupted()).id == harness.session_id
        second.editor.answer = lambda question: Answer("Leave it")
        await (second.session.undo() if how == "undone" else second.keel.turns.offer_to_continue())
    assert await second.keel.turns.interrupted() is None


async def test_an_interrupted_command_is_not_run_again(model, open_harness, project):
    harness = open_harness()
    model.script(Call("bash", command="echo ran >> log; sleep 60"), "I see.")
    await harness.send("Begin.")
    await until((project / "log").exists)
    await harness.keel.close(resumable=True)
    second = open_harness(session=harness.session_id)
    assert await second.keel.turns.offer_to_continue(second.session_id)
    assert (await second.wait()).outcome == "done"
    assert (project / "log").read_text() == "ran\n"


def test_the_terminal_hints_at_an_interrupted_turn(model, project):
    model.script(hang := Hang(["Half a tho"]))
    process = start_keel("run", "Begin.", cwd=project, process=Process)
    assert hang.reached.wait(60)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert "cut short. To continue it: keel run --session" in keel("sessions", cwd=project).stderr
