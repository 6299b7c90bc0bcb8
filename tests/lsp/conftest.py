import pytest
from lsprotocol import types

from tests.support.lsp import LspEditor, capabilities


@pytest.fixture
async def start(project):
    """Starts servers. Each has to shut down cleanly, unless the test has ended it."""
    editors = []

    async def start(folders=(project,), *, announces=None, asks=True, **params):
        editor = LspEditor(asks=asks)
        editor.lens_refreshes = 0
        editors.append(editor)

        @editor.feature(types.WORKSPACE_CODE_LENS_REFRESH)
        def count(_):
            editor.lens_refreshes += 1

        await editor.start(folders, announces or capabilities(), **params)
        return editor

    yield start
    for editor in editors:
        if editor.process.returncode is None:
            await editor.shutdown_session()
            assert editor.process.returncode == 0
        await editor.stop()


@pytest.fixture
async def editor(model, start):
    return await start()
