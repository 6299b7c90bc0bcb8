import base64
import io
import shutil
import subprocess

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
    await until(lambda: any(each.get("reset") for each in editor.chat.updates[count:]))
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
    assert [each.selection and each.selection.start.line for each in editor.shown_documents] == [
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


async def test_a_long_session_comes_by_the_page(editor, model, start):
    model.script(Reply([each for n in range(PAGE_SIZE) for each in (Think(f"{n}?"), f"{n}!")]))
    session = (await editor.prompt())["session"]
    resumed = await start(
        announces=capabilities(chat=True), initialization_options={"session": session}
    )
    chat = resumed.chat
    await until(lambda: chat.items)
    assert len(chat.items) == PAGE_SIZE and chat.items[-1]["text"] == f"{PAGE_SIZE - 1}!"
    await resumed.run("keel.chat", {"earlier": True})
    await until(lambda: len(chat.items) == 2 * PAGE_SIZE)
    await resumed.run("keel.newSession")
    await until(lambda: not chat.items and chat.status["session"] != session)
    assert await resumed.run("keel.history") == ["Go on."]


async def test_a_failure_is_shown_once(editor, model):
    model.script(Fail(401, "Bad key."))
    await editor.prompt()
    assert "key" in (await settled(editor))[-1]["text"] and not editor.shown_messages


async def test_choices_hold_from_the_next_prompt_on(editor, model, start, monkeypatch):
    async def current(of):
        return [
            each["value"]
            for each in await editor.run("keel.choices", {"of": of})
            if each["current"]
        ]

    agents = await editor.run("keel.choices", {"of": "agent"})
    assert [each["value"] for each in agents] == ["build", "plan", "ask"]
    offered = {each["value"] for each in await editor.run("keel.choices", {"of": "model"})}
    assert offered == set(MODELS.values())
    await editor.run(
        "keel.choose", {"agent": "plan", "model": MODELS["responses"], "effort": "low"}
    )
    for wrong in ({"agent": "explore"}, {"model": "nowhere/x"}, {"effort": "hard"}):
        with pytest.raises(JsonRpcException):
            await editor.run("keel.choose", wrong)
    model.script("One.", "Two.")
    await editor.prompt()
    await editor.prompt(effort="high")
    assert [each.body["reasoning"]["effort"] for each in model.requests] == ["low", "high"]
    assert [await current(of) for of in ("agent", "effort")] == [["plan"], ["high"]]
    await editor.run("keel.newSession")
    assert [await current(of) for of in ("agent", "model")] == [["build"], [MODELS["responses"]]]

    monkeypatch.delenv("KEEL_MODEL")
    later = await start(announces=capabilities(chat=True))
    assert await until(lambda: later.chat.status.get("model")) == MODELS["responses"]


async def test_a_pick_does_not_move_another_windows_session(model, start, monkeypatch):
    monkeypatch.delenv("KEEL_MODEL")
    one, other = await start(), await start()
    model.script("One.", "Two.")
    await one.prompt()
    await other.run("keel.choose", {"model": MODELS["responses"]})
    await one.prompt()
    assert model.requests[0].body["model"] == model.requests[1].body["model"]


async def test_follows_what_another_window_does_to_the_session(editor, model, start, project):
    model.script("One.", "Two.", "Explained.", "Three.")
    session, other = (await editor.prompt())["session"], await start()
    await other.prompt(session=session)
    assert (await settled(editor))[-1]["text"] == "Two."
    await other.run("keel.deleteSession", {"session": session})
    await editor.run("keel.choices", {"of": "agent"})
    await until(lambda: not editor.chat.items and "session" not in editor.chat.status)
    await other.run("keel.action", {"action": "explain", "uri": (project / "a.py").as_uri()})
    await until(lambda: len(model.requests) == 3)
    assert (await editor.prompt("Again."))["session"] != session
    assert await editor.run("keel.history") == ["Again."]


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


async def test_completes_files_skills_and_commands(editor, model, project):
    skill = "---\nname: release\ndescription: Ship it.\n---\nSteps."
    files = {"src/cart.py": "cart text", "src/my notes.md": "notes text", "tests/test_cart.py": ""}
    write_files(project, files | {".keel/skills/release/SKILL.md": skill})

    async def offered(text, replaces):
        found = await editor.run("keel.complete", {"text": text})
        assert found["replaces"] == replaces
        return [each["insert"] for each in found["items"]]

    assert await offered("See @cart", "@cart") == ["@src/cart.py ", "@tests/test_cart.py "]
    assert await offered("@src/", "@src/") == ["@src/cart.py ", '@"src/my notes.md" ']
    assert await offered('(@"src/my n', '@"src/my n') == ['@"src/my notes.md" ']
    assert await offered("@TTC", "@TTC") == ["@tests/test_cart.py "]
    assert (await offered("@rel", "@rel"))[0] == "@release "
    assert await offered(" /re", "/re") == ["/release ", "/review ", "/configure-keel "]
    assert await offered("@[(\\", "@[(\\") == []
    assert await offered("me@src", "") == await offered("and /re", "") == []


async def test_attaches_images_and_the_git_diff_but_no_secret(editor, model, project):
    def git(*arguments):
        identity = ["-c", "user.name=T", "-c", "user.email=t@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=project, check=True, capture_output=True)

    with pytest.raises(JsonRpcException, match="no git diff to attach"):
        await editor.prompt(gitDiff=True)
    write_files(project, {"a.py": "one\n", ".env": "KEY=old\n", "conf/.env": "KEY=hunter2\n"})
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(*command)
    shutil.rmtree(project / "conf")
    write_files(project, {"conf": "", ".git/info/attributes": "* filter=own"})
    git("add", "conf")
    git("config", "filter.own.clean", "touch ran; cat")
    git("config", "filter.own.required", "true")
    write_files(project, {"a.py": "two\n", ".env": "KEY=hunter2\n", "new.py": ""})
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "png")

    def image(data):
        return [{"name": "shot.png", "data": base64.b64encode(data).decode()}]

    for broken in (b"text", png.getvalue()[:20]):
        with pytest.raises(JsonRpcException, match=r"shot\.png"):
            await editor.prompt(images=image(broken))
    model.script("I see.")
    await editor.prompt(gitDiff=True, images=image(png.getvalue()))
    sent = str(model.requests[0].body["messages"])
    assert "-one\\n+two" in sent and "Untracked: new.py" in sent and "image/png" in sent
    assert "hunter2" not in sent and not (project / "ran").exists()
    assert (await settled(editor))[0]["labels"] == ["git diff", "shot.png"]
