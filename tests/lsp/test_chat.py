import base64
import io

import pytest
from PIL import Image
from pygls.exceptions import JsonRpcException

from keel.app.chat import PAGE_SIZE
from tests.support.harness import write_files
from tests.support.lsp import capabilities, until
from tests.support.model import MODELS, Call, Fail, Hang, Reply, Think


@pytest.fixture
async def editor(model, start):
    return await start(announces=capabilities(chat=True, questions=True))


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


async def settled(editor):
    await until(lambda: editor.chat.status.get("outcome"))
    count = len(editor.chat.updates)
    await editor.run("keel.chat")
    await until(lambda: any(update.get("reset") for update in editor.chat.updates[count:]))
    return editor.chat.items


async def test_a_turn_arrives_as_items_that_open_to_more(editor, model, project):
    write_files(project, {"pkg/AGENTS.md": "Use tabs.", "pkg/a.py": "x = 1\n"})
    todo = Call("todowrite", todos=[{"content": "Raise x", "status": "in_progress"}])
    model.script(
        [Think("Hm."), "Looking.", Call("read", filePath="pkg/a.py"), todo],
        [edit("pkg/a.py", "x = 1", "x = 2\ny = 3"), Call("read", filePath="none.py")],
        "See `a.py:2`.",
    )
    chat = editor.chat
    await editor.prompt("Raise x.")
    await until(lambda: chat.items[-1]["text"] == "See `a.py:2`.")
    assert chat.items == await settled(editor)
    kinds = "prompt mark reasoning text call call todo mark call call text"
    assert [item["kind"] for item in chat.items] == kinds.split()
    edited, failed = chat.of("call")[2:]
    assert (edited["added"], edited["removed"], edited["status"]) == (2, 1, "done")
    assert failed["status"] == "failed" and "none.py" in failed["labels"][0]

    async def detail(text):
        return await editor.run("keel.detail", {"index": chat.index(text)})

    assert await detail("edit") == {
        "text": "@@ -1,1 +1,2 @@\n-x = 1\n+x = 2\n+y = 3",
        "language": "diff",
    }
    assert "Use tabs." in (await detail("Rules injected"))["text"]
    assert (await detail("read pkg"))["text"].startswith("filePath: pkg/a.py\n\n")

    for place in (edited["link"], "pkg/a.py:2:5", "a.py#L2-L3"):
        assert await editor.run("keel.open", {"place": place}) == {"uri": edited["link"]}
    assert [shown.selection and shown.selection.start.line for shown in editor.shown_documents] == [
        None,
        1,
        1,
    ]
    for place in (
        "https://example.invalid/a.py",
        "command:keel.undo",
        "//host/share/a.py",
        "pkg",
        "a\0b",
        "x" * 5000,
    ):
        with pytest.raises(JsonRpcException, match="There is no file"):
            await editor.run("keel.open", {"place": place})

    status = await until(lambda: chat.status.get("usage") and chat.status)
    assert status["todos"] == [{"content": "Raise x", "status": "in_progress"}]
    assert (status["state"], status["agent"], status["title"]) == ("idle", "build", "Raise x.")
    assert 0 < status["used"] < status["window"] and status["cost"] > 0
    assert status["usage"].startswith("0% of 1M · $")

    [file] = await editor.run("keel.changes")
    assert chat.change_notifications and (file["name"], file["kind"], file["added"]) == (
        "pkg/a.py",
        "changed",
        2,
    )
    assert [(h["line"], h["count"], h["old"]) for h in file["hunks"]] == [(0, 2, ["x = 1"])]
    assert await editor.page(file["before"]) == "x = 1\n"
    await editor.run("keel.keep", {"all": True})
    assert await editor.run("keel.changes", {"uri": file["uri"]}) == []

    await editor.run("keel.undo")
    await until(lambda: not chat.items)


async def test_text_arrives_once_and_the_status_follows_the_turn(editor, model):
    chat, words = editor.chat, "word " * 20_000
    model.script(hang := Hang([words, Call("bash", command="touch x")]), "Done.", "Also done.")
    await editor.prompt("Talk.", wait=False)
    await editor.prompt("Later.", wait=False, delivery="queue")
    await until(lambda: chat.of("text") and chat.of("text")[0]["text"] == words)
    await until(lambda: chat.status.get("queued") == ["Later."])
    assert chat.status["state"] == "working"
    hang.release()
    await until(lambda: chat.status["state"] == "waiting")
    editor.answers.append("Allow")
    await until(lambda: chat.status.get("outcome") == "done" and len(chat.of("text")) == 3)
    changes = [change for update in chat.updates for change in update["changes"]]
    assert sum(str(change).count("word") for change in changes) in range(19_900, 20_001)
    assert "queued" not in chat.status


async def test_a_failure_is_shown_once(editor, model):
    model.script(Fail(401, "Bad key."))
    await editor.prompt()
    assert "key" in (await settled(editor))[-1]["text"] and not editor.shown_messages


async def test_a_key_can_be_given_where_there_is_no_keyring(model, start, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    editor = await start(announces=capabilities(chat=True))
    assert (await until(lambda: editor.chat.status.get("problem")))["kind"] == "key"
    first = {
        "name": "anthropic",
        "variable": "ANTHROPIC_API_KEY",
        "connected": False,
        "local": False,
    }
    assert (await editor.run("keel.providers"))[0] == first
    key = {"provider": "anthropic", "key": " typed-in-key\n"}
    assert await editor.run("keel.setKey", key) == {"stored": False}
    await until(
        lambda: "problem" not in editor.chat.status and "until Keel ends" in editor.shown_messages
    )
    model.script("Hello.")
    await editor.prompt()
    assert model.requests[0].headers["authorization"] == "Bearer typed-in-key"


async def test_pickers_completion_and_attachments_are_converted(editor, model, project):
    async def values(of, only_current=False):
        choices = await editor.run("keel.choices", {"of": of})
        return [choice["value"] for choice in choices if choice["current"] or not only_current]

    assert await values("agent") == ["build", "plan", "ask"]
    assert set(await values("model")) == set(MODELS.values())
    chosen = {"agent": "plan", "model": MODELS["responses"], "effort": "low"}
    await editor.run("keel.choose", chosen)
    with pytest.raises(JsonRpcException, match="effort"):
        await editor.run("keel.choose", {"effort": "hard"})
    for of, value in chosen.items():
        assert await values(of, only_current=True) == [value]

    write_files(project, {"cart.py": ""})
    completion = await editor.run("keel.complete", {"text": "See @car"})
    assert (completion["replaces"], completion["items"][0]["insert"]) == ("@car", "@cart.py ")

    with pytest.raises(JsonRpcException, match="no git diff to attach"):
        await editor.prompt(gitDiff=True)
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "png")
    image = {"name": "shot.png", "data": base64.b64encode(png.getvalue()).decode()}
    model.script(Reply([block for n in range(PAGE_SIZE) for block in (Think("Hm."), f"{n}!")]))
    await editor.prompt("Look.", images=[image], effort="high")
    assert await values("effort", only_current=True) == ["high"]
    assert await editor.run("keel.history") == ["Look."]
    assert len(await settled(editor)) == PAGE_SIZE
    for _ in range(2):
        count = len(editor.chat.items)
        await editor.run("keel.chat", {"earlier": True})
        await until(lambda count=count: len(editor.chat.items) > count)
    assert editor.chat.items[0]["labels"] == ["shot.png"]
