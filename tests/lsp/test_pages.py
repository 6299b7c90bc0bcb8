import json
import stat

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.app.pages import MAX_VIRTUAL_OUTPUT_BYTES
from keel.store.outputs import OutputFiles
from tests.support.lsp import file_at, until
from tests.support.model import Call, Hang, Think

COUNTED = "".join(f"{number}\n" for number in range(1, 5001))


async def test_the_transcript_is_live(editor, model):
    model.script("Ready.", hang := Hang([Think("Weighing it."), "So far " * 200], chunk=3))
    uri = (await editor.prompt())["transcript"].replace(":///", ":/")
    assert "Ready." in await editor.page(uri)
    await editor.prompt("Tell me more.", wait=False)
    text = ""
    while "So far " * 200 not in text:
        await until(lambda: editor.refreshed)
        assert editor.refreshed == [uri]  # There is one refresh per read, not per delta.
        editor.refreshed.clear()
        text = await editor.page(uri)
    assert "> Weighing it." in text and "_Now:_ `Writing`" in text
    hang.release()
    await editor.wait_for_turns(2)
    await until(lambda: editor.refreshed)
    assert "Writing" not in await editor.page(uri)


async def test_a_cut_output_opens_whole_until_it_expires(editor, model):
    model.script(Call("bash", command="seq 5000"), "Counted.")
    editor.answers.append("Allow")
    ended = await editor.prompt()
    (link,) = await editor.links(ended["transcript"])
    line = (await editor.page(ended["transcript"])).split("\n")[link.range.start.line]
    assert line == f"- ✓ `bash seq 5000` [whole output]({link.target})"
    assert await editor.page(link.target) == COUNTED
    assert await editor.run("keel.showOutput") == {"uri": link.target}

    (file,) = OutputFiles(ended["session"]).folder.iterdir()
    file.write_bytes(b"x" * (MAX_VIRTUAL_OUTPUT_BYTES + 1))
    assert (await editor.page(link.target)).endswith(f"Open it as a file:\n{file}\n")
    assert await editor.run("keel.showOutput") == {"uri": file.as_uri()}
    file.unlink()
    assert "keeps whole outputs for 7 days" in await editor.page(link.target)
    with pytest.raises(JsonRpcException, match="no document at"):
        await editor.page(f"keel:///{ended['session']}/outputs/../../../keel.db")


async def test_text_that_is_not_unicode_reaches_the_editor_as_text_that_is(editor, model, project):
    (project / "odd\udcff.txt").write_text("x")
    model.script(
        [
            Call("bash", command=r"printf '\377'; yes 🙂 | head -30000 | tr -d '\n'"),
            Call("read", _raw=r'{"filePath": "lone\ud83d"}'),
            Call("glob", pattern="odd*"),
        ],
        "Done.",
    )
    editor.answers.append("Allow")
    ended = await editor.prompt(uri=(project / "odd\udcff.txt").as_uri())
    text = await editor.page(ended["transcript"])
    assert ended["outcome"] == "done"
    assert "read lone\ufffd" in text and "odd\ufffd.txt" in text and text.encode()
    output = await editor.page((await editor.run("keel.showOutput"))["uri"])
    assert output.rstrip() == "\ufffd" + "🙂" * 30_000


async def test_the_context_is_shown_before_and_during_a_session(editor, model, project):
    (project / "pkg").mkdir()
    (project / "pkg/AGENTS.md").write_text("Use tabs.")
    shown = await editor.run("keel.showContext", {"uri": (project / "pkg/a.py").as_uri()})
    assert editor.shown_documents == [types.ShowDocumentParams(shown["uri"], take_focus=True)]
    assert "will load on a read or change of pkg/" in await editor.page(shown["uri"])
    model.script("Hello.")
    session = (await editor.prompt())["session"]
    assert f"Session: {session}" in await editor.page((await editor.run("keel.showContext"))["uri"])
    request = await editor.run("keel.showContext", {"step": 1, "request": True})
    assert json.loads(await editor.page(request["uri"])) == model.requests[0].body
    with pytest.raises(JsonRpcException, match="no step 2: this session has taken 1"):
        await editor.run("keel.showContext", {"step": 2})


async def test_the_context_is_refreshed_only_when_a_turn_ends(editor, model):
    model.script("Ready.", hang := Hang(["So far."]))
    transcript = (await editor.prompt())["transcript"]
    asked = [await editor.run("keel.showContext", {"request": flag}) for flag in (False, True)]
    uris = {result["uri"] for result in asked}
    for uri in (*uris, transcript):
        await editor.page(uri)
    await editor.prompt(wait=False)
    await until(lambda: editor.refreshed)
    await editor.page(transcript)
    assert editor.refreshed == [transcript]
    hang.release()
    await until(lambda: uris <= set(editor.refreshed))


async def test_a_client_with_no_capabilities_gets_private_files(start, model, project):
    editor = await start(announces=types.ClientCapabilities())
    (project / "AGENTS.md").write_text("Use tabs.")
    model.script(Call("bash", command="seq 5000"), "Counted.")
    editor.answers.append("Allow")
    uri = (await editor.prompt(wait=False))["transcript"]
    file = file_at(uri)
    await until(lambda: "Counted." in file.read_text())
    assert stat.S_IMODE(file.parent.parent.stat().st_mode) == 0o700
    (link,) = await editor.links(uri)
    assert file_at(link.target).read_text() == COUNTED
    assert await editor.run("keel.showOutput") == {"uri": link.target}
    assert "Use tabs." in file_at((await editor.run("keel.showContext"))["uri"]).read_text()
    request = await editor.run("keel.showContext", {"step": 1, "request": True})
    assert json.loads(file_at(request["uri"]).read_text()) == model.requests[0].body
    mark = next(n for n, line in enumerate(file.read_text().split("\n")) if "Baseline" in line)
    assert "Use tabs." in await editor.hover(uri, mark)
    assert editor.progress_reports == {}
    await editor.shutdown_session()
    assert not file.parent.parent.exists()
