"""No crash, Stop, full disk or damaged copy leaves an undo half done or a change hidden."""

import asyncio
import errno
import os
import shutil
import subprocess
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

from keel.api import KeelError
from keel.changes.scanning.scanner import Scanner
from keel.conversation.entries import Prompt, ToolResult
from keel.locations import data_folder
from keel.store.contents import Contents, content_digest
from keel.store.errors import StoreError
from keel.store.snapshot import Snapshot
from keel.store.store import Store
from tests.support.command import start_keel
from tests.support.file_tree import file_tree
from tests.support.harness import until, write_files
from tests.support.model import Call
from tests.support.processes import Process

FILES = {name: f"{name}\n" for name in ("changed", "moved", "mine", "sub/deleted", "sub/stays")}
CHANGE = "echo more >> changed; mv moved elsewhere; rm sub/deleted; echo new > created"
CHANGED = {"changed", "moved", "elsewhere", "deleted", "created"}
CHANGE_AND_HANG = f"{CHANGE}; touch ../ready; sleep 100"


def bash(command):
    return Call("bash", command=command)


@pytest.fixture
def original(project):
    write_files(project, FILES)
    return file_tree(project)


@pytest.fixture
def pause_scan(monkeypatch):
    """Holds up the first scan for which `when` is true, until the test lets it go."""
    reached, released, scan = threading.Event(), threading.Event(), Scanner.scan

    def pause_scan(when):
        def paused(self, *arguments):
            if when():
                reached.set()
                released.wait()
            return scan(self, *arguments)

        monkeypatch.setattr(Scanner, "scan", paused)
        return reached, released

    yield pause_scan
    released.set()


async def prompts(harness):
    return [prompt.text for prompt in await harness.entries(Prompt)]


async def stop_during_scan(harness, reached, released):
    await until(reached.is_set)
    task = (await harness.runtime.runner(harness.session_id))._task
    stopping = asyncio.create_task(harness.cancel())
    await until(lambda: task.cancelling() or task.done())
    await asyncio.sleep(0)
    released.set()
    await stopping
    assert (await harness.wait()).outcome == "cancelled"


async def test_a_command_that_keel_died_in_is_undone_but_a_later_edit_is_left(
    model, harness, project
):
    write_files(project, FILES)
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "First"]):
        subprocess.run(["git", *arguments], cwd=project, check=True)
    original = file_tree(project)
    model.script(bash(CHANGE_AND_HANG))
    with start_keel("run", "--yes", "Change them.", cwd=project, process=Process) as process:
        try:
            await until((project.parent / "ready").exists)
        finally:
            process.kill()
    await until(lambda: any(data_folder().glob("locks/*.died")))
    [death], mine = data_folder().glob("locks/*.died"), project / "mine"
    while mine.stat().st_ctime_ns <= death.stat().st_mtime_ns:  # File times move in ticks.
        mine.write_text("after the crash\n")

    [harness.session_id] = [info.id for info in await harness.keel.sessions.recent()]
    undone = await harness.session.undo()
    assert [file.path for file in undone.left] == [mine]
    assert "Left mine as it is: another program may have changed it." in str(undone)
    original["mine"][1] = "after the crash\n"
    assert file_tree(project) == original  # This includes all of .git.


async def test_a_stopped_command_is_reported_and_undone(model, harness, project, original):
    model.script(bash(CHANGE_AND_HANG))
    await harness.send("Change them.")
    await until((project.parent / "ready").exists)
    await harness.cancel()
    [result] = await harness.entries(ToolResult)
    assert {Path(path).name for path in result.changed} == CHANGED
    await harness.session.undo()
    assert file_tree(project) == original


async def test_stop_during_the_checkpoint_after_a_command_loses_nothing(
    model, harness, project, original, pause_scan
):
    pause = pause_scan(when=(project / "created").exists)
    model.script(bash(f"{CHANGE}; echo finished"))
    await harness.send("Change them.")
    await stop_during_scan(harness, *pause)
    [result] = await harness.entries(ToolResult)
    assert "finished" in result.text and len(result.changed) == len(CHANGED)
    await harness.session.undo()
    assert file_tree(project) == original


async def test_stop_during_the_first_scan_runs_no_command(
    model, harness, project, original, pause_scan
):
    reached, released = pause_scan(when=lambda: True)
    model.script(bash(CHANGE))
    await harness.send("Change them.")
    await until(lambda: reached.is_set() and harness.editor.questions)
    await harness.cancel()
    assert file_tree(project) == original
    released.set()
    model.script(bash(CHANGE), "Ok.")
    await harness.run_turn()
    assert file_tree(project) != original
    await harness.session.undo()
    assert file_tree(project) == original


async def test_a_scan_that_could_not_save_its_snapshot_is_not_recorded_twice(
    model, harness, project, original, monkeypatch
):
    def commit(snapshot, real=Snapshot.commit):
        if (project / "created").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        real(snapshot)

    model.script(bash(CHANGE))
    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "commit", commit)
        assert "No space left" in await harness.run_failing_turn()
    undone = await harness.session.undo()
    assert (undone.conflicts, undone.left, file_tree(project)) == ((), (), original)


def fill_disk(patch, project):
    def fsync(descriptor, real=os.fsync):
        if os.fstat(descriptor).st_size == len(FILES["sub/deleted"]):
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    patch.setattr(os, "fsync", fsync)


def make_folder_unwritable(patch, project):
    """Modes do not stop root, as whom containers run the tests."""

    def open_file(path, flags, *more, real=os.open, **options):
        if flags & os.O_CREAT and os.fsdecode(path).startswith(str(project / "sub")):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, flags, *more, **options)

    patch.setattr(os, "open", open_file)


def fail_to_log(patch, project):
    patch.setattr(Store, "add_entry", Mock(side_effect=StoreError("The disk is full.")))


def fail_to_copy(patch, project):
    patch.setattr(Contents, "put", Mock(side_effect=StoreError("The disk is full.")))


@pytest.mark.parametrize("fault", [fill_disk, make_folder_unwritable, fail_to_log, fail_to_copy])
async def test_a_failed_undo_changes_nothing_and_its_retry_undoes_one_prompt(
    model, harness, project, original, monkeypatch, fault
):
    model.script(bash("echo first >> changed"), "Ok.", bash(CHANGE), "Ok.")
    await harness.run_turn("First.")
    after_first = file_tree(project)
    await harness.run_turn("Second.")
    after_second, pending = file_tree(project), await harness.keel.changes.pending()
    with monkeypatch.context() as patch, pytest.raises(KeelError, match=r"space|denied|full"):
        fault(patch, project)
        await harness.session.undo()
    assert (file_tree(project), await prompts(harness)) == (after_second, ["First.", "Second."])
    assert await harness.keel.changes.pending() == pending
    await harness.session.undo()
    assert (file_tree(project), await prompts(harness)) == (after_first, ["First."])


async def test_an_undo_that_could_not_be_rolled_back_is_settled_once_there_is_room(
    harness, run_calls, project, original, monkeypatch
):
    await run_calls(bash(CHANGE))
    changed = file_tree(project)
    with (
        monkeypatch.context() as patch,
        pytest.raises(KeelError, match=r"put back: .*created"),
    ):
        patch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        await harness.session.undo()
    await harness.keel.changes.pending()
    assert file_tree(project) == changed
    await harness.session.undo()
    assert file_tree(project) == original


SNAPSHOT_DAMAGE = {
    "deleted": "rm -r {0}",
    "overwritten": 'for file in {0}/*.db*; do yes | head -c 99999 > new; mv new "$file"; done',
    "emptied": 'for file in {0}/*.db*; do : > new; mv new "$file"; done',
}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("damage", SNAPSHOT_DAMAGE)
async def test_a_lost_snapshot_is_made_again(
    harness, run_calls, project, original, damage, restart
):
    await run_calls(bash("echo first >> changed"))
    if restart:
        await harness.restart()
    command = SNAPSHOT_DAMAGE[damage].format(data_folder() / "snapshots")
    subprocess.run(["sh", "-c", command], cwd=project.parent, check=True)
    assert "created" in await run_calls(bash(CHANGE))
    await harness.session.undo(to=0)
    assert file_tree(project) == original


@pytest.mark.parametrize("damage", SNAPSHOT_DAMAGE)
async def test_undo_says_if_the_snapshot_was_lost_during_a_command(
    harness, run_calls, project, original, damage
):
    command = SNAPSHOT_DAMAGE[damage].format(data_folder() / "snapshots")
    assert "finished" in await run_calls(bash(f"{CHANGE}; cd ..; {command}; echo finished"))
    assert "some changes may remain" in str(await harness.session.undo())


def stored_copy(text):
    digest = content_digest(text.encode())
    return data_folder() / "contents" / digest[:2] / digest[2:]


@pytest.mark.parametrize("left_over", [None, b"", b"garbage"])
async def test_a_file_whose_copy_is_lost_is_named_and_left(
    harness, run_calls, project, original, left_over
):
    await run_calls(bash(CHANGE))
    stored_copy(FILES["changed"]).unlink()
    if left_over is not None:
        stored_copy(FILES["changed"]).write_bytes(left_over)
    await harness.keel.changes.pending()
    assert (await harness.session.undo()).is_blocked
    result = await harness.session.undo(skip_conflicts=True)
    assert "changed cannot be restored, because Keel has no copy of it" in str(result)
    original["changed"][1] += "more\n"
    assert file_tree(project) == original


async def test_a_new_change_does_not_depend_on_a_lost_copy(harness, run_calls, project, original):
    await run_calls(bash(CHANGE))
    await harness.session.undo()
    for lose in (
        lambda: stored_copy(FILES["changed"]).write_bytes(b""),
        lambda: shutil.rmtree(data_folder() / "contents"),
    ):
        lose()
        await run_calls(bash(CHANGE))
        await harness.session.undo()
        assert file_tree(project) == original
