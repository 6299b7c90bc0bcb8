"""Search, edit and run through both front ends. scripts/check_install.py aims this at installs."""

import json
import os

import pytest

from keel.locations import config_folder
from tests.lsp.conftest import editor, start  # noqa: F401
from tests.support.command import keel
from tests.support.model import Call
from tests.support.window import write


@pytest.fixture
def check(model, project, monkeypatch):
    write(project, {"a.py": "total = add(1, 2)\n"})
    settings = model.settings | {"permission": {"bash": "allow"}}
    (config_folder() / "keel.json").write_text(json.dumps(settings))
    monkeypatch.setenv("PATH", os.defpath)  # The install has to bring its own search programs.
    model.script(
        [Call("grep", pattern="total"), Call("ast_grep", pattern="add($$$)", lang="python")],
        Call("edit", filePath="a.py", oldString="1", newString="3"),
        Call("bash", command="cp a.py copy"),
        "Done.",
    )

    def check():
        assert ["total = add(1, 2)" in each for each in model.requests[1].results] == [True, True]
        assert (project / "copy").read_text() == "total = add(3, 2)\n"

    return check


def test_in_the_terminal(check, wire, project):
    done = keel("run", "Go.", cwd=project)
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    check()


async def test_as_a_language_server(check, editor):  # noqa: F811
    await editor.prompt()
    check()
