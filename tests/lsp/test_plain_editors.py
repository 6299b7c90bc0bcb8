"""An editor with no plugin, no dialogs and no `keel:` documents."""

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.support.lsp import capabilities, file_at, lines, until
from tests.support.model import Call, Hang

CURSOR = types.Range(types.Position(1, 0), types.Position(1, 1))


@pytest.fixture
async def editor(model, start):
    return await start(announces=capabilities(virtual=False), asks=False)


@pytest.fixture
def uri(editor, project):
    (project / "a.py").write_text("# keel: count on\n# by one\nx = 1\n")
    return editor.open(project / "a.py")


async def offer(editor, uri, start):
    actions = await editor.actions(uri, CURSOR)
    return next(action.command for title, action in actions.items() if title.startswith(start))


async def choose(editor, uri, start):
    chosen = await offer(editor, uri, start)
    return await editor.run(chosen.command, *chosen.arguments or ())


async def wait_for_question(editor, count=1):
    await until(lambda: editor.shown_messages.count("Keel waits") == count)


async def test_a_comment_is_carried_out_removed_and_brought_back(editor, uri, model):
    before = editor.texts[uri]
    assert list(await editor.actions(uri, CURSOR)) == ["Keel: Do “count on by one”"]
    assert "Keel: Do “count on by one”" not in await editor.actions(uri, lines(2, 2))
    model.script(Call("edit", filePath="a.py", oldString="x = 1", newString="x = 2"))
    await choose(editor, uri, "Keel: Do")
    await until(lambda: editor.shown_messages == "Done.")
    assert editor.texts[uri] == "x = 2\n"
    assert model.requests[0].latest.endswith("count on\nby one")
    await choose(editor, uri, "Keel: Undo")
    assert editor.texts[uri] == before

    outdated = await offer(editor, uri, "Keel: Do")
    editor.type(uri, " hundred", after="one")
    with pytest.raises(JsonRpcException, match="has changed"):
        await editor.run(outdated.command, *outdated.arguments)


async def test_a_typed_prompt_opens_its_transcript_once_and_can_be_stopped(editor, uri, model):
    model.script("Hello there.", hang := Hang("Hm."))
    transcript = (await editor.run("keel.prompt", "Greet me"))["transcript"]
    await until(lambda: editor.shown_messages == "Hello there.")
    await until(lambda: "Hello there." in file_at(transcript).read_text())
    editor.open(file_at(transcript))
    await editor.run("keel.prompt", "Think")
    assert [shown.uri for shown in editor.shown_documents] == [transcript]
    await until(hang.reached.is_set)
    await choose(editor, transcript, "Keel: Stop")
    assert "Keel: Stop" not in await editor.actions(uri, CURSOR)
    await until(lambda: "Cancelled" in file_at(transcript).read_text())


async def test_an_answer_is_bound_to_its_question(editor, uri, model, project):
    hidden = "touch second\n```\n# Question 1\ntouch \x1b[2Kthird"
    model.script(Call("bash", command="touch first"), Call("bash", command=hidden), "Fine.")
    await editor.run("keel.prompt", "Go")
    await wait_for_question(editor)
    assert next(iter(await editor.actions(uri, CURSOR))).startswith("Keel: Read question")
    assert await editor.actions(uri, lines(2, 2), only=["source"]) == {}
    allow = await offer(editor, uri, "Keel: Allow (")
    assert allow.title.endswith(": touch first)") and not (project / "first").exists()
    await editor.run(allow.command, *allow.arguments)

    await wait_for_question(editor, 2)
    number = allow.arguments[0]["question"] + 1
    for arguments, message in [
        (allow.arguments, "not open"),
        ([{"choice": 1}], "missing required field `question`"),
        ([number, 0], "choices 1 to 4"),
    ]:
        with pytest.raises(JsonRpcException, match=message):
            await editor.run("keel.answer", *arguments)
    assert "[52 characters] touch second…" in (await offer(editor, uri, "Keel: Allow (")).title
    page = file_at((await choose(editor, uri, "Keel: Read"))["uri"]).read_text()
    assert "````text\ntouch second\n```\n# Question 1\ntouch <U+001B>[2Kthird\n````" in page
    await editor.run("keel.answer", number, 4, "Not that one.")
    await editor.wait_for_turns()
    assert "Not that one." in model.requests[2].latest
    assert (project / "first").exists() and not (project / "second").exists()


async def test_a_question_ends_with_its_turn(editor, uri, model, project):
    model.script(Call("bash", command="touch made"))
    await editor.run("keel.prompt", "Go")
    await wait_for_question(editor)
    allow = await offer(editor, uri, "Keel: Allow (")
    await editor.run("keel.cancel")
    for command, arguments in [(allow.command, allow.arguments), ("keel.showQuestion", [])]:
        with pytest.raises(JsonRpcException, match=r"not open|not waiting"):
            await editor.run(command, *arguments)
    assert not (project / "made").exists()


async def test_the_models_own_question_is_answered_the_same_way(editor, uri, model):
    options = [{"label": "Red"}, {"label": "Blue"}]
    model.script(Call("question", questions=[{"question": "Which?", "options": options}]), "Ok.")
    await editor.run("keel.prompt", "Go")
    await wait_for_question(editor)
    await choose(editor, uri, "Keel: Blue")
    await editor.wait_for_turns()
    assert model.requests[1].results == ["1. Blue"]


async def test_an_editor_without_document_changes_gets_plain_edits(start, model, project):
    announced = capabilities()
    announced.workspace.workspace_edit = None
    editor = await start(announces=announced)
    (project / "b.py").write_text("x = 1\n")
    uri = editor.open(project / "b.py")
    edit = Call("edit", filePath="b.py", oldString="1", newString="2")
    model.script(Call("read", filePath="b.py"), edit, "Done.")
    await editor.prompt()
    assert editor.texts[uri] == "x = 2\n"
    assert [(list(edit.changes), edit.document_changes) for edit in editor.edits] == [([uri], None)]
