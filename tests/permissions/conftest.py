import pytest

from keel.conversation.entries import ToolResult


@pytest.fixture
def attempt(harness, model):
    """Runs a turn of one call. Returns "ran", "asked" (and refused), "denied" or "failed"."""

    async def attempt(call, **options):
        harness.editor.refuse()
        asked = len(harness.editor.questions)
        model.script(call, "Ok.")
        await harness.run_turn(**options)
        status = (await harness.entries(ToolResult))[-1].status
        if len(harness.editor.questions) > asked:
            assert (status, len(harness.editor.questions)) == ("refused", asked + 1)
            return "asked"
        return {"done": "ran", "refused": "denied"}.get(status, status)

    return attempt
