"""A file's owner, group, mode, links and extended attributes survive every tool."""

import os
import struct
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from keel.workspace.disk import write_atomically
from tests.support.calls import edit, overwrite, patch, read
from tests.support.harness import write_files
from tests.support.model import Call

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root on Linux can be other users"
)

USER, COLLEAGUE, TEAM = 60001, 60002, 60003
ANYONE = 2**32 - 1
# As the kernel stores it: rw for the owner, r for the colleague, the group, the mask, and others.
ACCESS_LIST = struct.pack("<I", 2) + b"".join(
    struct.pack("<HHI", *entry)
    for entry in [
        (1, 6, ANYONE),
        (2, 4, COLLEAGUE),
        (4, 4, ANYONE),
        (16, 4, ANYONE),
        (32, 0, ANYONE),
    ]
)


def everything(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, attributes


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError:
        pytest.skip(f"this file system has no {name}")


@contextmanager
def as_user():
    groups = os.getgroups()
    os.setgroups([TEAM])
    os.setresgid(USER, USER, 0)
    os.setresuid(USER, USER, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)


@pytest.mark.parametrize(
    ("owner", "group", "mode", "folder_mode"),
    [
        (USER, TEAM, 0o660, 0o777),
        (COLLEAGUE, TEAM, 0o660, 0o777),
        (USER, COLLEAGUE, 0o640, 0o777),
        (USER, TEAM, 0o6770, 0o777),
        (USER, TEAM, 0o660, 0o555),
    ],
    ids=["group", "owner", "foreign group", "setuid", "read-only folder"],
)
def test_an_ordinary_user_keeps_owner_group_and_mode(owner, group, mode, folder_mode):
    with tempfile.TemporaryDirectory() as folder:  # Other users cannot enter pytest's own.
        file = Path(folder, "a")
        file.write_text("old")
        os.chown(file, owner, group)
        file.chmod(mode)
        file.parent.chmod(folder_mode)
        before = everything(file)
        with as_user():
            write_atomically(file, b"new")
        assert (file.read_text(), everything(file)) == ("new", before)
        assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (edit("old", "new"), "a"),
        (overwrite("new\n"), "a"),
        (Call("remove", filePath="a", moveTo="folder/b"), "folder/b"),
        (patch("*** Update File: a", "*** Move to: b", "-old", "+new"), "b"),
        (Call("remove", filePath="a"), None),
    ],
)
@pytest.mark.parametrize(
    "attribute", [("user.origin", b"\xffmail"), ("system.posix_acl_access", ACCESS_LIST)]
)
async def test_each_tool_and_its_undo_keep_all_metadata(
    harness, run_calls, project, change, name, attribute
):
    write_files(project, {"a": "old\n"})
    os.chown(project / "a", USER, TEAM)
    set_attribute(project / "a", *attribute)
    before = everything(project / "a")
    await run_calls(read(), change)
    if name:
        assert everything(project / name) == before
    await harness.restart()
    await harness.session.undo()
    assert everything(project / "a") == before


async def test_a_file_does_not_gain_its_folders_access_list(run_calls, project):
    write_files(project, {"a": "old\n"})
    before = everything(project / "a")
    set_attribute(project, "system.posix_acl_default", ACCESS_LIST)
    await run_calls(edit("old", "new"))
    assert everything(project / "a") == before


async def test_a_move_keeps_the_files_other_names_and_its_time(run_calls, project):
    write_files(project, {"a": "old\n"})
    (project / "twin").hardlink_to(project / "a")
    os.utime(project / "a", (1, 1))
    await run_calls(Call("remove", filePath="a", moveTo="b"))
    assert (project / "b").samefile(project / "twin")
    assert (project / "b").stat().st_mtime == 1
