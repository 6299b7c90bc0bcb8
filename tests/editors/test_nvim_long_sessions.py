from tests.support.model import Call
from tests.support.summaries import script_with_summaries, summaries


def test_the_spending_question_pins_and_a_compaction(nvim, model):
    model.default_reply = script_with_summaries(Call("glob", pattern="*"), "It is empty.")
    nvim.lua("require('keel').setup({ settings = { spending_cap = 0.000001 } })")
    nvim.command("Keel prompt Look around.")
    nvim.wait_for_text("reaches its spending cap")
    nvim.command("Keel answer 1")
    nvim.finished("It is empty.")

    nvim.command("Keel pin")
    nvim.wait_for_text("Look around.\npinned")
    nvim.command("Keel chat")
    nvim.command("Keel transcript")
    nvim.wait_for_text("Pinned your prompt at position 0: `Look around.`")
    nvim.keys("/It is empty<CR>")
    nvim.command("Keel pin")
    nvim.wait_for_text("Pinned the reply at position 6: `It is empty.`")
    nvim.command("Keel unpin")
    nvim.wait_for_text("Unpinned the reply")

    nvim.command("Keel compact the folder")
    nvim.wait_for_text("reaches its spending cap")
    nvim.command("Keel answer 1")
    nvim.wait_for_text("Earlier work.")
    assert "the folder" in summaries(model)[0].latest
