"""Stopping, retrying and queueing in Neovim. Nothing that the user typed or chose is lost."""

import pytest
from PIL import Image

from tests.support.calls import edit
from tests.support.model import Call, Fail, Hang
from tests.support.nvim import Neovim
from tests.support.nvim_chat import NeovimChat

ATTACHMENTS = (
    "vim.inspect(vim.api.nvim_buf_get_extmarks(buffer_of('keelinput'), -1, 0, -1,"
    " { details = true }))"
)
RECORD_INPUT_DEFAULT = "vim.ui.input = function(options) input_default = options.default or '' end"


@pytest.fixture
def chat(nvim):
    return NeovimChat(nvim)


def attach_image(nvim, project):
    Image.new("RGB", (4, 4)).save(project / "shot.png")
    nvim.command("Keel attach image shot.png")


def wait_for_attached_image(nvim):
    nvim.until(f"{ATTACHMENTS}:find('+ shot.png', 1, true)")


def image_count(request):
    return sum(len(message.of("media")) for message in request.messages)


def test_an_agent_chosen_before_the_first_prompt_survives_a_restart(nvim, chat):
    nvim.command("Keel agent plan")
    nvim.until("status().agent == 'plan'")
    nvim.command("Keel restart")
    assert nvim.until("status().agent") == "plan"


def test_queued_prompts_are_edited_removed_and_returned_by_stop(nvim, chat, model, project):
    model.script(Hang("Working."), "Fine.")
    chat.send("Begin.")
    nvim.wait_for_text("Working.")
    for text in ("Unwanted.", "Mistyped."):
        chat.send(text, "<C-q>")
    attach_image(nvim, project)
    chat.send("Steer it.")
    nvim.wait_for_text("Steers  Steer it.")

    chat.press("Unwanted.", "dd")
    nvim.until("#status().queued == 2")
    chat.press("Mistyped.")
    chat.wait_for_draft("Mistyped.")
    nvim.until("#status().queued == 1 and vim.fn.mode() == 'i'")
    chat.type(" Fixed.<Esc>")
    chat.wait_for_draft("Mistyped. Fixed.")

    nvim.keys("<C-c>")
    chat.wait_for_draft("Steer it.\n\nMistyped. Fixed.")
    wait_for_attached_image(nvim)
    nvim.until("status().state == 'idle' and not status().queued")
    chat.type("ggdG")
    chat.send("Something else.")
    chat.finished("Fine.")
    for text in ("Unwanted.", "Mistyped.", "Steer it."):
        assert text not in model.requests[-1].text


def test_another_sessions_question_is_named_and_outlasts_the_chats_stop(nvim, chat, model, project):
    model.script(Call("bash", command="touch made"), "Made.")
    chat.send("Make the file.")
    nvim.wait_for_text("[1] Allow")
    assert "From another session" not in chat.text
    first = nvim.lua("return status().session")
    nvim.command("Keel new")
    nvim.wait_for_text("From another session: Make the file.")

    nvim.keys("<C-c>")
    nvim.command("Keel cancel")
    nvim.until("not next(keel().requests)")
    assert nvim.lua("return status().others") == [first]
    nvim.command("Keel answer 1 Then stop.")
    nvim.until("not status().others")
    assert (project / "made").exists() and "Then stop." in model.requests[-1].latest


def test_an_inline_edit_is_stopped_alone_and_keeps_its_instruction(nvim, chat, model, project):
    (project / "a").write_text("one\ntwo\n")
    nvim.open("a")
    model.script(turn := Hang("Working."), Call("bash", command="touch made"))
    nvim.command("Keel prompt Begin.")
    nvim.wait_for_text("Working.")
    nvim.command("1Keel edit Shout it.")
    nvim.wait_for_text("From another session: Shout it.")
    nvim.command("Keel cancel")
    nvim.until("not status().others and status().state == 'working'")
    turn.release()
    chat.state("idle")
    assert nvim.lua("return status().outcome") == "done"

    nvim.lua(RECORD_INPUT_DEFAULT)
    model.script(Fail(400, "Try later."))
    nvim.command("1Keel edit Use capitals.")
    nvim.wait_for_notice("Try later.")
    nvim.command("Keel edit")
    assert nvim.lua("return input_default") == "Use capitals."

    model.script(edit("one", "ONE"))
    nvim.command("1Keel edit Use capitals.")
    nvim.finished("ONE")
    nvim.command("Keel edit")
    assert nvim.lua("return input_default") == ""


def test_a_drafts_image_survives_a_restart_and_an_undo(nvim, model, project):
    with Neovim(project) as earlier:
        attach_image(earlier, project)
        NeovimChat(earlier).write("What is this?<Esc>")
        NeovimChat(earlier).wait_for_draft("What is this?")
    (project / "shot.png").unlink()

    chat = NeovimChat(nvim)
    model.script("A square.")
    nvim.command("Keel chat")
    chat.wait_for_draft("What is this?")
    chat.type("<CR>")
    chat.finished("A square.")
    chat.wait_for_draft("")
    assert image_count(model.requests[-1]) == 1
    assert "shot.png" not in nvim.lua(f"return {ATTACHMENTS}")

    nvim.command("Keel undo")
    chat.wait_for_draft("What is this?")
    wait_for_attached_image(nvim)


def test_a_failed_turn_is_retried_and_a_failed_command_shows_its_code(nvim, chat, model):
    nvim.lua("require('keel').setup({ settings = { permission = { bash = 'allow' } } })")
    model.script(Fail(400, "Not now."), Call("bash", command="exit 3"), "It failed.")
    chat.send("Run the check.")
    nvim.wait_for_text(":Keel retry")
    chat.press(":Keel retry")
    text = chat.finished("It failed.")
    assert "✗ bash exit 3  exit 3 ▸" in text and ":Keel retry" not in text
    assert model.requests[-1].text.count("Run the check.") == 1


def test_a_rejected_key_that_was_typed_in_is_not_blamed_on_a_variable(nvim, chat, model):
    nvim.lua("vim.env.ANTHROPIC_API_KEY = nil")
    nvim.lua("vim.env.PYTHON_KEYRING_BACKEND = 'keyring.backends.fail.Keyring'")
    nvim.lua("vim.fn.inputsecret = function() return 'typed-in-key' end")
    nvim.will_pick("anthropic")
    nvim.command("Keel connect")
    nvim.until("status().model and not status().problem")
    model.script(Fail(401, "invalid x-api-key"))
    chat.send("Hello.")
    text = chat.finished("invalid x-api-key")
    assert ":Keel connect" in text and "ANTHROPIC_API_KEY" not in text
