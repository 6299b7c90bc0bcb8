import pytest
from lsprotocol import types

from tests.support.lsp import lines, until
from tests.support.model import Call, Hang

CURSOR = types.Range(types.Position(1, 2), types.Position(1, 2))
PROBLEM = types.Diagnostic(CURSOR, "Undefined name `y`", source="ruff")
EDIT = Call("edit", filePath="a.py", oldString="(y)", newString="(x)")


@pytest.fixture
def uri(editor, project):
    (project / "a.py").write_text("x = 1\nprint(y)\n")
    return editor.open(project / "a.py")


async def choose(editor, action):
    return await editor.run(action.command.command, *action.command.arguments)


async def test_actions_are_offered_on_a_selection_or_a_diagnostic(editor, uri, model):
    assert list(await editor.actions(uri, lines(0, 1))) == [
        "Keel: Find and fix bugs",
        "Keel: Do what the comment here says",
        "Keel: Document",
        "Keel: Write tests",
        "Keel: Explain",
        "Keel: Answer the comment here",
    ]
    fixes = await editor.actions(uri, CURSOR, [PROBLEM], only=["quickfix"])
    assert list(fixes) == ["Keel: Fix this problem"]
    assert len(await editor.actions(uri, lines(0, 1), only=["refactor"])) == 2
    assert await editor.actions(uri, lines(0, 1), only=["source"]) == {}
    assert await editor.actions(uri, CURSOR) == {}
    assert await editor.actions("untitled:1", lines(0, 1)) == {}
    assert model.requests == []


async def test_a_fix_runs_in_its_own_session_beside_a_turn(editor, uri, model):
    model.script(hang := Hang("Busy."), ["It meant x.", EDIT], "More.")
    chat = await editor.prompt("The long job", wait=False)
    await until(hang.reached.is_set)
    actions = await editor.actions(uri, CURSOR, [PROBLEM])
    fix = await choose(editor, actions["Keel: Fix this problem"])
    await until(lambda: editor.shown_messages == "It meant x.")
    assert editor.texts[uri] == "x = 1\nprint(x)\n"
    assert "2: Undefined name `y` (ruff)" in model.requests[1].latest
    assert "```\nprint(y)\n```" in model.requests[1].latest
    assert "The long job" not in model.requests[1].text
    assert editor.shown_documents == []
    assert (await editor.run("keel.showTranscript"))["uri"] == fix["transcript"]
    hang.release()
    assert (await editor.prompt())["session"] == chat["session"]


async def test_an_answer_is_shown_and_can_change_nothing(editor, uri, model):
    for turn, title in enumerate(["Keel: Explain", "Keel: Answer the comment here"], 1):
        editor.shown_documents.clear()
        model.script(Call("read", filePath="a.py"), EDIT, "It prints.")
        answer = await choose(editor, (await editor.actions(uri, lines(0, 1)))[title])
        await editor.wait_for_turns(turn)
        shown = types.ShowDocumentParams(answer["transcript"], take_focus=False)
        assert (editor.shown_documents, editor.edits) == ([shown], [])
        assert "`edit a.py` refused" in await editor.page(answer["transcript"])


async def test_documenting_ends_with_its_change_and_writing_tests_goes_on(editor, uri, model):
    model.script(EDIT, Call("write", filePath="test_a.py", content="import a\n"), "Wrote one.")
    actions = await editor.actions(uri, lines(0, 1))
    await choose(editor, actions["Keel: Document"])
    await editor.wait_for_turns()
    await choose(editor, actions["Keel: Write tests"])
    await until(lambda: editor.shown_messages == "Done.\nWrote one.")
    assert "Document the" in model.requests[0].latest and "Write tests" in model.requests[1].latest


async def test_an_action_is_refined_undone_and_redone_beside_the_chat(editor, uri, model):
    model.script("Hello.", EDIT, Call("edit", filePath="a.py", oldString="(x)", newString="(2)"))
    await editor.prompt()
    place = {"action": "edit", "uri": uri}
    action = await editor.run("keel.action", place | {"range": lines(1, 1), "text": "Print x."})
    await editor.wait_for_turns(2)
    refinement = place | {"session": action["session"], "text": "Print 2."}
    assert await editor.run("keel.action", refinement) == action
    await editor.wait_for_turns(3)
    undone = await editor.run("keel.undo")
    assert (undone["session"], undone["prompt"]) == (action["session"], "Print 2.")
    assert (undone["files"], editor.texts[uri]) == ([uri], "x = 1\nprint(x)\n")
    assert (await editor.run("keel.redo"))["session"] == action["session"]
    await editor.run("keel.revert", {"uri": uri})
    assert editor.texts[uri] == "x = 1\nprint(y)\n"
