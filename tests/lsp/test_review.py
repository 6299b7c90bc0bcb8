import subprocess

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.support.harness import write_files
from tests.support.lsp import capabilities, file_at, lines, until
from tests.support.model import Call

TEXT = "one\n1\n2\n3\ntwo\n4\n5\n6\nthree\n"


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


async def lenses(editor, uri):
    params = types.CodeLensParams(types.TextDocumentIdentifier(uri))
    found = await editor.text_document_code_lens_async(params)
    return {(lens.range.start.line, lens.command.title): lens.command for lens in found}


async def click(editor, command):
    return await editor.run(command.command, *command.arguments)


@pytest.fixture
def a(project):
    (project / "a.py").write_text(TEXT)
    return project / "a.py"


async def test_hunks_follow_the_typing_and_are_kept_or_reverted(editor, model, a):
    uri, keep = editor.open(a), "Keep hunk (+1 -1)"
    assert await lenses(editor, uri) == {}
    words = ("one", "two", "three")
    model.script([edit("a.py", word, word.upper()) for word in words], "Done.", "I see.")
    await editor.prompt()
    await until(lambda: editor.lens_refreshes)
    editor.type(uri, "mine\n", after="1\n")
    found = await lenses(editor, uri)
    more = [(0, f"{verb} {what}") for what in ("file", "turn") for verb in ("Keep", "Revert")]
    first, *rest = ([(line, keep), (line, "Revert hunk")] for line in (0, 5, 9))
    assert list(found) == [*first, *more, *rest[0], *rest[1]]
    assert list(await editor.actions(uri, lines(5, 5), only=["quickfix"])) == [
        "Keel: Find and fix bugs"
    ]
    assert "Keel: Revert hunk" in await editor.actions(uri, lines(5, 5))
    assert "Keel: Revert hunk" not in await editor.actions(uri, lines(4, 4))
    assert editor.shown_documents == []

    before = (await editor.run("keel.showBefore", {"uri": uri}))["uri"]
    assert await editor.page(before) == TEXT.replace("1\n", "1\nmine\n")
    refreshes = editor.lens_refreshes
    await click(editor, found[0, keep])
    await until(lambda: before in editor.refreshed and editor.lens_refreshes > refreshes)
    assert (await editor.page(before)).startswith("ONE\n")
    with pytest.raises(JsonRpcException, match="no longer pending"):
        await click(editor, found[0, "Revert hunk"])
    with pytest.raises(JsonRpcException, match=r"Line 3 of a\.py has no changes"):
        await editor.run("keel.revert", {"uri": uri, "line": 2})
    with pytest.raises(JsonRpcException, match="Say which changes"):
        await editor.run("keel.revert")

    await editor.run("keel.revert", {"uri": uri, "line": 5, "reason": "Too loud."})
    editor.type(uri, "!", after="THR")
    assert (9, "Revert hunk") not in await lenses(editor, uri)
    reversal = await click(editor, found[0, "Revert turn"])
    assert (
        "a.py:10 has been edited" in reversal["conflicts"][0]
        and "Conflict:" in editor.shown_messages
    )
    assert editor.texts[uri] == "ONE\n1\nmine\n2\n3\ntwo\n4\n5\n6\nTHR!EE\n"
    await click(editor, found[0, "Keep file"])
    assert await lenses(editor, uri) == {}
    await editor.prompt()
    assert "Too loud." in model.requests[-1].text


async def test_after_a_restart_a_plain_client_reviews_and_rewinds(start, model, a, project):
    first = await start()
    first.answers.append("Allow")
    model.script(edit("a.py", "one", "ONE\nmore"), "Done.")
    model.script(
        Call("write", filePath="b.py", content="b\n"), Call("bash", command="touch c"), "Ok."
    )
    await first.prompt("First.")
    session = (await first.prompt("Second."))["session"]
    await first.shutdown_session()

    plain = capabilities(virtual=False)
    editor = await start(announces=plain, initialization_options={"session": session})
    assert (0, "Keep hunk (+2 -1)") in await lenses(editor, a.as_uri())
    before = (await editor.run("keel.showBefore", {"uri": a.as_uri()}))["uri"]
    assert file_at(before).read_text() == TEXT and before.endswith("a.py")
    changes = (await editor.run("keel.showChanges"))["uri"]
    assert "- `a.py` changed, +2 -1, 1 to review\n- `b.py` created" in file_at(changes).read_text()
    linked = [file_at(link.target).name for link in await editor.links(changes)]
    assert linked == ["a.py", "b.py", "c"]

    transcript = (await editor.run("keel.showTranscript"))["uri"]
    shown = file_at(transcript).read_text().split("\n")
    actions = await editor.actions(transcript, lines(*[shown.index("Second.")] * 2))
    undone = await click(editor, actions["Keel: Rewind to before this prompt: files only"].command)
    assert (undone["commands"], undone["prompt"]) == ([], None)
    assert [path.name for path in project.iterdir()] == ["a.py"]
    assert "Deleted b.py. Deleted c." in editor.shown_messages
    await until(lambda: "b.py" not in file_at(changes).read_text())
    assert (await editor.run("keel.undo", {"line": shown.index("Done.")}))["prompt"] == "First."
    assert (a.read_text(), (await editor.run("keel.prompts"))["prompts"]) == (TEXT, [])


async def run_command(editor, model, command):
    await editor.run("keel.unasked", {"on": True})
    model.script(Call("bash", command=command), "Done.")
    await editor.prompt()


async def test_a_blocked_undo_returns_at_once_and_then_asks(editor, model, a, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    write_files(project, {".gitignore": "log\n", "log": "old\n"})
    await run_command(editor, model, "sed -i s/one/ONE/ a.py; touch b; echo new >> log")
    transcript = (await editor.run("keel.showTranscript"))["uri"]
    assert "changed `a.py`, `b`" in await editor.page(transcript)
    a.write_text(TEXT.replace("one", "mine"))

    blocked = await editor.run("keel.undo")
    assert (blocked["blocked"], blocked["prompt"], blocked["files"]) == (True, None, [])
    assert blocked["outcomes"] == [{"uri": a.as_uri(), "outcome": "conflict"}]
    await until(lambda: editor.questions)
    titles = [action.title for action in editor.questions[0].actions]
    assert titles == ["Skip those files", "Overwrite them", "Cancel"]

    skipped = await editor.run("keel.undo", {"skipConflicts": True})
    assert skipped["prompt"] == "Go on." and "mine" in a.read_text()
    log = (project / "log").as_uri()
    assert skipped["left"] == [{"uri": log, "reason": "git ignores it", "canRestore": True}]
    await until(lambda: editor.withdrawn == 1)
    assert (await editor.run("keel.restore", {"uris": [log]}))["files"] == [log]
    await until(lambda: editor.withdrawn == 2)
    for _ in range(2):
        await editor.run("keel.redo")
    assert (project / "log").read_text() == "old\nnew\n" and (project / "b").exists()

    editor.answers.extend(["Overwrite them", "Restore"])
    await editor.run("keel.undo")
    await until(lambda: (project / "log").read_text() == "old\n")
    assert a.read_text() == TEXT


async def test_undo_reaches_an_inline_edit_after_a_restart(start, model, a):
    first = await start()
    model.script(edit("a.py", "one", "ONE"), "Done.", edit("a.py", "two", "TWO"))
    chat = (await first.prompt("Chat."))["session"]
    where = {"start": {"line": 4, "character": 0}, "end": {"line": 5, "character": 0}}
    await first.run(
        "keel.action", {"action": "edit", "uri": a.as_uri(), "range": where, "text": "Inline."}
    )
    await first.wait_for_turns(2)
    await first.shutdown_session()

    editor = await start(initialization_options={"session": chat})
    offered = (await editor.actions(a.as_uri(), lines(1, 1)))["Keel: Undo the last turn"]
    assert (await click(editor, offered.command))["prompt"] == "Inline."
    assert (await editor.run("keel.undo"))["prompt"] == "Chat."
    await editor.run("keel.redo")
    assert a.read_text() == TEXT.replace("one", "ONE")


async def test_another_windows_changes_are_announced_and_reverted(start, model, a, project):
    editor, other = await start(announces=capabilities(virtual=False)), await start()
    write_files(project, {"old": "moved\n", "run": "run\n"})
    command = "sed -i s/one/ONE/ a.py; mv old new; chmod 755 run; ln -s a.py link; mkdir folder"
    await run_command(other, model, command)
    await until(lambda: editor.lens_refreshes)
    files = {file["name"]: file for file in await editor.run("keel.changes")}
    assert file_at(files["a.py"]["before"]).read_text() == TEXT
    assert files["new"]["movedFrom"] == (project / "old").as_uri()
    assert [name for name, file in files.items() if file.get("opaque")] == ["folder", "link"]
    assert (0, "Keep hunk (moved from old)") in await lenses(editor, files["new"]["uri"])
    page = file_at((await editor.run("keel.showChanges"))["uri"]).read_text()
    assert "- `new` changed (moved from old), 1 to review" in page
    for name in ("link", "folder", "new", "run"):
        await editor.run("keel.revert", {"uri": files.pop(name)["uri"]})
        assert [file["name"] for file in await editor.run("keel.changes")] == list(files)
    assert sorted(path.name for path in project.iterdir()) == ["a.py", "old", "run"]


async def test_an_added_folder_brings_its_pending_changes(start, model, project, tmp_path):
    await run_command(await start(), model, "touch made")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    editor = await start([elsewhere])
    assert await editor.run("keel.changes") == []
    added = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(project.as_uri(), "p")], [])
    editor.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(added))
    await until(lambda: editor.lens_refreshes)
    assert [file["name"] for file in await editor.run("keel.changes")] == ["made"]
    assert (await editor.run("keel.undo"))["files"] == [(project / "made").as_uri()]
