import pytest
from pygls.exceptions import JsonRpcException

from tests.support.lsp import lines
from tests.support.summaries import script_with_summaries, summaries


async def test_a_pinned_message_outlives_a_compaction_that_the_transcript_explains(editor, model):
    model.default_reply = script_with_summaries("The port is 8123.")
    for text in ("First.", "Second.", "Third."):
        uri = (await editor.prompt(text))["transcript"]
    line = (await editor.page(uri)).split("\n").index("The port is 8123.")
    assert not any("Pin" in title for title in await editor.actions(uri, lines(0, 0)))
    with pytest.raises(JsonRpcException, match="not part of a prompt"):
        await editor.run("keel.pin", {"line": 0})
    pin = (await editor.actions(uri, lines(line, line)))["Keel: Pin this message"].command
    await editor.run(pin.command, *pin.arguments)
    assert "Keel: Unpin this message" in await editor.actions(uri, lines(line, line))

    done = await editor.run("keel.compact", {"focus": "the ports", "wait": True})
    assert done["outcome"] == "done"
    assert "the ports" in summaries(model)[0].latest
    await editor.wait_for_turns(4)
    assert "Compacting" in [report.message for report in editor.progress_shown()]
    text = await editor.page(uri)
    order = [
        "First.",
        "Summary 1 replaces",
        "Second.",
        "Pinned the reply",
        "> ## Goal",
        "you asked",
    ]
    assert sorted(order, key=text.index) == order
    context = await editor.page((await editor.run("keel.showContext"))["uri"])
    assert "| 4   | summary" in context
    assert "The port is 8123." in context and "First." not in context
