"""The chat view in a real VS Code. Starting one is slow, so one test plays every scene."""

import base64
import io
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image
from playwright.async_api import expect

from keel.locations import config_folder
from keel.lsp.chat.items import PAGE
from tests.support.lsp import until
from tests.support.model import Call, Hang, Reply, Think
from tests.support.vscode import KEEL, vscode  # noqa: F401
from tests.support.window import write

FILES = {
    "shop/AGENTS.md": "Money is counted in cents.",
    "shop/cart.py": "def total(items):\n    return sum(item.price for item in items)\n",
    "broken.json": '{"a": }\n',
}
ANSWER = """`total` ignored the **quantity**. It is fixed in `shop/cart.py:2`:

```python
def total(items):
    # In cents.
    return sum(i.price * i.count for i in items)
```

| Cart | Before | After |
| --- | --- | --- |
| 3 pens | 150 | 450 |
"""
_GIVE_FILE = """(input, [event, name, type, data]) => {
  const transfer = new DataTransfer();
  const bytes = Uint8Array.from(atob(data), (each) => each.charCodeAt(0));
  transfer.items.add(new File([bytes], name, { type }));
  const options = { bubbles: true, cancelable: true };
  input.dispatchEvent(event === 'paste'
    ? new ClipboardEvent(event, { ...options, clipboardData: transfer })
    : new DragEvent(event, { ...options, dataTransfer: transfer }));
}"""


@pytest.fixture
def site():
    """A web server that notes the paths that it is asked for."""

    class Noting(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Noting) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.timeout(300)
async def test_the_chat(vscode, model, project, site, monkeypatch):  # noqa: F811
    write(project, FILES)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    await vscode.start({"keel.path": str(vscode.state / "keel")})
    await vscode.command("Keel: Open Chat")
    await leads_a_first_run_to_a_working_state(vscode)
    await shows_a_turn_whose_lines_open(vscode, model)
    await completes_and_recalls(vscode)
    await attaches_and_loses_no_prompt(vscode, model, project)
    await steers_queues_and_stops(vscode, model)
    await asks_in_place(vscode, model, project)
    await keeps_hostile_markdown_inert(vscode, model, site)
    await rewinds_and_pins(vscode)
    await follows_the_end_of_a_long_session(vscode, model)
    await leads_to_a_broken_settings_file(vscode)


def button(editor, name):
    return editor.chat.get_by_role("button", name=name).last


async def says(editor, words):
    await expect(editor.chat.locator(".item.text").last).to_contain_text(words)
    await expect(button(editor, "Stop (Escape)")).to_be_hidden()


async def clear_notices(editor):
    await editor.command("Notifications: Clear All Notifications")


async def leads_a_first_run_to_a_working_state(editor):
    await expect(button(editor, "Open Settings")).to_be_visible()
    await editor.shoot("chat-no-server")
    await button(editor, "Open Settings").click()
    await expect(editor.page.locator(".settings-editor")).to_be_visible()
    await editor.command("View: Close All Editors")
    (editor.state / "keel").symlink_to(KEEL)
    await button(editor, "Try again").click()
    await expect(button(editor, "Connect a model")).to_be_visible()
    await clear_notices(editor)
    await editor.prompt("Too soon")
    await expect(editor.notices).to_contain_text("Run `Keel: Connect a Model`")
    await expect(editor.input).to_have_value("Too soon")
    await expect(editor.chat.get_by_role("alert")).to_have_count(1)
    await editor.input.clear()
    await editor.shoot("chat-no-key")
    await button(editor, "Connect a model").click()
    await editor.pick("anthropic")
    await editor.page.wait_for_selector(".quick-input-widget input[type=password]")
    await editor.answer("typed-in-key")
    await expect(button(editor, "Connect a model")).to_be_hidden()
    await expect(button(editor, "Model: anthropic/")).to_be_visible()
    await clear_notices(editor)
    await editor.shoot("chat-empty")


async def shows_a_turn_whose_lines_open(editor, model):
    chat = editor.chat
    todos = [
        {"content": "Count the quantity", "status": "completed"},
        {"content": "Add a test for an empty cart", "status": "in_progress"},
    ]
    fix = {"oldString": "item.price for item", "newString": "i.price * i.count for i"}
    model.script(
        [Think("The sum *may* skip the quantity."), Call("read", filePath="shop/cart.py")],
        [Call("edit", filePath="shop/cart.py", **fix), Call("todowrite", todos=todos)],
        hang := Hang(ANSWER),
    )
    await editor.prompt("Why is the cart's total too low?")
    await expect(chat.get_by_role("cell", name="450")).to_be_visible()  # The reply is still open.
    hang.release()
    await says(editor, "ignored the quantity")
    await expect(button(editor, "Context used")).to_contain_text("cached")
    await expect(chat.get_by_label("Todo list")).to_contain_text("1/2Add a test")

    await expect(chat.get_by_text("skip the quantity")).to_have_count(0)
    await chat.locator(".reasoning .toggle").press("Enter")
    await expect(chat.locator(".reasoning em")).to_have_text("may")
    await button(editor, "Rules injected").click()
    await expect(chat.get_by_text("Money is counted in cents.")).to_be_visible()
    await editor.shoot("chat-marks")
    await button(editor, "Rules injected").click()
    await button(editor, "done edit shop/cart.py +1").click()
    await expect(chat.locator(".call .added")).to_contain_text("i.price * i.count")

    await expect(chat.locator(".code .hljs-keyword").first).to_have_text("def")
    await button(editor, "Copy code").click()
    await expect(button(editor, "Copy code").locator(".icon-check")).to_be_visible()
    copied = await editor.page.evaluate("navigator.clipboard.readText()")
    assert copied == ANSWER.split("```")[1].removeprefix("python").strip()
    await chat.get_by_role("link", name="shop/cart.py:2").click()
    await expect(editor.active_tab).to_contain_text("cart.py")
    await expect(editor.page.locator(".statusbar")).to_contain_text("Ln 2,")
    await editor.shoot("chat-turn")

    await button(editor, "1 file +1").click()
    await chat.get_by_label("Changed files").get_by_text("shop/cart.py").click()
    await expect(editor.page.locator(".monaco-diff-editor")).to_be_visible()
    await button(editor, "Keep all").click()
    await expect(chat.get_by_label("Changed files")).to_be_hidden()


async def completes_and_recalls(editor):
    box, offers = editor.input, editor.chat.get_by_role("option")
    await box.press_sequentially("/revi")
    await expect(offers.first).to_contain_text("/review")
    await box.press("Escape")
    await expect(offers).to_have_count(0)
    await box.fill("See @")
    await expect(offers.filter(has_text="broken.json")).to_be_visible()
    await editor.shoot("chat-completion")
    await box.press_sequentially("cart")
    await box.press("Enter")
    await expect(box).to_have_value("See @shop/cart.py ")
    await box.press("Shift+Enter")
    await box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    await box.press("ArrowUp")
    await expect(box).to_have_value("See @shop/cart.py \n")

    await box.clear()
    await box.press("ArrowUp")
    await expect(box).to_have_value("Why is the cart's total too low?")
    await box.press("ArrowDown")
    await expect(box).to_have_value("")


async def attaches_and_loses_no_prompt(editor, model, project):
    chips, keys = editor.chat.locator(".composer .chip"), editor.page.keyboard
    await editor.open("shop/cart.py")
    await editor.command("Keel: Add Selection to Chat")
    await expect(editor.input).to_be_focused()
    await editor.open("broken.json")
    await editor.page.wait_for_selector(".squiggly-error")
    await keys.press("Control+A")
    await editor.command("Keel: Add Selection to Chat")
    await expect(editor.notices.filter(has_text="replaced an attachment")).to_be_visible()
    await expect(editor.input).to_be_focused()
    await editor.editor.click()
    await keys.press("Control+Home")
    await keys.press("Enter")
    await expect(chips).to_have_text(["broken.json:2"])  # It has moved with its text.
    for label, count in (("Problems", 2), ("Uncommitted", 3)):
        await button(editor, "Attach").click()
        await editor.pick(label)
        await expect(chips).to_have_count(count)
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "png")
    data = base64.b64encode(png.getvalue()).decode()
    for event in ("paste", "drop"):
        await editor.input.evaluate(_GIVE_FILE, [event, f"{event}.png", "image/png", data])
    await expect(chips).to_have_count(5)
    await button(editor, "Remove drop.png").click()

    await editor.prompt("What is wrong here?")
    await expect(editor.chat.get_by_role("alert")).to_contain_text("no git diff")
    await expect(editor.input).to_have_value("What is wrong here?")
    await expect(chips).to_have_count(4)
    await editor.shoot("chat-attachments")

    git = ["git", "-c", "user.name=T", "-c", "user.email=t@example.invalid"]
    for command in (["init"], ["add", "broken.json"], ["commit", "-m", "First"]):
        subprocess.run([*git, *command], cwd=project, check=True, capture_output=True)
    model.script("A value is missing.")
    await editor.input.press("Enter")
    await says(editor, "A value is missing.")
    await expect(chips).to_have_count(0)
    sent = model.requests[-1]
    for words in ("lines 2-2 of broken.json", "Value expected", "Untracked: shop/"):
        assert words in sent.latest
    assert sum(len(each.of("media")) for each in sent.messages) == 1
    await clear_notices(editor)


async def steers_queues_and_stops(editor, model):
    model.script(hang := Hang("Starting."), "Steered.", Hang("On and on"))
    await editor.prompt("Begin.")
    await expect(editor.chat.get_by_text("Starting.")).to_be_visible()
    assert "The user is in broken.json" in model.requests[-1].latest
    await editor.prompt("Use cents.")
    await editor.input.fill("Then the docs.")
    await button(editor, "Queue").click()
    await expect(editor.chat.locator(".queued .faint")).to_have_text(
        ["Steers the next step", "Queued"]
    )
    await editor.shoot("chat-queued")
    hang.release()
    await expect(editor.chat.get_by_text("On and on")).to_be_visible()
    steered, queued = (each.latest for each in model.requests[-2:])
    assert "Use cents." in steered and "the docs" not in steered and "the docs" in queued
    await editor.input.press("Escape")
    await expect(editor.chat.get_by_text("Cancelled.")).to_be_visible()
    await expect(button(editor, "Stop (Escape)")).to_be_hidden()


async def asks_in_place(editor, model, project):
    card = editor.chat.get_by_role("group", name="Question from Keel")
    allow = card.get_by_role("button", name="Allow", exact=True)
    command = "touch '<b>made'\nseq 5000"
    options = [{"label": "Round down", "description": "Favours the buyer"}, {"label": "Round up"}]
    model.script(
        Call("bash", command=command),
        Call("bash", command="touch refused"),
        Call(
            "question", questions=[{"question": "How are half cents rounded?", "options": options}]
        ),
        hang := Hang("Rounded."),
        Call("bash", command="touch withdrawn"),
    )
    await editor.prompt("Make it.")
    await expect(allow).to_be_enabled()
    await expect(editor.input).to_be_focused()
    await editor.page.keyboard.press("Enter")
    await editor.page.keyboard.type("y 1 draft")
    await editor.shoot("chat-approval")

    await editor.input.evaluate("() => { document.body.id = 'before' }")
    await editor.command("Developer: Reload Webviews")
    await expect(editor.chat.locator("body:not(#before) .item.text").last).to_be_attached()
    await expect(editor.input).to_have_value("y 1 draft")
    assert await card.locator("pre").text_content() == command
    assert not (project / "<b>made").exists()
    await allow.click()

    await expect(card).to_contain_text("touch refused")
    await expect(allow).to_be_enabled()
    await expect(card.locator("button code").first).to_have_text("touch *")
    await expect(editor.chat.locator(".call").last).to_have_attribute("data-status", "waiting")
    await card.get_by_label("Note").fill("Not that one.")
    await card.get_by_label("Note").press("Enter")
    await expect(card).to_contain_text("half cents")
    assert "Not that one." in model.requests[-1].results[0]
    assert (project / "<b>made").exists() and not (project / "refused").exists()
    await editor.shoot("chat-question")
    await card.get_by_role("button", name="Round up").click()
    await expect(editor.chat.get_by_text("Rounded.")).to_be_visible()
    assert model.requests[-1].results == ["1. Round up"]
    await button(editor, "Open the whole output").click()
    await expect(editor.editor).to_contain_text("12345")

    await editor.input.fill("Once more.")
    await editor.input.press("Alt+Enter")
    await editor.command("View: Show Explorer")
    hang.release()
    waiting = editor.notices.filter(has_text="Keel is waiting")
    await waiting.get_by_role("button", name="Open Chat").click()
    await expect(card).to_contain_text("touch withdrawn")
    await button(editor, "Stop (Escape)").click()
    await expect(card).to_be_hidden()
    await expect(button(editor, "Stop (Escape)")).to_be_hidden()


async def keeps_hostile_markdown_inert(editor, model, site):
    run = "command:workbench.action.files.newUntitledFile"
    lines = [
        f"![inline]({site.url}/inline.png) ![referenced][image]",
        f"[image]: {site.url}/referenced.png",
        f'<img src="{site.url}/raw.png" onerror="fetch(\'{site.url}/script\')">',
        f'<a href="{run}">raw</a> <style>@import "{site.url}/sheet.css";</style>',
        f"[first]({run}) [second]({run.upper()}) ![third]({run}) [fourth](vscode://keel.keel/x)",
        f"[manual]({site.url}/) The end.",
    ]
    model.script(hang := Hang("\n\n".join(lines)))
    await editor.prompt("Read that page.")
    reply = editor.chat.locator(".item.text", has_text="The end.")
    await expect(reply).to_contain_text("<img src=")
    await expect(reply.locator("img, style, [href], [src]")).to_have_count(0)
    targets = await reply.get_by_role("link").evaluate_all("all => all.map((a) => a.title)")
    assert all(each.startswith(site.url) for each in targets)
    await reply.get_by_text("first second").click(position={"x": 8, "y": 8})

    async with editor.page.context.expect_page() as opening:
        await reply.get_by_role("link", name="manual").click()
    tab = await opening.value
    await until(lambda: site.paths)
    await tab.close()
    assert set(site.paths) - {"/favicon.ico"} == {"/"}
    await expect(editor.page.get_by_role("tab", name="Untitled")).to_have_count(0)

    await editor.command("View: Show Explorer")
    hang.release()
    done = editor.notices.filter(has_text="Keel is done")
    await done.get_by_role("button", name="Open Chat").click()
    await expect(editor.input).to_be_focused()


async def rewinds_and_pins(editor):
    prompt = editor.chat.locator(".prompt", has_text="Read that page.")
    await prompt.get_by_role("button", name="Pin").press("Enter")
    await expect(editor.chat.locator(".mark").last).to_contain_text("Pinned your prompt")
    await prompt.get_by_role("button", name="Unpin").press("Enter")
    await expect(editor.chat.locator(".mark").last).to_contain_text("Unpinned your prompt")
    await prompt.get_by_role("button", name="Rewind").press("Enter")
    await editor.pick("Conversation only")
    await expect(editor.input).to_have_value("Read that page.")
    await expect(prompt).to_have_count(0)


async def follows_the_end_of_a_long_session(editor, model):
    chat, items = editor.chat, editor.chat.locator(".item")
    await editor.command("Keel: New Session")
    await expect(chat.get_by_role("heading", name="What shall we work on?")).to_be_visible()
    steps = [each for n in range(PAGE) for each in (Think(f"{n}?"), f"Step {n}.")]
    model.script(hang := Hang([*steps, Call("glob", pattern="*.md")]), Reply("Counted."))
    await editor.prompt("Count.")
    await expect(chat.get_by_text(f"Step {PAGE - 1}.")).to_be_in_viewport()
    await chat.get_by_text("Step 50.").scroll_into_view_if_needed()
    await expect(button(editor, "Go to the end")).to_be_visible()
    hang.release()
    await says(editor, "Counted.")
    await expect(chat.get_by_text("Step 50.")).to_be_in_viewport()
    await button(editor, "Go to the end").click()
    await expect(chat.get_by_text("Counted.")).to_be_in_viewport()

    await editor.input.fill("Half a thought")
    await editor.command("Developer: Reload Window")
    await expect(items).to_have_count(PAGE)
    await expect(editor.input).to_have_value("Half a thought")
    await expect(chat.get_by_text("Counted.")).to_be_in_viewport()
    top = await chat.locator(".item.text").first.text_content()
    await button(editor, "Show earlier").click()
    await expect(items).to_have_count(2 * PAGE)
    await expect(chat.get_by_text(top.strip())).to_be_in_viewport()


async def leads_to_a_broken_settings_file(editor):
    (config_folder() / "keel.json").write_text("{\nmodel }")
    await editor.input.press("Enter")
    await button(editor, "Open the file").click()
    await expect(editor.active_tab).to_contain_text("keel.json")
    await expect(editor.page.locator(".statusbar")).to_contain_text("Ln 2,")
