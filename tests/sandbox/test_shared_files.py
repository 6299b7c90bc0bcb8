"""The files outside the workspace that ordinary work needs: /tmp, interpreters and settings."""

import os
from pathlib import Path
from uuid import uuid4

import pytest

from tests.support.harness import write_files
from tests.support.model import Call

pytestmark = pytest.mark.usefixtures("sandbox_on")


@pytest.fixture
def scratch():
    return f"/tmp/keel-{uuid4().hex}"


async def test_file_tools_and_commands_share_tmp(run, run_calls, allow, questions, scratch):
    written = await run_calls(Call("write", filePath=f"{scratch}/a", content="one\n"))
    assert f" {scratch}/a" in written
    assert await run(f"cat {scratch}/a; echo two > {scratch}/b") == "one\n"
    assert "two" in await run_calls(Call("read", filePath=f"{scratch}/b"))
    assert f"{scratch}/b\n1: two" == await run_calls(Call("grep", pattern="two", path=scratch))
    assert questions == [] and not os.path.lexists(scratch)
    allow()
    note = await run(f"cat {scratch}/b", access=["full"])
    assert Path(note.partition(" is at ")[2].splitlines()[0]).read_text() == "two\n"


async def test_a_link_in_tmp_gains_nothing(run, run_calls, questions, home, scratch):
    write_files(home, {"notes": "hunter2"})
    await run(f"mkdir {scratch}; ln -s ~ {scratch}/home; ln -s ../.. {scratch}/up")
    assert "hunter2" not in await run_calls(Call("read", filePath=f"{scratch}/home/notes"))
    for name in ("home", "up"):
        assert "refused" in await run_calls(
            Call("write", filePath=f"{scratch}/{name}/x", content="")
        )
    assert len(questions) == 3


async def test_a_file_that_only_the_host_has_is_the_hosts(run, run_calls, allow, tmp_path):
    write_files(tmp_path, {"report": "the user's"})
    allow()
    await run("true", access=[f"read:{tmp_path}/report"])
    assert "the user's" in await run_calls(Call("read", filePath=f"{tmp_path}/report"))


@pytest.mark.parametrize(
    ("prefix", "is_shown"), [("kit", True), (".", False), (".ssh", False), ("a/../kit", False)]
)
async def test_a_virtual_environments_python_is_shown(run, home, project, prefix, is_shown):
    write_files(home / prefix, {"bin/python3": "MARK", "lib/python3.12/os.py": "", "x": "hunter2"})
    write_files(home, {"other/bin/python3": "hunter3"})
    write_files(project, {".venv/pyvenv.cfg": f"home = {home / prefix}/bin\n"})
    write_files(project, {"forged/pyvenv.cfg": f"home = {home}/other/bin\n"})
    result = await run(f"cat ~/{prefix}/bin/python3 ~/{prefix}/x ~/other/bin/*")
    assert ("MARK" in result) == is_shown and "hunter" not in result


async def test_a_registry_is_kept_and_its_token_withheld(run, allow, settings, home):
    npm = "registry=https://r.invalid/\n//r.invalid/:_authToken=hunter1\n; old hunter2\n"
    pip = "[global]\nindex-url = https://me:hunter3@p.invalid/\npassword =\n  hunter4\n"
    write_files(home, {".npmrc": npm, ".config/pip/pip.conf": pip})
    command = "cat ~/.npmrc ~/.config/pip/pip.conf"
    public = "registry=https://r.invalid/\n[global]\nindex-url = https://p.invalid/\n"
    assert await run(command) == public
    allow()
    assert await run(command, access=["secrets"]) == npm + pip
    settings(permission={"read": {"~/.npmrc": "deny"}})
    assert "r.invalid" not in await run(command, access=["secrets"])
