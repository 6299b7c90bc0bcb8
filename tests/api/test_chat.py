"""What a chat panel is built on: its items, its pickers, completion and attachments."""

import io
import shutil
import subprocess

import pytest
from PIL import Image

from keel.api import KeelError, PastedImage
from keel.app.chat import PAGE_SIZE
from tests.support.harness import write_files
from tests.support.model import MODELS, Reply, Think


async def test_a_long_session_comes_by_the_page(harness, model):
    model.script(Reply([block for n in range(PAGE_SIZE) for block in (Think(f"{n}?"), f"{n}!")]))
    await harness.run_turn()
    await harness.restart()
    keel = harness.keel
    await keel.sessions.open(harness.session_id)
    changes = (await keel.chat.next_update()).changes
    assert len(changes) == PAGE_SIZE and changes[-1].item.text == f"{PAGE_SIZE - 1}!"
    await keel.chat.resend(earlier=True)
    assert len((await keel.chat.next_update()).changes) == 2 * PAGE_SIZE

    new_id = await harness.new_session()
    update = await keel.chat.next_update()
    assert (update.reset, update.length, (await keel.status()).session) == (True, 0, new_id)
    assert await keel.project().prompt_history() == ["Go on."]


async def test_choices_hold_from_the_next_prompt_on(harness, open_harness, model, monkeypatch):
    keel = harness.keel
    await harness.new_session()
    await keel.turns.choose("plan", MODELS["responses"], "low")
    for wrong in ({"agent": "explore"}, {"model": "nowhere/x"}):
        with pytest.raises(KeelError):
            await keel.turns.choose(**wrong)
    model.script("One.", "Two.")
    await harness.run_turn()
    await harness.run_turn(effort="high")
    assert [request.body["reasoning"]["effort"] for request in model.requests] == ["low", "high"]
    status = await keel.status()
    assert (status.agent, status.effort) == ("plan", "high")
    await harness.new_session()
    status = await keel.status()
    assert (status.agent, status.model) == ("build", MODELS["responses"])

    monkeypatch.delenv("KEEL_MODEL")
    assert (await open_harness().keel.status()).model == MODELS["responses"]


async def test_completes_files_skills_and_commands(harness, project):
    skill = "---\nname: release\ndescription: Ship it.\n---\nSteps."
    files = {"src/cart.py": "cart text", "src/my notes.md": "notes text", "tests/test_cart.py": ""}
    write_files(project, files | {".keel/skills/release/SKILL.md": skill})

    async def offered(text, replaces):
        completion = await harness.keel.chat.complete(text)
        assert completion.replaces == replaces
        return [item.insert for item in completion.items]

    assert await offered("See @cart", "@cart") == ["@src/cart.py ", "@tests/test_cart.py "]
    assert await offered("@src/", "@src/") == ["@src/cart.py ", '@"src/my notes.md" ']
    assert await offered('(@"src/my n', '@"src/my n') == ['@"src/my notes.md" ']
    assert await offered("@TTC", "@TTC") == ["@tests/test_cart.py "]
    assert (await offered("@rel", "@rel"))[0] == "@release "
    assert await offered(" /re", "/re") == ["/release ", "/review ", "/configure-keel "]
    assert await offered("@[(\\", "@[(\\") == []
    assert await offered("me@src", "") == await offered("and /re", "") == []


async def test_attaches_images_and_the_git_diff_but_no_secret(harness, model, project):
    def git(*arguments):
        identity = ["-c", "user.name=T", "-c", "user.email=t@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=project, check=True, capture_output=True)

    with pytest.raises(KeelError, match="no git diff to attach"):
        await harness.send("Look.", git_diff=True)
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

    for broken in (b"text", png.getvalue()[:20]):
        with pytest.raises(KeelError, match=r"shot\.png"):
            await harness.send("Look.", images=(PastedImage("shot.png", broken),))
    model.script("I see.")
    await harness.run_turn(git_diff=True, images=(PastedImage("shot.png", png.getvalue()),))
    sent = str(model.requests[0].body["messages"])
    assert "-one\\n+two" in sent and "Untracked: new.py" in sent and "image/png" in sent
    assert "hunter2" not in sent and not (project / "ran").exists()
    prompt, *_ = await harness.keel.chat.items(await harness.keel.sessions.current())
    assert prompt.labels == ("git diff", "shot.png")
