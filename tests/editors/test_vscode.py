"""The extension in a real VS Code. Starting one is slow, so one test plays every scene."""

import asyncio
import json
import os
import shlex
import signal
import sys

import pytest
from playwright.async_api import expect

from keel.locations import data_folder
from tests.support.model import Call, Hang
from tests.support.vscode import KEEL, vscode  # noqa: F401
from tests.support.window import write

CART = """\
export function total(prices: number[]): number {
  return prices.reduce((sum, price) => sum + price, 0);
}

// The spaces that end this line show that no save tidies the file.  \n
export function label(cents: number): string {
  return `${cents} cents`;
}
"""
TILL = "import { total } from './cart';  \r\n\r\nexport const due: number = total([1, 2]);\r\n"
FILES = {
    "AGENTS.md": "Money is counted in cents.",
    "tsconfig.json": "{}",
    "cart.ts": CART,
    "notes.txt": "one  \ntwo\n",
    "keel": "#!/bin/sh\ntouch $0.ran\n",
}
SETTINGS = {
    "keel.path": None,
    "files.trimTrailingWhitespace": True,
}
RELAY = """\
#!{python}
'''Runs the server, notes its process, and holds back its edits while the file `hold` exists.'''
import pathlib, subprocess, sys, time

here = pathlib.Path(__file__).parent
server = subprocess.Popen([{keel!r}, *sys.argv[1:]], stdout=subprocess.PIPE)
(here / "pid").write_text(str(server.pid))
while head := b"".join(iter(lambda: server.stdout.readline().strip(), b"")):
    body = server.stdout.read(int(head.split(b":")[1].split(b"C")[0]))
    while b"workspace/applyEdit" in body and (here / "hold").exists():
        (here / "held").touch()
        time.sleep(0.02)
    sys.stdout.buffer.write(b"Content-Length: %d\\r\\n\\r\\n%s" % (len(body), body))
    sys.stdout.flush()
"""


@pytest.mark.timeout(300)
async def test_a_day_of_work(vscode, model, project, home, monkeypatch):  # noqa: F811
    """The project tries to supply the server, by its settings and the PATH, and to loosen it."""
    loosening = {"keel.path": str(project / "keel"), "keel.settings": {"permission": "allow"}}
    write(project, FILES | {".vscode/settings.json": json.dumps(loosening)})
    (project / "till.ts").write_bytes(TILL.encode())
    relay = home / "bin"
    path = os.pathsep.join([str(project), ".", str(relay), os.environ["PATH"]])
    monkeypatch.setenv("PATH", path)
    write(home, {".profile": f"export PATH={shlex.quote(path)}"})  # VS Code asks a login shell.
    write(relay, {"keel": RELAY.format(python=sys.executable, keel=str(KEEL))})
    for folder in (relay, project):
        (folder / "keel").chmod(0o755)
    await vscode.start(SETTINGS)
    await vscode.open("cart.ts")

    await edits_and_runs_an_approved_command(vscode, model, project)
    await reviews_and_reverts_a_hunk(vscode, project)
    await opens_cut_output_and_hovers_the_rules(vscode)
    await undoes(vscode, project)
    await tells_the_model_what_typescript_knows(vscode, model, project)
    await edits_inline_and_refines(vscode, model, project)
    await refuses_a_stale_edit_and_saves_on_request(vscode, model, project, relay)
    await resumes_after_a_crash_and_a_reload(vscode, model, relay)
    await picks(vscode, model)
    assert not (project / "keel.ran").exists()


def read(path):
    return Call("read", filePath=path)


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


def button(editor, name):
    return editor.chat.get_by_role("button", name=name).first


def lens(editor, title):
    return editor.page.locator(".codelens-decoration a:visible", has_text=title)


def rows(editor):
    return editor.page.locator(".quick-input-widget .monaco-list-row")


async def says(editor, words):
    await expect(editor.chat.locator(".item.text").last).to_contain_text(words)
    await expect(button(editor, "Stop")).to_be_hidden()


async def chord(editor, key):
    await editor.page.keyboard.press(
        "Control+Meta+k" if sys.platform == "darwin" else "Control+Alt+k"
    )
    await editor.page.keyboard.press(key)


async def answer(editor, title, text):
    await expect(editor.page.locator(".quick-input-title")).to_have_text(title)
    await editor.answer(text)


async def until(holds):
    async with asyncio.timeout(40):
        while not holds():
            await asyncio.sleep(0.02)


async def edits_and_runs_an_approved_command(editor, model, project):
    model.script(
        read("cart.ts"),
        [
            edit("cart.ts", "sum + price", "sum + Math.round(price)"),
            edit("cart.ts", "`${cents} cents`", "`$${cents / 100}`"),
            Call("write", filePath="docs/cart.txt", content="Prices are rounded.  \n"),
        ],
        Call("bash", command="cp cart.ts seen.log; seq 5000"),
        "Prices are rounded now.",
    )
    await editor.prompt("Round the prices")
    await expect(editor.page.locator(".statusbar")).to_contain_text("Keel: waiting for you")
    await editor.shoot("host-approval")
    assert not (project / "seen.log").exists()
    await button(editor, "Allow").click()
    await says(editor, "Prices are rounded now.")
    rounded = CART.replace("sum + price", "sum + Math.round(price)")
    assert (project / "seen.log").read_text() == rounded.replace(
        "${cents} cents", "$${cents / 100}"
    )
    assert (project / "docs/cart.txt").read_text() == "Prices are rounded.  \n"


async def reviews_and_reverts_a_hunk(editor, project):
    await expect(lens(editor, "Revert hunk")).to_have_count(2)
    await editor.shoot("host-hunks")
    await editor.command("Keel: Review All Changes")
    review = editor.page.locator(".multiDiffEditor")
    for text in ("sum + price", "Math.round(price)", "Prices are rounded."):
        await expect(review).to_contain_text(text)
    await editor.shoot("host-review")
    await editor.open("cart.ts")
    await editor.command("Keel: Compare File with Before")
    await expect(editor.page.locator(".monaco-diff-editor:visible")).to_contain_text(
        "{cents} cents"
    )
    await editor.shoot("host-diff")
    await editor.command("View: Close Editor")
    await editor.open("cart.ts")
    for line in (2, 8):
        await chord(editor, "n")
        await expect(editor.page.locator(".statusbar")).to_contain_text(f"Ln {line},")
    await chord(editor, "u")
    await expect(lens(editor, "Revert hunk")).to_have_count(1)
    rounded = CART.replace("sum + price", "sum + Math.round(price)")
    await until(lambda: (project / "cart.ts").read_text() == rounded)


async def opens_cut_output_and_hovers_the_rules(editor):
    await editor.editor.get_by_text("export").first.hover()
    hover = editor.page.locator(".monaco-hover:visible")
    await expect(hover).to_contain_text("Money is counted in cents.")
    await editor.shoot("host-hover")
    await hover.get_by_text("AGENTS.md").first.click()
    await expect(editor.active_tab).to_contain_text("AGENTS.md")
    await button(editor, "whole output").click()
    await expect(editor.editor).to_contain_text("123456789")
    await editor.page.keyboard.press("Control+g")
    await editor.answer(":2500")
    await expect(editor.editor).to_contain_text("249925002501")


async def undoes(editor, project):
    await editor.command("Keel: Undo Last Prompt")
    await expect(editor.input).to_have_value("Round the prices")
    assert (project / "cart.ts").read_text() == CART
    assert not (project / "docs/cart.txt").exists()


async def tells_the_model_what_typescript_knows(editor, model, project):
    """The file is not open, and the one that is stays in front."""
    await editor.open("cart.ts")
    asked = {"filePath": "till.ts", "symbol": "total", "line": 3}
    model.script(
        read("till.ts"),
        edit("till.ts", "due: number", "due: string"),
        [Call("lookup", operation=each, **asked) for each in ("definition", "references", "hover")]
        + [Call("lookup", operation="symbols", filePath="cart.ts")],
        "That broke it.",
    )
    await editor.prompt("Make the sum a string")
    await says(editor, "That broke it.")
    assert "Type 'number' is not assignable to type 'string'" in model.requests[-2].results[0]
    definition, references, hover, symbols = model.requests[-1].results
    assert "cart.ts:1" in definition and "till.ts:3" in references
    assert "total(prices: number[]): number" in hover and "Keel" not in hover
    assert "Function label" in symbols
    assert (project / "till.ts").read_bytes() == TILL.replace(": number", ": string").encode()
    await expect(editor.active_tab).to_contain_text("cart.ts")
    await expect(editor.input).to_be_focused()


async def edits_inline_and_refines(editor, model, project):
    await editor.editor.get_by_text("cents").last.click()
    model.script(edit("cart.ts", "} cents", "} ct"))
    await chord(editor, "e")
    await answer(editor, "Edit with Keel", "Shorten the unit")
    await expect(editor.editor).to_contain_text("${cents} ct")
    assert "Shorten the unit" in model.requests[-1].latest
    assert "return `${cents} cents`;" in model.requests[-1].latest
    await expect(lens(editor, "Refine…")).to_be_visible()
    await editor.shoot("host-inline")

    model.script(edit("cart.ts", "} ct", "}¢"))
    await lens(editor, "Refine…").click()
    await answer(editor, "Refine the edit", "Use the sign")
    await expect(editor.editor).to_contain_text("${cents}¢")
    assert "Shorten the unit" in model.requests[-1].text
    await expect(editor.page.locator(".statusbar")).to_contain_text("cached")
    await editor.command("Keel: Keep All Changes")
    await expect(lens(editor, "hunk")).to_have_count(0)
    assert (project / "cart.ts").read_text() == CART.replace("} cents", "}¢")


async def refuses_a_stale_edit_and_saves_on_request(editor, model, project, relay):
    await editor.open("notes.txt")
    model.script(
        read("notes.txt"),
        edit("notes.txt", "two", "three"),
        read("notes.txt"),
        edit("notes.txt", "two", "three"),
        Call("bash", command="cp notes.txt seen.log"),
        "Counted on.",
    )
    (relay / "hold").touch()
    await editor.prompt("Count on")
    await until((relay / "held").exists)
    await editor.editor.click()
    await editor.page.keyboard.press("Control+End")
    await editor.page.keyboard.type("!")
    await expect(editor.editor).to_contain_text("two!")
    (relay / "hold").unlink()
    await expect(editor.editor).to_contain_text("three!")
    await editor.open("cart.ts")
    await button(editor, "Allow").click()
    # Either check may be the one that catches it, depending on when the keystroke gets through.
    assert "read it again" in model.requests[-3].results[0]
    assert (project / "notes.txt").read_text() == FILES["notes.txt"]
    await button(editor, "Save").click()
    await says(editor, "Counted on.")
    assert (project / "seen.log").read_text() == "one  \nthree\n!"
    await expect(editor.active_tab).to_contain_text("cart.ts")


async def resumes_after_a_crash_and_a_reload(editor, model, relay):
    model.script(Hang("Half a reply"), "Back after the crash.", "Back after the reload.")
    await editor.prompt("Are you there?")
    await expect(editor.chat.get_by_text("Half a reply")).to_be_visible()
    # A reply is shown a moment before it is stored.
    await until(lambda: b"Half" in (data_folder() / "keel.db-wal").read_bytes())
    os.kill(int((relay / "pid").read_text()), signal.SIGKILL)
    await expect(editor.notices.filter(has_text="started again")).to_be_visible()
    await button(editor, "Continue").click()
    await says(editor, "Back after the crash.")
    await editor.command("Developer: Reload Window")
    await editor.page.wait_for_event("load")
    await says(editor, "Back after the crash.")
    await editor.prompt("And now?")
    await says(editor, "Back after the reload.")
    first, second, third = (request.prompt for request in model.requests[-3:])
    assert third[: len(second)] == second and second[: len(first)] == first


async def picks(editor, model):
    await editor.command("Keel: Rewind to a Prompt…")
    await editor.pick("And now?")
    await editor.pick("Conversation only")
    await expect(editor.input).to_have_value("And now?")

    await editor.command("Keel: New Session")
    await expect(editor.chat.locator(".item.text")).to_have_count(0)
    await editor.command("Keel: Switch Session…")
    await expect(rows(editor).filter(has_text="Shorten the unit")).to_be_visible()
    await editor.shoot("host-sessions")
    await editor.page.keyboard.type("crash")
    await expect(rows(editor)).to_have_count(1)
    await rows(editor).get_by_label("Rename").click()
    await answer(editor, "Rename the session", "The till")
    await editor.pick("The till")
    await says(editor, "Back after the crash.")

    await editor.command("Keel: Switch Session…")
    await rows(editor).filter(has_text="The till").hover()
    await rows(editor).filter(has_text="The till").get_by_label("Fork").click()
    await expect(editor.input).to_be_focused()
    await button(editor, "Agent: build").click()
    await editor.pick("Answers")
    await button(editor, "Agent: ask").click()
    await expect(button(editor, "Stop")).to_be_hidden()  # The fork's old calls do not run.
    await editor.pick("Changes files")

    await editor.command("Keel: Choose Reasoning Effort…")
    await editor.pick("low")
    await expect(button(editor, "Reasoning effort: low")).to_be_visible()

    model.script(Call("bash", command="touch started; sleep 600", background=True), "It runs.")
    await editor.prompt("Start it")
    await button(editor, "for this session").click()
    await says(editor, "It runs.")
    await expect(button(editor, "1 job")).to_be_visible()
    await editor.command("Keel: Show Background Jobs…")
    await editor.pick("sleep 600")
    await editor.pick("Stop the job")
    await expect(button(editor, "1 job")).to_be_hidden()
    await editor.command("Keel: Manage Approvals…")
    await expect(rows(editor)).to_have_count(2)
    await editor.shoot("host-approvals")
    await editor.pick("touch")
    await editor.command("Keel: Manage Approvals…")
    await expect(rows(editor)).to_have_count(1)
