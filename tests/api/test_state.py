"""What the user is told matches what happened, and nothing that they typed or chose is lost."""

import gc
import io
import sqlite3
import weakref

import pytest
from keyring.backends.fail import Keyring as NoKeyring
from PIL import Image as Picture

from keel.api import Draft, EditorFocus, Keel, KeelError, PastedImage, Submission
from tests.support.command import keel as run_keel
from tests.support.harness import until, write_files
from tests.support.model import MODELS, Call, Fail, Hang


def png():
    Picture.new("RGB", (1, 1)).save(data := io.BytesIO(), "png")
    return data.getvalue()


async def start_hanging(harness, model):
    model.script(hang := Hang())
    await harness.send("Start.")
    await until(hang.reached.is_set)
    return hang


async def test_a_failed_command_is_shown_with_its_exit_code(harness, model):
    model.script(Call("bash", command="exit 3"), Call("bash", command="true"), "Ok.")
    await harness.run_turn()
    items = await harness.keel.chat.items(await harness.keel.sessions.current())
    calls = [(item.status, item.exit_code) for item in items if item.kind == "call"]
    assert calls == [("failed", 3), ("done", 0)]
    assert "✗ `bash exit 3` failed: `exit code 3`" in await harness.session.transcript_markdown()


async def test_a_choice_outlasts_a_restart_and_a_switch_of_session(harness, model, project):
    await harness.keel.turns.choose(agent="plan", model=MODELS["responses"], effort="low")
    chosen = harness.keel.sessions.current_id
    await harness.new_session()
    await harness.keel.turns.choose(agent="build")
    await harness.restart()

    await harness.keel.sessions.open(chosen)
    status = await harness.keel.status()
    assert (status.agent, status.model, status.effort) == ("plan", MODELS["responses"], "low")
    harness.session_id = chosen
    model.script(Call("write", filePath="a", content="x"), "Ok.")
    await harness.run_turn()
    assert model.requests[0].wire == "responses" and not (project / "a").exists()
    assert (await harness.keel.status()).agent == "plan"


async def test_a_choice_does_not_tie_the_first_prompt_to_a_folder(open_harness, project):
    (second := project.with_name("second")).mkdir()
    keel = open_harness(project, second).keel
    await keel.turns.choose(agent="plan")
    info = await (await keel.turns.current_or_new(second / "a.py")).info()
    assert (info.folder, info.choices.agent) == (second, "plan")


async def test_a_queued_prompt_is_withdrawn_with_its_images(harness, model):
    hang, image = await start_hanging(harness, model), PastedImage("pasted.png", png())
    await harness.send("Wrong.", images=(image,))
    await harness.send("Right.", delivery="queue")
    wrong, right = await harness.session.queued()
    assert (await harness.keel.status()).queued_ids == (wrong.id, right.id)
    assert await harness.session.withdraw(wrong.id) == Draft("Wrong.", (image,))
    with pytest.raises(KeelError, match="no longer queued"):
        await harness.session.withdraw(wrong.id)
    model.script("Ok.")
    hang.release()
    await harness.wait()
    assert model.requests[-1].latest.endswith("Right.") and "Wrong" not in model.requests[-1].text


async def test_undo_hands_back_pasted_images_but_not_mentioned_ones(harness, model, project):
    write_files(project, {"logo.png": png()})
    model.script("Ok.")
    await harness.run_turn(
        "Compare with @logo.png", images=(pasted := PastedImage("pasted.png", png()),)
    )
    assert (await harness.session.undo()).prompt == Draft("Compare with @logo.png", (pasted,))


async def test_stop_in_an_idle_chat_spares_another_chat_and_stops_an_action(
    harness, model, project
):
    await start_hanging(harness, model)
    background = await harness.keel.sessions.current()
    await harness.new_session()
    write_files(project, {"a.py": "x\n"})
    model.script(hang := Hang())
    action = await harness.keel.actions.run("explain", EditorFocus(project / "a.py"))
    await until(hang.reached.is_set)
    await harness.keel.turns.cancel()
    assert (background.is_running, action.session.is_running) == (True, False)


async def test_a_request_from_another_session_is_labelled(harness, model):
    await start_hanging(harness, model)
    background = harness.session_id
    assert await harness.keel.sessions.title_unless_current(background) is None
    await harness.new_session()
    assert await harness.keel.sessions.title_unless_current(background) == "Start."


async def test_continue_resumes_the_last_chat_and_not_a_later_action(harness, model, project):
    write_files(project, {"a.py": "x\n"})
    model.script("Chatting.", "Explaining.", "Going on.")
    await harness.run_turn("A chat.")
    await (await harness.keel.actions.run("explain", EditorFocus(project / "a.py"))).session.wait()
    assert run_keel("run", "--continue", "More.", cwd=project).returncode == 0
    assert "Chatting." in model.requests[-1].text and "Explaining." not in model.requests[-1].text


async def test_the_migration_tells_earlier_actions_from_chats(harness, model, project):
    write_files(project, {"a.py": "x\n"})
    model.default_reply = "Ok."
    await harness.run_turn('Is "inline":true valid?')
    action = (await harness.keel.actions.run("explain", EditorFocus(project / "a.py"))).session
    await action.wait()
    path = (await harness.runtime.store()).file.path
    await harness.keel.close()
    with sqlite3.connect(path) as database:
        [(history,)] = database.execute(
            "SELECT name FROM sqlite_master WHERE name LIKE '%migration%' AND type = 'table'"
        )
        database.executescript(f"""
            ALTER TABLE session DROP kind; ALTER TABLE session DROP choices;
            DELETE FROM {history} WHERE name LIKE '0007%'; PRAGMA user_version = 6""")
    await harness.restart()
    kinds = {info.id: info.kind for info in await harness.keel.sessions.recent()}
    assert kinds == {harness.session_id: "chat", action.id: "action"}


@pytest.mark.parametrize("how", ["retry", "send again"])
@pytest.mark.parametrize("choice", [{}, {"model": MODELS["responses"]}, {"agent": "plan"}])
async def test_a_failed_prompt_reaches_the_model_once(harness, model, how, choice):
    model.script("Hello.", Fail(400, "Not today."), "Done.")
    await harness.run_turn("Hi.")
    await harness.run_failing_turn("Fix the bug.")
    await harness.restart()
    await harness.session.choose(**choice)
    assert await harness.session.can_retry()
    await (harness.session.retry() if how == "retry" else harness.send("Fix the bug."))
    assert (await harness.wait()).outcome == "done"
    last = model.requests[-1]
    assert last.text.count("Fix the bug.") == 1 and "Hello." in last.text
    assert last.wire == ("responses" if "model" in choice else "messages")
    assert [prompt.text for prompt in await harness.session.prompts()] == ["Hi.", "Fix the bug."]
    with pytest.raises(KeelError, match="no failed turn"):
        await harness.session.retry()


@pytest.mark.parametrize("choice", [{}, {"model": MODELS["responses"]}])
async def test_a_retry_in_the_middle_of_a_turn_repeats_no_call(harness, model, project, choice):
    model.script(Call("bash", command="echo ran >> log"), Fail(400, "Not today."), "Done.")
    await harness.run_failing_turn("Run it.")
    await harness.session.choose(**choice)
    await harness.session.retry()
    assert (await harness.wait()).outcome == "done"
    assert (project / "log").read_text() == "ran\n"
    assert model.requests[-1].text.count("Run it.") == 1


async def test_a_long_text_without_spaces_keeps_its_start(harness, model):
    model.script("Ok.")
    await harness.run_turn("修复" * 200)
    await harness.session.pin()
    *_, pin = await harness.keel.chat.items(await harness.keel.sessions.current())
    assert pin.labels == ("修复" * 14 + "修…",)


async def test_a_finished_session_is_freed_and_a_running_one_is_not(model, project, tmp_path):
    async with Keel(project, store=tmp_path / "own.db") as keel:
        model.script(hang := Hang(["Done."]))
        session = await keel.sessions.create()
        await session.prompt(Submission("Go."))
        id, state = session.id, weakref.ref(await session.state())
        del session
        await until(hang.reached.is_set)
        gc.collect()
        assert state()
        hang.release()
        await until(lambda: not keel.activity.running)
        await until(lambda: gc.collect() >= 0 and state() is None)
        session = await keel.sessions.get(id)
        assert ((await session.wait()).outcome, await session.last_reply()) == ("done", "Done.")
    assert (tmp_path / "own.db").exists()


@pytest.mark.parametrize("way", ["undo", "withdraw", "cancel"])
async def test_a_prompt_that_is_handed_back_keeps_its_agent(harness, model, way):
    hang = await start_hanging(harness, model)
    await harness.session.choose(agent="plan")
    await harness.send("Plan it.", delivery="queue")
    if way == "undo":
        model.script("A plan.")
        hang.release()
        await harness.wait()
        await harness.session.undo()
    elif way == "withdraw":
        await harness.session.withdraw((await harness.session.queued())[0].id)
    await harness.cancel()
    assert (await harness.keel.status()).agent == "plan"


@pytest.mark.parametrize(
    ("agents", "actions"),
    [
        (["plan", "build"], ["undo", "undo"]),
        (["build", "build", "plan"], ["undo"] * 2 + ["redo"] * 2),
    ],
)
async def test_a_series_of_undos_and_redos_does_not_leave_plan_mode(
    harness, model, agents, actions
):
    for agent in agents:
        model.script("Ok.")
        await harness.run_turn(agent=agent)
    for action in actions:
        await harness.restart()
        await getattr(harness.session, action)()
    session = await harness.keel.sessions.get(harness.session_id)
    assert (await harness.keel.status(session)).agent == "plan"


async def test_undo_keeps_an_agent_that_the_user_has_chosen_since(harness, model):
    model.script("One.", "Two.")
    await harness.run_turn()
    await harness.run_turn()
    await harness.session.undo()
    await harness.session.choose(agent="plan")
    await harness.session.undo()
    assert (await harness.keel.status()).agent == "plan"


async def test_stop_keeps_the_agent_of_the_newest_queued_prompt(harness, model):
    await start_hanging(harness, model)
    await harness.send("Then this.", delivery="queue")
    await harness.session.choose(agent="plan")
    await harness.send("Only plan the rest.", delivery="queue")
    assert [draft.text for draft in await harness.cancel()] == ["Then this.", "Only plan the rest."]
    assert (await harness.keel.status()).agent == "plan"


async def test_undo_and_its_list_include_a_prompt_from_another_window(harness, open_harness, model):
    model.script("One.", "Two.", "Three.")
    await harness.run_turn("First.")
    other = open_harness(session=harness.session_id)
    await other.run_turn("Second.")
    assert [prompt.text for prompt in await harness.session.prompts()] == ["First.", "Second."]
    await other.run_turn("Third.", agent="plan")
    await harness.session.undo()
    assert (await harness.keel.status()).agent == "plan"


async def test_a_key_held_in_memory_is_said_to_lose_to_the_environment(harness, monkeypatch):
    monkeypatch.setattr("keyring.core._keyring_backend", NoKeyring())
    await harness.keel.project().set_key("anthropic", "typed-key", hold_if_no_keyring=True)
    assert harness.notices[-1] == "It is not used while there is one from ANTHROPIC_API_KEY."


async def test_redo_returns_to_the_agent_of_the_last_prompt(harness, model):
    model.script("Built.", "A plan.")
    await harness.run_turn(agent="build")
    await harness.run_turn(agent="plan")
    await harness.session.undo(to=0)
    await harness.session.redo()
    assert (await harness.keel.status()).agent == "plan"
