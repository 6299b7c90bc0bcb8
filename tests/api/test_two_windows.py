"""Two editor windows on one project, each with a `Keel` of its own."""

from keel.api import EditorFocus
from tests.support.model import MODELS


async def test_a_choice_does_not_change_another_windows_session(open_harness, model, monkeypatch):
    monkeypatch.delenv("KEEL_MODEL")
    first, second = open_harness(), open_harness()
    model.script("One.", "Two.")
    await first.run_turn()
    await second.keel.turns.choose(model=MODELS["responses"])
    await first.run_turn()
    assert model.requests[0].body["model"] == model.requests[1].body["model"]


async def test_follows_what_another_window_does_to_a_session(harness, open_harness, model, project):
    keel = harness.keel
    model.script("One.", "Two.", "Explained.", "Three.")
    await harness.run_turn()
    other = open_harness(session=harness.session_id)
    await other.run_turn()
    await keel.chat.resend()
    assert (await keel.chat.next_update()).changes[-1].item.text == "Two."

    await other.keel.sessions.delete(harness.session_id)
    assert ((await keel.chat.next_update()).length, (await keel.status()).session) == (0, None)
    action = await other.keel.actions.run("explain", EditorFocus(project / "a.py"))
    await action.session.wait()
    session = await keel.turns.current_or_new()
    await session.prompt("Again.")
    await session.wait()
    assert session.id != harness.session_id
    assert await keel.project().prompt_history() == ["Again."]
