import pytest
from lsprotocol import types

from tests.support.lsp import Editor, capabilities


@pytest.fixture
async def start(project):
    """Starts servers. Each has to shut down cleanly, unless the test has ended it."""
    editors = []

    async def start(folders=(project,), *, announces=None, asks=True, **params):
        editors.append(Editor(asks=asks))
        editors[-1].feature(types.WORKSPACE_CODE_LENS_REFRESH)(lambda _: None)
        await editors[-1].start(folders, announces or capabilities(), **params)
        return editors[-1]

    yield start
    for editor in editors:
        if editor.process.returncode is None:
            await editor.shutdown_session()
            assert editor.process.returncode == 0
        await editor.stop()


@pytest.fixture
async def editor(model, start):
    return await start()
