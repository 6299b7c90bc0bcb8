"""Code actions, each of which runs in a session of its own."""

import pytest

from keel.api import EditorFocus, HunkFilter, Selection
from tests.support.calls import edit
from tests.support.harness import until
from tests.support.model import Hang


@pytest.fixture
def file(harness, project):
    (project / "a.py").write_text("x = 1\nprint(y)\n")
    harness.editor.open(project / "a.py")
    return project / "a.py"


async def test_cancel_reaches_an_action_when_nothing_else_runs(harness, model, file):
    model.script(hang := Hang("Hm."))
    action = await harness.keel.actions.run("edit", EditorFocus(file), "Rename x.")
    await until(hang.reached.is_set)
    await harness.keel.turns.cancel()
    transcript = await action.session.transcript_markdown()
    assert "Rename x." in transcript and "Cancelled." in transcript


async def test_an_edit_is_refined_in_its_session(harness, model, file):
    model.script(edit("(y)", "(x)", "a.py"), edit("(x)", "(x + 1)", "a.py"))
    actions, selected = harness.keel.actions, EditorFocus(file, Selection(2, 2, "print(y)\n"))
    first = await actions.run("edit", selected, "Print x.")
    await first.session.wait()
    second = await actions.run("edit", EditorFocus(file), "One more.", first.session.id)
    assert second.session.id == first.session.id
    await second.session.wait()
    assert harness.editor.text(file) == "x = 1\nprint(x + 1)\n"
    assert "Print x." in model.requests[1].text and len(model.requests) == 2


async def test_an_actions_change_is_reviewed_and_undone_beside_the_chats(harness, model, project):
    keel, file, text = harness.keel, project / "a.py", "one\n1\n2\n3\ntwo\n4\n5\n6\nthree\n"
    file.write_text(text)
    harness.editor.open(file)
    model.script(edit("one", "ONE", "a.py"), "Done.", edit("three\n", "", "a.py"))
    await harness.run_turn()
    action = (await keel.actions.run("edit", EditorFocus(file), "Cut it.")).session
    await action.wait()
    assert {hunk.first_line for hunk in await keel.changes.hunks(file)} == {0, 7}

    assert keel.sessions.last_active_id == action.id
    undone = await action.undo()
    assert (undone.prompt.text, [restored.path for restored in undone.files]) == ("Cut it.", [file])
    assert harness.editor.text(file) == text.replace("one", "ONE")
    assert keel.sessions.last_active_id == action.id != harness.session_id
    await action.redo()
    await keel.changes.revert(HunkFilter(path=file))
    assert harness.editor.text(file) == text
