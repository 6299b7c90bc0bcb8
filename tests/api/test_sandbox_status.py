import pytest

from keel.api import ToolCallFinished
from tests.support.editor import Answer
from tests.support.model import Call


async def test_the_status_says_that_the_sandbox_is_off(harness):
    assert (await harness.keel.status()).sandbox == "off"


async def test_a_command_with_full_access_is_marked(harness, model, configure):
    configure(sandbox=True)
    harness.editor.answer = lambda question: Answer("Allow")
    assert (await harness.keel.status()).sandbox is None
    model.script(Call("bash", command="touch a", access=["full"], reason="To test."), "Done.")
    await harness.run_turn()
    if (status := await harness.keel.status()).sandbox == "unavailable":
        pytest.skip(status.sandbox_problem)
    assert status.sandbox == "on"
    assert [event.sandbox for event in harness.events_of(ToolCallFinished)] == ["outside"]
    assert "(outside the sandbox)" in await harness.session.transcript_markdown()
    update = await harness.keel.chat.next_update()
    assert [change.item.kind for change in update.changes if change.item.outside_sandbox] == [
        "call"
    ]
