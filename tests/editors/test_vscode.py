"""Edits, review, undo, restarts and pickers in a real VS Code."""

import asyncio
import os
import re
import signal

from playwright.async_api import expect

from keel.locations import data_folder
from tests.support.harness import write_files
from tests.support.model import Call, Hang
from tests.support.vscode import SHARED_EDITOR

pytestmark = SHARED_EDITOR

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
ROUNDED_CART = CART.replace("sum + price", "sum + Math.round(price)")
NOTES = "one  \ntwo\n"


def read(path):
    return Call("read", filePath=path)


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


def lens(vscode, title):
    return vscode.page.locator(".codelens-decoration a:visible", has_text=title)


async def until(condition):
    async with asyncio.timeout(40):
        while not condition():
            await asyncio.sleep(0.02)


async def open_cart(vscode):
    write_files(vscode.project, {"cart.ts": CART})
    await vscode.open("cart.ts")
    # VS Code may briefly show the text that an earlier test left in its cache.
    for text in ("sum + price, 0", "${cents} cents"):
        await expect(vscode.editor).to_contain_text(text)


async def round_the_prices(vscode, *later_steps):
    """Sends a prompt that makes two hunks in cart.ts and creates a file."""
    await open_cart(vscode)
    vscode.model.script(
        read("cart.ts"),
        [
            edit("cart.ts", "sum + price", "sum + Math.round(price)"),
            edit("cart.ts", "`${cents} cents`", "`$${cents / 100}`"),
            Call("write", filePath="docs/cart.txt", content="Prices are rounded.  \n"),
        ],
        *later_steps,
        "Prices are rounded now.",
    )
    await vscode.prompt("Round the prices")


async def test_edits_are_saved_before_an_approved_command_whose_output_opens(vscode):
    project = vscode.project
    await round_the_prices(vscode, Call("bash", command="cp cart.ts seen.log; seq 5000"))
    await expect(vscode.status_bar).to_contain_text("Keel: waiting for you")
    await vscode.screenshot("host-approval")
    assert not (project / "seen.log").exists()
    await vscode.button("Allow", exact=True).click()
    await vscode.wait_for_reply("Prices are rounded now.")
    edited = ROUNDED_CART.replace("${cents} cents", "$${cents / 100}")
    assert (project / "seen.log").read_text() == edited
    assert (project / "docs/cart.txt").read_text() == "Prices are rounded.  \n"

    await vscode.button("whole output").click()
    await expect(vscode.editor).to_contain_text("123456789")
    await vscode.page.keyboard.press("Control+g")
    await vscode.answer(":2500")
    await expect(vscode.editor).to_contain_text("249925002501")


async def test_changes_are_reviewed_a_hunk_is_reverted_and_the_rest_is_undone(vscode):
    await round_the_prices(vscode)
    await vscode.wait_for_reply("Prices are rounded now.")
    await expect(lens(vscode, "Revert hunk")).to_have_count(2)
    await vscode.screenshot("host-hunks")
    await vscode.command("Keel: Review All Changes")
    review = vscode.page.locator(".multiDiffEditor")
    for text in ("sum + price", "Math.round(price)", "Prices are rounded."):
        await expect(review).to_contain_text(text)
    await vscode.screenshot("host-review")
    await vscode.open("cart.ts")
    await vscode.command("Keel: Compare File with Before")
    await expect(vscode.page.locator(".monaco-diff-editor:visible")).to_contain_text(
        "{cents} cents"
    )
    await vscode.screenshot("host-diff")
    await vscode.command("View: Close Editor")
    await vscode.open("cart.ts")
    for line in (2, 8):
        await vscode.chord("n")
        await expect(vscode.status_bar).to_contain_text(f"Ln {line},")
    await vscode.chord("u")
    await expect(lens(vscode, "Revert hunk")).to_have_count(1)
    await until(lambda: (vscode.project / "cart.ts").read_text() == ROUNDED_CART)

    await vscode.command("Keel: Undo Last Prompt")
    await expect(vscode.input).to_have_value("Round the prices")
    assert (vscode.project / "cart.ts").read_text() == CART
    assert not (vscode.project / "docs/cart.txt").exists()


async def test_a_commands_changes_are_reverted_alone_and_a_blocked_undo_asks(vscode):
    project = vscode.project
    write_files(project, {"gone.txt": "Gone for now.\n", "old.txt": "Moved.\n", "a.txt": "a\n"})
    command = (
        "rm gone.txt; mv old.txt new.txt; echo b > a.txt; ln -s a.txt link; mkdir folder; "
        "printf 'x\\0' > data.bin"
    )
    vscode.model.script(Call("bash", command=command), "Tidied.")
    await vscode.prompt("Tidy up")
    await vscode.button("Allow", exact=True).click()
    await vscode.wait_for_reply("Tidied.")
    await expect(
        vscode.chat.locator(".details", has_text="Changed a.txt, data.bin")
    ).to_be_visible()
    await vscode.reload()
    await vscode.command("Keel: Review All Changes")
    for text in ("created, binary", "created, folder", "Gone for now."):
        await expect(vscode.page.locator(".multiDiffEditor")).to_contain_text(text)
    await vscode.screenshot("host-command-changes")
    for name, exists in (("gone.txt", True), ("link", False), ("folder", False)):
        await vscode.command("Keel: Review a Changed File")
        await vscode.pick(name)
        await vscode.pick("Revert")
        await until(lambda path=project / name, exists=exists: path.exists() == exists)
    assert (project / "a.txt").read_text() == "b\n"

    write_files(project, {"a.txt": "mine\n"})
    await vscode.input.fill("A draft")
    await vscode.command("Keel: Undo Last Prompt")
    await expect(vscode.button("Overwrite them")).to_be_enabled()
    await vscode.screenshot("host-conflict")
    await expect(vscode.input).to_have_value("A draft")
    await vscode.button("Overwrite them").click()
    await expect(vscode.input).to_have_value(re.compile("Tidy up"))
    assert (project / "a.txt").read_text() == "a\n" and (project / "old.txt").exists()
    assert not (project / "data.bin").exists()


async def test_hover_shows_the_rules_for_a_file(vscode):
    write_files(vscode.project, {"AGENTS.md": "Money is counted in cents."})
    await open_cart(vscode)
    await vscode.editor.get_by_text("export").first.hover()
    hover = vscode.page.locator(".monaco-hover:visible")
    await expect(hover).to_contain_text("Money is counted in cents.")
    await vscode.screenshot("host-hover")
    await hover.get_by_text("AGENTS.md").first.click()
    await expect(vscode.active_tab).to_contain_text("AGENTS.md")


async def test_the_model_gets_errors_and_lookups_for_a_file_that_is_not_open(vscode):
    write_files(vscode.project, {"tsconfig.json": "{}", "AGENTS.md": "Money is counted in cents."})
    (vscode.project / "till.ts").write_bytes(TILL.encode())
    write_files(vscode.project, {"cart.ts": CART, "probe.ts": "export const wrong: string = 1;"})
    await vscode.open("probe.ts")
    await vscode.page.wait_for_selector(".squiggly-error")  # TypeScript's server has started.
    await open_cart(vscode)
    target = {"filePath": "till.ts", "symbol": "total", "line": 3}
    vscode.model.script(
        read("till.ts"),
        edit("till.ts", "due: number", "due: string"),
        [Call("lookup", operation=name, **target) for name in ("definition", "references", "hover")]
        + [Call("lookup", operation="symbols", filePath="cart.ts")],
        "That broke it.",
    )
    await vscode.prompt("Make the sum a string")
    await vscode.wait_for_reply("That broke it.")
    assert (
        "Type 'number' is not assignable to type 'string'" in vscode.model.requests[-2].results[0]
    )
    definition, references, hover, symbols = vscode.model.requests[-1].results
    assert "cart.ts:1" in definition and "till.ts:3" in references
    assert "total(prices: number[]): number" in hover and "Keel" not in hover
    assert "Function label" in symbols
    assert (vscode.project / "till.ts").read_bytes() == TILL.replace(
        ": number", ": string"
    ).encode()
    await expect(vscode.active_tab).to_contain_text("cart.ts")
    await expect(vscode.input).to_be_focused()


async def test_an_inline_edit_is_refined_kept_and_listed_as_a_session(vscode):
    vscode.model.script("Ready.")
    await vscode.prompt("Are you ready?")
    await vscode.wait_for_reply("Ready.")
    await open_cart(vscode)
    await vscode.editor.get_by_text("cents").last.click()
    vscode.model.script(edit("cart.ts", "} cents", "} ct"))
    await vscode.chord("e")
    await vscode.answer("Shorten the unit", title="Edit with Keel")
    await expect(vscode.editor).to_contain_text("${cents} ct")
    assert "Shorten the unit" in vscode.model.requests[-1].latest
    assert "return `${cents} cents`;" in vscode.model.requests[-1].latest
    await expect(lens(vscode, "Refine…")).to_be_visible()
    await vscode.screenshot("host-inline")

    vscode.model.script(edit("cart.ts", "} ct", "}¢"))
    await lens(vscode, "Refine…").click()
    await vscode.answer("Use the sign", title="Refine the edit")
    await expect(vscode.editor).to_contain_text("${cents}¢")
    assert "Shorten the unit" in vscode.model.requests[-1].text
    await expect(vscode.status_bar).to_contain_text("cached")
    await vscode.command("Keel: Keep All Changes")
    await expect(lens(vscode, "hunk")).to_have_count(0)
    assert (vscode.project / "cart.ts").read_text() == CART.replace("} cents", "}¢")
    await vscode.command("Keel: Switch Session…")
    await expect(vscode.rows.filter(has_text="Shorten the unit").first).to_be_visible()
    await vscode.screenshot("host-sessions")


async def test_a_stale_edit_is_rejected_and_unsaved_work_is_saved_on_request(vscode):
    write_files(vscode.project, {"notes.txt": NOTES, "cart.ts": CART})
    await vscode.open("notes.txt")
    vscode.model.script(
        read("notes.txt"),
        edit("notes.txt", "two", "three"),
        read("notes.txt"),
        edit("notes.txt", "two", "three"),
        Call("bash", command="cp notes.txt seen.log"),
        "Counted on.",
    )
    (vscode.relay / "hold").touch()
    await vscode.prompt("Count on")
    await until((vscode.relay / "held").exists)
    await vscode.editor.click()
    await vscode.page.keyboard.press("Control+End")
    await vscode.page.keyboard.type("!")
    await expect(vscode.editor).to_contain_text("two!")
    (vscode.relay / "hold").unlink()
    await expect(vscode.editor).to_contain_text("three!")
    await vscode.open("cart.ts")
    await vscode.button("Allow", exact=True).click()
    # Either check may be the one that catches it, depending on when the keystroke gets through.
    assert "read it again" in vscode.model.requests[-3].results[0]
    assert (vscode.project / "notes.txt").read_text() == NOTES
    await vscode.chat.get_by_role("button", name="Save").first.click()
    await vscode.wait_for_reply("Counted on.")
    assert (vscode.project / "seen.log").read_text() == "one  \nthree\n!"
    await expect(vscode.active_tab).to_contain_text("cart.ts")


async def test_the_session_resumes_after_a_crash_and_a_reload(vscode):
    vscode.model.script(Hang("Half a reply"), "Back after the crash.", "Back after the reload.")
    await vscode.prompt("Are you there?")
    await expect(vscode.chat.get_by_text("Half a reply")).to_be_visible()
    # A reply is shown a moment before it is stored.
    await until(lambda: b"Half" in (data_folder() / "keel.db-wal").read_bytes())
    os.kill(int((vscode.relay / "pid").read_text()), signal.SIGKILL)
    await expect(vscode.notifications.filter(has_text="is restarting")).to_be_visible()
    await vscode.button("Continue").click()
    await vscode.wait_for_reply("Back after the crash.")
    await vscode.reload()
    await vscode.wait_for_reply("Back after the crash.")
    await vscode.prompt("And now?")
    await vscode.wait_for_reply("Back after the reload.")
    first, second, third = (request.prompt for request in vscode.model.requests[-3:])
    assert third[: len(second)] == second and second[: len(first)] == first


async def test_the_rewind_picker_returns_a_prompt_to_the_input(vscode):
    vscode.model.script("Here.")
    await vscode.prompt("And now?")
    await vscode.wait_for_reply("Here.")
    await vscode.command("Keel: Rewind to a Prompt…")
    await vscode.pick("And now?")
    await vscode.pick("Conversation only")
    await expect(vscode.input).to_have_value("And now?")


async def test_a_session_is_searched_renamed_and_forked(vscode):
    vscode.model.script(Call("glob", pattern="*.md"), "The drawer is empty.")
    await vscode.prompt("Look around")
    await vscode.wait_for_reply("The drawer is empty.")
    await vscode.command("Keel: New Session")
    await expect(vscode.chat.locator(".item.text")).to_have_count(0)
    await vscode.command("Keel: Switch Session…")
    await expect(vscode.rows.filter(has_text="Look around")).to_be_visible()
    await vscode.page.keyboard.type("drawer")
    await expect(vscode.rows).to_have_count(1)
    await vscode.rows.get_by_label("Rename").click()
    await vscode.answer("The till", title="Rename the session")
    await vscode.pick("The till")
    await vscode.wait_for_reply("The drawer is empty.")

    await vscode.command("Keel: Switch Session…")
    await vscode.rows.filter(has_text="The till").hover()
    await vscode.rows.filter(has_text="The till").get_by_label("Fork").click()
    await expect(vscode.input).to_be_focused()
    await vscode.button("Agent: build").click()
    await vscode.pick("Answers")
    await vscode.button("Agent: ask").click()
    await expect(vscode.button("Stop")).to_be_hidden()  # The fork's old calls do not run.
    await vscode.pick("Changes files")


async def test_the_effort_picker_sets_the_effort(vscode):
    await vscode.command("Keel: Choose Reasoning Effort…")
    await vscode.pick("low")
    await expect(vscode.button("Reasoning effort: low")).to_be_visible()


async def test_a_job_is_stopped_and_its_approval_is_removed(vscode):
    vscode.model.script(
        Call("bash", command="touch started; sleep 600", background=True), "It runs."
    )
    await vscode.prompt("Start it")
    await vscode.button("for this session").click()
    await vscode.wait_for_reply("It runs.")
    await expect(vscode.button("1 job")).to_be_visible()
    await vscode.command("Keel: Show Background Jobs…")
    await vscode.pick("sleep 600")
    await vscode.pick("Stop the job")
    await expect(vscode.button("1 job")).to_be_hidden()
    await vscode.command("Keel: Manage Approvals…")
    await expect(vscode.rows).to_have_count(2)
    await vscode.screenshot("host-approvals")
    await vscode.pick("touch")
    await vscode.command("Keel: Manage Approvals…")
    await expect(vscode.rows).to_have_count(1)
