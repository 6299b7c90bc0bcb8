"""Undo and revert destroy nothing for good, and name whatever they leave half done."""

import os
import shutil
import time

import pytest

from keel.api import HunkFilter
from keel.changes import current
from keel.changes.scanning import scanner
from keel.conversation.errors import KeelError
from tests.support.changes import TEXT, bash, commit, edit, git, replace_in, tree
from tests.support.harness import write_files


@pytest.mark.parametrize(
    "command",
    ["mkdir d; cp big d/; rm big", "gzip big", "cp big new", "mv big small", "cat big >> small"],
)
async def test_no_copy_of_a_large_file_is_removed(
    harness, turn, undo, project, monkeypatch, command
):
    for module in (scanner, current):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 100)
    write_files(project, {"big": "b" * 101, "small": "s"})
    await turn(bash(command))
    after = tree(project)
    assert {conflict.can_force for conflict in (await undo()).conflicts} == {False}
    assert (await undo(force=True)).is_blocked
    assert (await undo(skip_conflicts=True)).conflicts
    assert tree(project) == after


async def test_revert_names_a_large_file_that_is_gone_and_spares_its_archive(
    harness, turn, project, monkeypatch
):
    for module in (scanner, current):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 100)
    write_files(project, {"big": "b" * 101})
    await turn(bash("gzip big"))
    result = await harness.keel.changes.revert()
    assert [conflict.path.name for conflict in result.conflicts] == ["big", "big.gz"]
    assert list(tree(project)) == ["big.gz"]


async def test_redo_takes_back_reverts_and_undos_in_order(harness, turn, undo, pending, a, project):
    await turn(edit("line 2", "x"), edit("line 9", "y"), bash("echo new > b; mv a c"))
    await turn(bash("echo later > d"))
    states = []
    for step in (
        lambda: harness.keel.changes.revert(HunkFilter(path="c", line=9)),
        undo,
        harness.keel.changes.revert,
    ):
        states.append((tree(project), await pending()))
        await step()
    await harness.restart()
    for state in reversed(states):
        await (await harness.keel.undo_order.session_to_redo()).redo()
        assert (tree(project), await pending()) == state
    with pytest.raises(KeelError, match="nothing to redo"):
        await harness.session.redo()
    await harness.keel.changes.revert()
    await turn()
    with pytest.raises(KeelError, match="nothing to redo"):
        await harness.session.redo()


@pytest.mark.parametrize("by_hand", [False, True])
async def test_a_redo_that_writes_nothing_still_settles_the_revert(harness, turn, a, by_hand):
    await turn(edit("line 2", "agent"))
    await harness.keel.changes.revert()
    replace_in(a, "line 2\n", "agent\n" if by_hand else "user\n")
    assert (await harness.session.redo(skip_conflicts=True)).files == ()
    with pytest.raises(KeelError, match="nothing to redo"):
        await harness.session.redo()


@pytest.mark.parametrize("command", ["rm .env", "mv .env .env.old"])
async def test_force_spares_an_ignored_file_that_restore_overwrites(
    harness, turn, undo, a, project, command
):
    write_files(project, {".gitignore": ".env*\n", ".env": "old\n"})
    commit(project)
    await turn(edit("line 2", "agent"), bash(command))
    write_files(project, {".env": "mine\n"})
    replace_in(a, "agent", "user")
    assert [conflict.path for conflict in (await undo()).conflicts] == [a]
    [left] = (await undo(force=True)).left
    assert (a.read_text(), left.path.read_text()) == (TEXT, "mine\n")
    await harness.session.restore(".env")
    assert left.path.read_text() == "old\n"


async def test_a_file_that_is_deleted_and_written_again_is_one_edit(
    harness, turn, undo, pending, a, project
):
    (project.parent / "new").write_text(TEXT.replace("line 2\n", "x\n").replace("line 9", "y"))
    await turn(bash("rm a"), bash("cp ../new a"))
    a.write_text(a.read_text() + "mine\n")
    assert await pending() == {"a": [("line 2\n", "x\n"), ("line 9\n", "y\n")]}
    await harness.keel.changes.revert(HunkFilter(path="a", line=2))
    assert await pending() == {"a": [("line 9\n", "y\n")]}
    await harness.keel.changes.keep(HunkFilter(path="a", line=9))
    assert await pending() == {}
    await undo()
    assert a.read_text() == TEXT + "mine\n"


async def test_review_shows_the_deletion_of_a_new_file_that_the_user_added_to(
    harness, turn, undo, pending, project
):
    await turn(bash("echo agent > n"))
    write_files(project, {"n": "agent\nmine\n"})
    await turn(bash("rm n"))
    assert await pending() == {"n": [("agent\nmine\n", "")]}
    assert "had someone else's edits when the agent deleted it" in str(await undo(to=0))
    await harness.keel.changes.revert()
    assert (project / "n").read_text() == "agent\nmine\n"


async def test_undo_follows_a_move_but_not_a_copy(turn, undo, a, project):
    await turn(bash("echo agent >> a"))
    shutil.copy(a, backup := project / "backup")
    os.utime(backup, (time.time() + 1,) * 2)
    a.rename(away := project.parent / "away")
    assert (await undo()).is_blocked
    moved = away.rename(project / "moved")
    assert "Followed a to moved" in str(await undo())
    assert (moved.read_text(), backup.read_text()) == (TEXT, TEXT + "agent\n")


async def test_undo_names_a_new_file_that_is_no_longer_there(turn, undo, project):
    await turn(bash("mkdir src; echo new > src/n"))
    (project / "src").rename(project / "lib")
    assert "src/n is no longer there" in str(await undo())


async def test_only_a_stash_of_the_file_itself_blocks_undo(turn, undo, a, project):
    write_files(project, {"b": "b\n"})
    commit(project)
    await turn(edit("line 2", "agent"), bash("echo new > n"))
    write_files(project, {"a": TEXT, "b": "mine\n"})
    git(project, "stash", "--include-untracked")
    assert [conflict.path.name for conflict in (await undo()).conflicts] == ["n"]


async def test_undo_in_a_fork_names_the_session_that_has_the_changes(harness, turn, undo, a):
    await turn(edit("line 2", "agent"))
    fork = await harness.keel.sessions.fork(harness.session_id)
    assert f"keel undo --session {harness.session_id} --to 0 --files" in str(await fork.undo())
    assert (await undo()).notes == []


async def test_an_undo_that_another_overtakes_goes_on_to_the_next_prompt(harness, turn, project):
    await turn(bash("touch first"))
    await harness.new_session()
    await turn(bash("touch second"))
    rivals = [harness.session]

    async def overtaken(session):
        while rivals:
            await rivals.pop().undo()
        return await session.undo()

    await harness.keel.undo_order.undo_latest(overtaken)
    assert tree(project) == {}
