import pytest

from tests.support.lsp import capabilities, lines, until
from tests.support.model import Call
from tests.support.positions import ENCODINGS


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


async def test_unsaved_text_is_read_searched_and_attached(editor, model, project):
    (project / "a.py").write_text("one\ntwo\n")
    uri = editor.open(project / "a.py")
    editor.type(uri, " MARKER", after="two")
    model.script([Call("read", filePath="a.py"), Call("grep", pattern="MARK.R")], "Seen.")
    await editor.prompt(uri=uri, range=lines(1, 1))
    assert "lines 2-2 of a.py:\n```\ntwo MARKER\n```" in model.requests[0].latest
    assert ["two MARKER" in result for result in model.requests[1].results] == [True, True]


@pytest.mark.parametrize("encoding", ENCODINGS)
async def test_an_edit_is_one_versioned_change_to_the_buffer(start, model, project, encoding):
    editor = await start(announces=capabilities(encoding=encoding))
    on_disk = "é🙂\f\u2028 = 1\r\n\x85🙂 old\r\n".encode()
    (project / "a.py").write_bytes(on_disk)
    uri = editor.open(project / "a.py")
    editor.type(uri, "0", after="= 1")
    read = Call("read", filePath="a.py")
    model.script(read, edit("a.py", "old", "new"), read, "Done.")
    await editor.prompt()
    ((change,),) = (edit.document_changes for edit in editor.edits)
    assert (editor.encoding, change.text_document.version) == (encoding, 2)
    assert [edit.new_text for edit in change.edits] == ["new"]
    assert editor.texts[uri] == "é🙂\f\u2028 = 10\r\n\x85🙂 new\r\n"
    assert "= 10" in model.requests[-1].results[0] and "🙂 new" in model.requests[-1].results[0]
    assert (project / "a.py").read_bytes() == on_disk


async def test_the_model_hears_of_an_edit_that_was_not_applied(editor, model, project):
    (project / "a.py").write_text("old\n")
    editor.open(project / "a.py")
    editor.refuses_edits = True
    model.script(Call("read", filePath="a.py"), edit("a.py", "old", "new"), "Sorry.")
    await editor.prompt()
    assert "did not apply" in model.requests[-1].results[0]
    assert "not now" in model.requests[-1].results[0]
    assert (len(editor.edits), (project / "a.py").read_text()) == (1, "old\n")


async def test_a_turn_that_edits_three_files_shows_none_of_them(editor, model, project):
    for name in ("open", "closed", "typing"):
        (project / name).write_text("old\n")
    uri, typing = editor.open(project / "open"), editor.open(project / "typing")
    model.script(
        [Call("read", filePath=name) for name in ("open", "closed")],
        [edit("open", "old", "new"), edit("closed", "old", "new")],
        Call("write", filePath="made", content="new\n"),
        "Done.",
    )
    await editor.prompt(wait=False)
    editor.type(typing, "er", after="old")
    await editor.wait_for_turns()
    texts = [editor.texts[uri], *((project / name).read_text() for name in ("closed", "made"))]
    assert texts == ["new\n"] * 3
    assert editor.shown_documents == []


async def test_a_command_waits_until_the_user_has_saved_the_edit(editor, model, project):
    (project / "a.py").write_text("old\n")
    uri = editor.open(project / "a.py")
    model.script(
        Call("read", filePath="a.py"),
        edit("a.py", "old", "new"),
        Call("bash", command="cp a.py ran"),
    )
    model.script("Done.")
    editor.answers.append("Allow")
    await editor.prompt(wait=False)
    await until(lambda: len(editor.questions) == 2)
    assert editor.questions[1].message.endswith("Save these files to go on.\n\na.py")
    editor.save(uri)
    await editor.wait_for_turns()
    assert (project / "ran").read_text() == "new\n"
    assert editor.withdrawn == 1


async def test_a_question_shows_the_whole_command_as_text(editor, model):
    model.script(Call("bash", command="echo '[ok](command:quit)'\nmake \x1b[2K\u202e"), "Fine.")
    editor.answers.append("Refuse")
    await editor.prompt()
    (question,) = editor.questions
    assert question.message.endswith(
        "(2 lines, 36 characters)\n\necho '[ok] (command:quit)'\nmake <U+001B>[2K<U+202E>"
    )
    assert (question.actions[0].title, question.actions[-1].title) == ("Allow", "Refuse")
