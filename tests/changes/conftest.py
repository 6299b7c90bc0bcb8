import pytest

from tests.support.changes import TEXT
from tests.support.harness import write_files


@pytest.fixture
def a(project):
    write_files(project, {"a": TEXT})
    return project / "a"


@pytest.fixture
def turn(harness, model):
    """Runs a turn of one step with these calls, and returns the request that follows them."""

    async def turn(*calls, text="Go on.", on=harness):
        model.script(*([list(calls)] if calls else []), "Ok.")
        await on.run_turn(text)
        return model.requests[-1]

    return turn


@pytest.fixture
def gate(tmp_path):
    """Holds a command in mid-run, with files outside the workspace."""

    class Gate:
        reached, opened = tmp_path / "reached", tmp_path / "opened"
        wait = f"touch {reached}; until [ -e {opened} ]; do sleep 0.01; done"

    return Gate


@pytest.fixture
def undo(harness):
    return lambda **options: harness.session.undo(**options)


@pytest.fixture
def pending(harness):
    """Returns each file that awaits review, with its hunks' old and new text or their notes."""

    async def pending(on=harness):
        return {
            file.name: [hunk.note or (hunk.old, hunk.new) for hunk in file.hunks]
            for file in await on.keel.changes.pending()
        }

    return pending
