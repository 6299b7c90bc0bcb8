import os
import shutil

import pytest
import pytest_asyncio

from tests.support.nvim import Neovim
from tests.support.vscode import VSCode, missing_tools


def skip_unless_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared_vscode(tmp_path_factory):
    if missing := missing_tools():
        skip_unless_ci(f"Cannot find {missing[0]}.")
    editor = VSCode(tmp_path_factory)
    yield editor
    await editor.stop()


@pytest_asyncio.fixture(loop_scope="session")
async def vscode(shared_vscode, home, monkeypatch, request):
    """The shared VS Code. It is stopped after a failure, so that the next test gets a new one."""
    failures_before, has_passed = request.session.testsfailed, False
    try:
        await shared_vscode.prepare_for_test(monkeypatch)
        yield shared_vscode
        if request.session.testsfailed == failures_before:
            shared_vscode.model.verify()
            assert not (shared_vscode.project / "keel.ran").exists()
            has_passed = True
    finally:
        if not has_passed:
            await shared_vscode.stop()


@pytest.fixture
def nvim(model, project):
    if not shutil.which("nvim"):
        skip_unless_ci("Cannot find nvim on PATH.")
    with Neovim(project) as editor:  # Closing its input ends it, and with it the server.
        yield editor
        if editor.returncode is None:
            assert editor.lua("return vim.v.errmsg") == ""
