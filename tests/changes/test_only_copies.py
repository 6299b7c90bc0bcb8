"""Undo never deletes what a command only moved here, and names what it cannot bring back."""

import asyncio
import os

import pytest

from keel.birth_time import birth_time_ns
from keel.changes.scanning import arrivals, scanner
from tests.support.changes import TEXT, bash, commit, git, tree
from tests.support.harness import write_files


@pytest.fixture(autouse=True)
async def files(project, a):
    left_out = {"web/out/rows": "rows\n", "web/node_modules/x/index.js": "x\n", "../data": "data\n"}
    write_files(project, {".gitignore": "out\nnode_modules\n*.old\n", "web/page": "p\n"} | left_out)
    for name in (*left_out, "a"):
        os.utime(project / name, (1000.5, 1000.5))
    await asyncio.sleep(0.025)  # The files have to be a tick of the clock older than the command.


@pytest.mark.parametrize("how", ["undo", "revert"])
@pytest.mark.parametrize(
    "command",
    [
        "mv web/out results",
        "mv web/node_modules modules.old",
        "mv web/node_modules .",
        "mv web frontend",
        "mv lib lib2",
        "mv lib/.git lib/git",
    ],
)
async def test_a_left_out_folder_is_moved_back(harness, turn, undo, project, command, how):
    write_files(project, {"lib/x": "x\n"})
    commit(project / "lib")
    write_files(project, {"lib/x": "mine\n"})
    before = tree(project)
    await turn(bash(command))
    after = tree(project)
    result = await (undo() if how == "undo" else harness.keel.changes.revert())
    assert (tree(project), result.left, result.notes) == (before, (), [])
    assert git(project / "lib", "status", "--short") == "M x"
    if how == "undo":
        await harness.session.redo()
        assert tree(project) == after


@pytest.mark.parametrize("has_birth_times", [True, False])
@pytest.mark.parametrize(
    ("command", "name"),
    [("mv ../data .", "data"), ("mv web/out/rows y", "y"), ("mv ../data a", "a")],
)
async def test_a_file_that_was_moved_in_is_left_and_listed(
    harness, turn, undo, project, monkeypatch, command, name, has_birth_times
):
    if not has_birth_times:
        monkeypatch.setattr(arrivals, "birth_time_ns", lambda path: 0)
    await turn(bash(command))
    after = tree(project)
    await harness.keel.changes.revert()
    assert f"Left {name} as it is: it was moved here" in str(await undo())
    assert tree(project) == after


@pytest.mark.parametrize(
    "command",
    [
        "cp -p ../data copy",
        "tar cf - -C .. data | tar xf -; mv data renamed",
        "ln ../data link",
        "sed -i.bak s/absent/x/ a",
        "mv a b; seq 99 >> b; echo new > a",
    ],
)
async def test_a_file_that_only_looks_old_is_undone(turn, undo, project, command):
    if not birth_time_ns(project):
        pytest.skip("The file system keeps no birth times.")
    before = tree(project)
    await turn(bash(command))
    assert ((await undo()).left, tree(project)) == ((), before)


async def test_a_move_from_another_file_system_is_known_by_its_command(turn, undo, project):
    await turn(bash('mv() { cp -p "$1" "$2" && rm "$1"; }; mv ../data data'))
    assert [file.path.name for file in (await undo()).left] == ["data"]
    assert (project / "data").read_text() == "data\n"


async def test_edits_in_a_folder_that_was_left_out_go_back_with_it(turn, undo, project):
    before = tree(project)
    await turn(bash("mv web/out results"), bash("echo more >> results/rows; touch results/new"))
    assert ((await undo()).conflicts, tree(project)) == ((), before)


async def test_a_deleted_folder_is_named_and_not_taken_for_a_new_one(turn, undo, project):
    await turn(bash("rm -r web/out; mkdir new; touch new/file"))
    assert "deleted web/out, which Keel does not keep" in str(await undo())
    assert not (project / "new").exists()


async def test_a_file_that_was_made_unreadable_gets_its_mode_back(
    turn, undo, pending, a, monkeypatch
):
    def read_bytes(path):
        if not path.stat().st_mode & 0o400:
            raise PermissionError
        return real_read_bytes(path)

    # The superuser could read it anyway.
    real_read, real_read_bytes = scanner._read, type(a).read_bytes
    monkeypatch.setattr(
        scanner, "_read", lambda p, s: real_read(p, s) if s.st_mode & 0o400 else None
    )
    monkeypatch.setattr(type(a), "read_bytes", read_bytes)
    a.chmod(0o644)
    await turn(bash("chmod 000 a"))
    [[hunk]] = (await pending()).values()
    assert hunk.startswith("mode 644")
    await undo()
    assert (a.stat().st_mode & 0o777, a.read_text()) == (0o644, TEXT)
