import os
import shutil

import pytest

from tests.support.nvim import Neovim


@pytest.fixture
def nvim(model, project):
    if not shutil.which("nvim"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Cannot find nvim on PATH.")
    with Neovim(project) as editor:  # Closing its input ends it, and with it the server.
        yield editor
        if editor.returncode is None:
            assert editor.lua("return vim.v.errmsg") == ""
