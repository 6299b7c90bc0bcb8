import pytest

from keel.conversation.entries import ToolResult


@pytest.fixture
def attempt(window, model):
    """Runs a turn of one call. Returns "ran", "asked" (and refused), "denied" or "failed"."""

    async def attempt(call, **options):
        window.desk.refuse()
        asked = len(window.desk.questions)
        model.script(call, "Ok.")
        await window.say(**options)
        status = (await window.entries(ToolResult))[-1].status
        if len(window.desk.questions) > asked:
            assert (status, len(window.desk.questions)) == ("refused", asked + 1)
            return "asked"
        return {"done": "ran", "refused": "denied"}.get(status, status)

    return attempt
