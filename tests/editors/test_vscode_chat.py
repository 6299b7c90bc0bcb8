"""The chat view in a real VS Code."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.async_api import expect

from keel.app.chat import PAGE_SIZE
from keel.locations import config_folder
from tests.support.harness import write_files
from tests.support.lsp import until
from tests.support.model import Call, Hang, Reply, Think
from tests.support.vscode import SHARED_EDITOR

pytestmark = SHARED_EDITOR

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


@pytest.fixture
def site():
    """A web server that records the paths that are requested."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


async def test_a_turn_streams_and_its_items_expand(vscode):
    write_files(vscode.project, FILES)
    chat = vscode.chat
    todos = [
        {"content": "Count the quantity", "status": "completed"},
        {"content": "Add a test for an empty cart", "status": "in_progress"},
    ]
    fix = {"oldString": "item.price for item", "newString": "i.price * i.count for i"}
    vscode.model.script(
        [Think("The sum *may* skip the quantity."), Call("read", filePath="shop/cart.py")],
        [Call("edit", filePath="shop/cart.py", **fix), Call("todowrite", todos=todos)],
        hang := Hang(ANSWER),
    )
    await vscode.prompt("Why is the cart's total too low?")
    await expect(chat.get_by_role("cell", name="450")).to_be_visible()  # The reply is still open.
    hang.release()
    await vscode.wait_for_reply("ignored the quantity")
    await expect(vscode.button("Context used")).to_contain_text("cached")
    await expect(chat.get_by_label("Todo list")).to_contain_text("1/2Add a test")

    await expect(chat.get_by_text("skip the quantity")).to_have_count(0)
    await chat.locator(".reasoning .toggle").press("Enter")
    await expect(chat.locator(".reasoning em")).to_have_text("may")
    await vscode.button("Rules injected").click()
    await expect(chat.get_by_text("Money is counted in cents.")).to_be_visible()
    await vscode.screenshot("chat-marks")
    await vscode.button("Rules injected").click()
    await vscode.button("done edit shop/cart.py +1").click()
    await expect(chat.locator(".call .added")).to_contain_text("i.price * i.count")

    await expect(chat.locator(".code .hljs-keyword").first).to_have_text("def")
    await vscode.button("Copy code").click()
    await expect(vscode.button("Copy code").locator(".icon-check")).to_be_visible()
    copied = await vscode.page.evaluate("navigator.clipboard.readText()")
    assert copied == ANSWER.split("```")[1].removeprefix("python").strip()
    await chat.get_by_role("link", name="shop/cart.py:2").click()
    await expect(vscode.active_tab).to_contain_text("cart.py")
    await expect(vscode.status_bar).to_contain_text("Ln 2,")
    await vscode.screenshot("chat-turn")

    await vscode.button("1 file +1").click()
    await chat.get_by_label("Changed files").get_by_text("shop/cart.py").click()
    await expect(vscode.page.locator(".monaco-diff-editor")).to_be_visible()
    await vscode.button("Keep all").click()
    await expect(chat.get_by_label("Changed files")).to_be_hidden()


async def test_the_input_completes_and_recalls_prompts(vscode):
    write_files(vscode.project, FILES)
    vscode.model.script("It is not.")
    await vscode.prompt("Why is the cart's total too low?")
    await vscode.wait_for_reply("It is not.")
    box, completions = vscode.input, vscode.chat.get_by_role("option")
    await box.press_sequentially("/revi")
    await expect(completions.first).to_contain_text("/review")
    await box.press("Escape")
    await expect(completions).to_have_count(0)
    await box.fill("See @")
    await expect(completions.filter(has_text="broken.json")).to_be_visible()
    await vscode.screenshot("chat-completion")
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


async def test_attachments_are_sent_and_survive_a_failed_prompt(vscode):
    write_files(vscode.project, FILES)
    chips, keys = vscode.chat.locator(".composer .chip"), vscode.page.keyboard
    await vscode.open("shop/cart.py")
    await vscode.command("Keel: Add Selection to Chat")
    await expect(vscode.input).to_be_focused()
    await vscode.open("broken.json")
    await vscode.page.wait_for_selector(".squiggly-error")
    await keys.press("Control+A")
    await vscode.command("Keel: Add Selection to Chat")
    await expect(vscode.notifications.filter(has_text="replaced an earlier one")).to_be_visible()
    await expect(vscode.input).to_be_focused()
    await vscode.editor.click()
    await keys.press("Control+Home")
    await keys.press("Enter")
    await expect(chips).to_have_text(["broken.json:2"])  # It has moved with its text.
    for label, count in (("Problems", 2), ("Uncommitted", 3)):
        await vscode.button("Attach").click()
        await vscode.pick(label)
        await expect(chips).to_have_count(count)
    for event in ("paste", "drop"):
        await vscode.attach_image(f"{event}.png", event)
    await expect(chips).to_have_count(5)
    await vscode.button("Remove drop.png").click()

    await vscode.prompt("What is wrong here?")
    await expect(vscode.chat.get_by_role("alert")).to_contain_text("no git diff")
    await expect(vscode.input).to_have_value("What is wrong here?")
    await expect(chips).to_have_count(4)
    await vscode.screenshot("chat-attachments")

    git = ["git", "-c", "user.name=T", "-c", "user.email=t@example.invalid"]
    for command in (["init"], ["add", "broken.json", "keel", ".vscode"], ["commit", "-m", "First"]):
        subprocess.run([*git, *command], cwd=vscode.project, check=True, capture_output=True)
    vscode.model.script("A value is missing.")
    await vscode.input.press("Enter")
    await vscode.wait_for_reply("A value is missing.")
    await expect(chips).to_have_count(0)
    sent = vscode.model.requests[-1]
    for words in ("lines 2-2 of broken.json", "Value expected", "Untracked: shop/"):
        assert words in sent.latest
    assert sum(len(message.of("media")) for message in sent.messages) == 1
    await vscode.command("Notifications: Clear All Notifications")


async def test_a_turn_is_steered_queued_behind_and_stopped(vscode):
    write_files(vscode.project, {"plan.txt": "Count in cents.\n"})
    await vscode.open("plan.txt")
    vscode.model.script(hang := Hang("Starting."), "Steered.", Hang("On and on"))
    await vscode.prompt("Begin.")
    await expect(vscode.chat.get_by_text("Starting.")).to_be_visible()
    assert "The user is in plan.txt" in vscode.model.requests[-1].latest
    await vscode.prompt("Use cents.")
    await vscode.input.fill("Then the docs.")
    await vscode.button("Queue").click()
    await expect(vscode.chat.locator(".queued .muted")).to_have_text(
        ["Steers the next step", "Queued"]
    )
    await vscode.screenshot("chat-queued")
    hang.release()
    await expect(vscode.chat.get_by_text("On and on")).to_be_visible()
    steered, queued = (request.latest for request in vscode.model.requests[-2:])
    assert "Use cents." in steered and "the docs" not in steered and "the docs" in queued
    await vscode.input.press("Escape")
    await expect(vscode.chat.get_by_text("Cancelled.")).to_be_visible()
    await expect(vscode.button("Stop (Escape)")).to_be_hidden()


async def test_questions_are_answered_in_the_chat_and_never_by_typing(vscode):
    card = vscode.chat.get_by_role("group", name="Question from Keel")
    allow = card.get_by_role("button", name="Allow", exact=True)
    command = "touch '<b>made'\nseq 5000"
    options = [{"label": "Round down", "description": "Favours the buyer"}, {"label": "Round up"}]
    vscode.model.script(
        Call("bash", command=command),
        Call("bash", command="touch refused"),
        Call(
            "question", questions=[{"question": "How are half cents rounded?", "options": options}]
        ),
        hang := Hang("Rounded."),
        Call("bash", command="touch withdrawn"),
    )
    await vscode.prompt("Make it.")
    await expect(allow).to_be_enabled()
    await expect(vscode.input).to_be_focused()
    await vscode.page.keyboard.press("Enter")
    await vscode.page.keyboard.type("y 1 draft")
    await vscode.screenshot("chat-approval")

    await vscode.input.evaluate("() => { document.body.id = 'before' }")
    await vscode.command("Developer: Reload Webviews")
    await expect(vscode.chat.locator("body:not(#before) .item.prompt").last).to_be_attached()
    await expect(vscode.input).to_have_value("y 1 draft")
    assert await card.locator("pre").text_content() == command
    assert not (vscode.project / "<b>made").exists()
    await allow.click()

    await expect(card).to_contain_text("touch refused")
    await expect(allow).to_be_enabled()
    await expect(card.locator("button code").first).to_have_text("touch *")
    await expect(vscode.chat.locator(".call").last).to_have_attribute("data-status", "waiting")
    await card.get_by_label("Note").fill("Not that one.")
    await card.get_by_label("Note").press("Enter")
    await expect(card).to_contain_text("half cents")
    assert "Not that one." in vscode.model.requests[-1].results[0]
    assert (vscode.project / "<b>made").exists() and not (vscode.project / "refused").exists()
    await vscode.screenshot("chat-question")
    await card.get_by_role("button", name="Round up").click()
    await expect(vscode.chat.get_by_text("Rounded.")).to_be_visible()
    assert vscode.model.requests[-1].results == ["1. Round up"]
    await vscode.button("Open the whole output").click()
    await expect(vscode.editor).to_contain_text("12345")

    await vscode.input.fill("Once more.")
    await vscode.input.press("Alt+Enter")
    await vscode.command("View: Show Explorer")
    hang.release()
    waiting = vscode.notifications.filter(has_text="Keel is waiting")
    await waiting.get_by_role("button", name="Open Chat").click()
    await expect(card).to_contain_text("touch withdrawn")
    await vscode.button("Stop (Escape)").click()
    await expect(card).to_be_hidden()
    await expect(vscode.button("Stop (Escape)")).to_be_hidden()


async def test_hostile_markdown_loads_and_runs_nothing(vscode, site):
    run = "command:workbench.action.files.newUntitledFile"
    lines = [
        f"![inline]({site.url}/inline.png) ![referenced][image]",
        f"[image]: {site.url}/referenced.png",
        f'<img src="{site.url}/raw.png" onerror="fetch(\'{site.url}/script\')">',
        f'<a href="{run}">raw</a> <style>@import "{site.url}/sheet.css";</style>',
        f"[first]({run}) [second]({run.upper()}) ![third]({run}) [fourth](vscode://keel.keel/x)",
        f"[manual]({site.url}/) The end.",
    ]
    vscode.model.script(hang := Hang("\n\n".join(lines)))
    await vscode.prompt("Read that page.")
    reply = vscode.chat.locator(".item.text", has_text="The end.")
    await expect(reply).to_contain_text("<img src=")
    await expect(reply.locator("img, style, [href], [src]")).to_have_count(0)
    targets = await reply.get_by_role("link").evaluate_all("all => all.map((a) => a.title)")
    assert all(target.startswith(site.url) for target in targets)
    await reply.get_by_text("first second").click(position={"x": 8, "y": 8})

    async with vscode.page.context.expect_page() as opening:
        await reply.get_by_role("link", name="manual").click()
    tab = await opening.value
    await until(lambda: site.paths)
    await tab.close()
    assert set(site.paths) - {"/favicon.ico"} == {"/"}
    await expect(vscode.page.get_by_role("tab", name="Untitled")).to_have_count(0)

    await vscode.command("View: Show Explorer")
    hang.release()
    done = vscode.notifications.filter(has_text="Keel is done")
    await done.get_by_role("button", name="Open Chat").click()
    await expect(vscode.input).to_be_focused()


async def test_a_prompt_is_pinned_and_rewound_to(vscode):
    vscode.model.script("It is blank.")
    await vscode.prompt("Read that page.")
    await vscode.wait_for_reply("It is blank.")
    prompt = vscode.chat.locator(".prompt", has_text="Read that page.")
    await prompt.get_by_role("button", name="Pin").press("Enter")
    await expect(vscode.chat.locator(".mark").last).to_contain_text("Pinned your prompt")
    await prompt.get_by_role("button", name="Unpin").press("Enter")
    await expect(vscode.chat.locator(".mark").last).to_contain_text("Unpinned your prompt")
    await prompt.get_by_role("button", name="Rewind").press("Enter")
    await vscode.pick("Conversation only")
    await expect(vscode.input).to_have_value("Read that page.")
    await expect(prompt).to_have_count(0)


async def test_a_long_session_follows_its_end_and_loads_earlier_items(vscode):
    chat, items = vscode.chat, vscode.chat.locator(".item")
    await expect(chat.get_by_role("heading", name="What shall we work on?")).to_be_visible()
    steps = [block for n in range(PAGE_SIZE) for block in (Think(f"{n}?"), f"Step {n}.")]
    vscode.model.script(hang := Hang([*steps, Call("glob", pattern="*.md")]), Reply("Counted."))
    await vscode.prompt("Count.")
    await expect(chat.get_by_text(f"Step {PAGE_SIZE - 1}.")).to_be_in_viewport()
    await chat.get_by_text("Step 50.").scroll_into_view_if_needed()
    await expect(vscode.button("Go to the end")).to_be_visible()
    hang.release()
    await vscode.wait_for_reply("Counted.")
    await expect(chat.get_by_text("Step 50.")).to_be_in_viewport()
    await vscode.button("Go to the end").click()
    await expect(chat.get_by_text("Counted.")).to_be_in_viewport()

    await vscode.input.fill("Half a thought")
    await vscode.reload()
    await expect(items).to_have_count(PAGE_SIZE)
    await expect(vscode.input).to_have_value("Half a thought")
    await expect(chat.get_by_text("Counted.")).to_be_in_viewport()
    top = await chat.locator(".item.text").first.text_content()
    await vscode.button("Show earlier").click()
    await expect(items).to_have_count(2 * PAGE_SIZE)
    await expect(chat.get_by_text(top.strip())).to_be_in_viewport()


async def test_a_broken_settings_file_opens_at_the_error(vscode):
    (config_folder() / "keel.json").write_text("{\nmodel }")
    await vscode.prompt("Hello")
    await vscode.button("Open the file").click()
    await expect(vscode.active_tab).to_contain_text("keel.json")
    await expect(vscode.status_bar).to_contain_text("Ln 2,")
