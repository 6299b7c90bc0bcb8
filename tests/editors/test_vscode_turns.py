"""Stopping, retrying and queueing in VS Code. Nothing that the user typed or chose is lost."""

from playwright.async_api import expect

from tests.support.harness import write_files
from tests.support.model import Call, Fail, Hang
from tests.support.vscode import SHARED_EDITOR

pytestmark = SHARED_EDITOR


def chips(vscode):
    return vscode.chat.locator(".composer .chip")


async def test_a_chosen_agent_and_a_drafts_image_survive_a_reload_and_an_undo(vscode):
    await vscode.button("Agent: build").click()
    await vscode.pick("plan")
    await expect(vscode.button("Agent: plan")).to_be_visible()
    await vscode.attach_image("shot.png")
    await vscode.input.fill("What is this?")
    await expect(chips(vscode)).to_have_text(["shot.png"])

    await vscode.reload()
    await expect(vscode.button("Agent: plan")).to_be_visible()
    await expect(chips(vscode)).to_have_text(["shot.png"])
    vscode.model.script("A square.")
    await vscode.input.press("Enter")
    await vscode.wait_for_reply("A square.")
    assert sum(len(message.of("media")) for message in vscode.model.requests[-1].messages) == 1
    await expect(chips(vscode)).to_have_count(0)

    await vscode.command("Keel: Undo Last Prompt")
    await expect(vscode.input).to_have_value("What is this?")
    await expect(chips(vscode)).to_have_text(["shot.png"])
    await vscode.button("Remove shot.png").click()


async def test_queued_prompts_are_edited_removed_and_returned_by_stop(vscode):
    queued = vscode.chat.locator(".queued")
    vscode.model.script(Hang("Working."), "Fine.")
    await vscode.prompt("Begin.")
    await expect(vscode.chat.get_by_text("Working.")).to_be_visible()
    for text in ("Unwanted.", "Mistyped."):
        await vscode.input.fill(text)
        await vscode.input.press("Alt+Enter")
    await vscode.attach_image("shot.png")
    await expect(chips(vscode)).to_have_count(1)
    await vscode.prompt("Steer it.")
    await expect(queued).to_have_count(3)
    await vscode.screenshot("turns-queued")

    await queued.filter(has_text="Unwanted.").get_by_label("Remove this prompt").click()
    await expect(queued).to_have_count(2)
    await queued.filter(has_text="Mistyped.").get_by_label("Edit this prompt").click()
    await expect(vscode.input).to_have_value("Mistyped.")
    await expect(queued).to_have_count(1)

    await vscode.button("Stop (Escape)").click()
    await expect(vscode.input).to_have_value("Steer it.\n\nMistyped.")
    await expect(queued).to_have_count(0)
    await vscode.button("Remove shot.png").click()
    await vscode.prompt("Something else.")
    await vscode.wait_for_reply("Fine.")
    for text in ("Unwanted.", "Mistyped.", "Steer it."):
        assert text not in vscode.model.requests[-1].text


async def test_another_sessions_question_is_named_and_takes_a_note_with_allow(vscode):
    card = vscode.chat.get_by_role("group", name="Question from Keel")
    vscode.model.script(Call("bash", command="touch made"), "Made.")
    await vscode.prompt("Make the file.")
    await expect(card).to_contain_text("touch made")
    await expect(card.get_by_text("From another session")).to_be_hidden()
    await vscode.command("Keel: New Session")
    await expect(card.get_by_text("From another session: Make the file.")).to_be_visible()
    await expect(vscode.button("Stop (Escape)")).to_be_hidden()
    await vscode.input.press("Escape")

    await card.get_by_label("Note").fill("Then stop.")
    await vscode.screenshot("turns-question")
    await vscode.button("Allow", exact=True).click()
    await vscode.command("Keel: Switch Session…")
    await vscode.pick("Make the file.")
    await vscode.wait_for_reply("Made.")
    assert (vscode.project / "made").exists() and "Then stop." in vscode.model.requests[-1].latest


async def test_an_inline_edit_is_stopped_alone_and_keeps_its_instruction(vscode):
    stop_lens = vscode.page.locator(".codelens-decoration a:visible", has_text="Stop Keel")

    async def edit_inline(expected_default, instruction):
        await vscode.editor.click()
        await vscode.page.keyboard.press("Control+Home")
        await vscode.chord("e")
        await expect(vscode.page.locator(".quick-input-title")).to_have_text("Edit with Keel")
        await expect(vscode.quick_input).to_have_value(expected_default)
        await vscode.answer(instruction)

    write_files(vscode.project, {"words.txt": "one\ntwo\n"})
    await vscode.open("words.txt")
    vscode.model.script(turn := Hang("Working."), Call("bash", command="touch made"))
    await vscode.prompt("Begin.")
    await expect(vscode.chat.get_by_text("Working.")).to_be_visible()
    await edit_inline("", "Shout it.")
    await expect(vscode.chat.get_by_text("From another session: Shout it.")).to_be_visible()
    await expect(stop_lens).to_be_visible()
    await vscode.screenshot("turns-inline")
    await stop_lens.click()
    await expect(stop_lens).to_have_count(0)
    await expect(vscode.button("Stop (Escape)")).to_be_visible()
    turn.release()
    await vscode.wait_for_reply("Working.")
    await expect(vscode.chat.get_by_text("Cancelled.")).to_have_count(0)

    vscode.model.script(Fail(400, "Try later."))
    await edit_inline("Shout it.", "Use capitals.")
    await expect(vscode.notifications.filter(has_text="Try later.")).to_be_visible()
    vscode.model.script(Call("edit", filePath="words.txt", oldString="one", newString="ONE"))
    await edit_inline("Use capitals.", "Use capitals.")
    await expect(vscode.editor).to_contain_text("ONE")
    await edit_inline("", "")
    await expect(stop_lens).to_have_count(0)


async def test_a_failed_turn_is_retried_and_a_failed_command_shows_its_code(vscode):
    vscode.model.script(Fail(400, "Not now."), Call("bash", command="sh -c 'exit 3'"))
    vscode.model.script(Fail(400, "Nor now."), "It failed.")
    await vscode.prompt("Run the check.")
    await vscode.button("Retry").click()
    await vscode.button("Allow", exact=True).click()
    call = vscode.chat.locator(".call").last
    await expect(call).to_have_attribute("data-status", "failed")
    await expect(call.locator(".exit-code")).to_have_text("exit 3")
    await expect(vscode.button("Retry")).to_be_visible()
    await vscode.screenshot("turns-retry")

    await vscode.command("Keel: Retry Failed Turn")
    await vscode.wait_for_reply("It failed.")
    await expect(vscode.button("Retry")).to_be_hidden()
    assert vscode.model.requests[-1].text.count("Run the check.") == 1
