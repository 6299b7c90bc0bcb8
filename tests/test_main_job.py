"""Search, edit and run through both front ends. scripts/check_install.py aims this at installs."""

import os

import pytest

from tests.lsp.conftest import start  # noqa: F401
from tests.support.command import keel
from tests.support.harness import write_files
from tests.support.lsp import until
from tests.support.model import Call


@pytest.fixture
def check(model, project, monkeypatch):
    write_files(project, {"a.py": "total = add(1, 2)\n"})
    monkeypatch.setenv("PATH", os.defpath)  # The install has to bring its own search programs.
    model.script(
        [Call("grep", pattern="total"), Call("ast_grep", pattern="add($$$)", lang="python")],
        Call("edit", filePath="a.py", oldString="1", newString="3"),
        Call("bash", command="cp a.py copy"),
        "Done.",
    )

    def check():
        assert ["total = add(1, 2)" in result for result in model.requests[1].results] == [
            True,
            True,
        ]
        assert (project / "copy").read_text() == "total = add(3, 2)\n"

    return check


def test_in_the_terminal(check, wire, configure, project):
    configure(permission={"bash": "allow"})
    done = keel("run", "Go.", cwd=project)
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    check()


async def test_as_a_language_server(check, start, project):  # noqa: F811
    editor = await start()
    uri = editor.open(project / "a.py")
    editor.answers.append("Allow")
    await editor.prompt(wait=False)
    await until(lambda: len(editor.questions) == 2)  # The second asks to save the edit.
    editor.save(uri)
    await editor.wait_for_turns()
    check()
