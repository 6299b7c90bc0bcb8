"""An edit that was reported as made is in the file, whoever else writes. Cancel stops the rest."""

import asyncio
import os
import signal
import subprocess
import threading

import pytest

from keel.conversation.entries import ToolResult
from keel.conversation.events import EntryLogged
from keel.workspace.write_lock import write_lock
from tests.support.calls import edit, overwrite, patch
from tests.support.command import KEEL, start_keel
from tests.support.harness import until, write_files


def test_two_processes_lose_no_edit(model, project):
    def edit_own_lines(request):
        if request.results:
            return "Done."
        name = "left" if "Edit left" in request.text else "right"
        meeting.wait()
        return [edit(f"{name} {n} old", f"{name} {n} new") for n in range(40)]

    meeting = threading.Barrier(2, timeout=60)
    lines = (f"{name} {n} old\n" for name in ("left", "right") for n in range(40))
    write_files(project, {"a": "".join(lines)})
    model.default_reply = edit_own_lines
    runs = [
        subprocess.Popen(
            [*KEEL, "run", f"Edit {name}"],
            cwd=project,
            stdout=subprocess.DEVNULL,
            stdin=subprocess.DEVNULL,
        )
        for name in ("left", "right")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    results = [result for request in model.requests for result in request.results]
    made = results.count("Edited a.")
    assert made + sum("changed while" in result for result in results) == 80
    assert (project / "a").read_text().count("new") == made >= 40


async def test_an_edit_waits_for_another_writer_and_then_looks_again(harness, model, project):
    write_files(project, {"a": "one\ntwo\n"})
    model.script(edit("one", "1"), "Ok.")
    await harness.new_session()
    async with write_lock(project / "a"):
        await harness.send("Go.")
        await until((await harness.session.state()).changes.lock.locked)
        write_files(project, {"a": "one\n2\n"})
    await harness.wait()
    assert "changed while" in model.requests[-1].results[0]
    assert (project / "a").read_text() == "one\n2\n"
    assert await harness.keel.changes.pending() == []


async def test_a_writer_that_never_lets_go_is_named(harness, model, project, monkeypatch):
    monkeypatch.setattr("keel.workspace.write_lock.WAIT_SECONDS", 0.01)
    model.script(overwrite("new"), "Ok.")
    async with write_lock(project / "a"):
        await harness.run_turn()
    assert "Another program" in model.requests[-1].results[0]


async def test_a_save_during_the_write_is_not_overwritten(harness, model, project, monkeypatch):
    def save_then_sync(descriptor, fsync=os.fsync):
        write_files(project, {"a": "one\nsaved by the user\n"})
        fsync(descriptor)

    write_files(project, {"a": "one\n"})
    monkeypatch.setattr(os, "fsync", save_then_sync)
    model.script(edit("one", "1"), "Ok.")
    await harness.run_turn()
    assert "changed while" in model.requests[-1].results[0]
    assert [path.read_text() for path in project.iterdir()] == ["one\nsaved by the user\n"]


async def test_cancel_takes_effect_before_the_next_call(harness, model, project):
    def cancel_after_the_third(event):
        if isinstance(event, EntryLogged) and len(list(project.iterdir())) == 3 and not cancels:
            cancels.append(asyncio.ensure_future(harness.cancel()))

    cancels = []
    harness.keel.events.subscribe(cancel_after_the_third)
    model.script([overwrite("x", f"{number}") for number in range(100)])
    await harness.send("Go.")
    assert (await harness.wait()).outcome == "cancelled"
    assert len(list(project.iterdir())) == 3
    statuses = [result.status for result in await harness.entries(ToolResult)]
    assert statuses == ["done"] * 3 + ["cancelled"] * 97


def test_ctrl_c_stops_a_reply_of_many_writes(model, project):
    model.script([overwrite("x", f"{number}") for number in range(1000)])
    run = start_keel("run", "Go.", cwd=project)
    while not (project / "2").exists():
        assert run.poll() is None
    run.send_signal(signal.SIGSTOP)
    os.waitpid(run.pid, os.WUNTRACED)
    made = len(list(project.glob("[0-9]*")))
    run.send_signal(signal.SIGINT)
    run.send_signal(signal.SIGCONT)
    assert run.wait() == 130
    assert len(list(project.iterdir())) <= made + 2


@pytest.mark.parametrize("can_save", [False, True])
async def test_a_cancelled_patch_leaves_no_file_changed(open_harness, model, project, can_save):
    names = [f"{number:02}" for number in range(50)]
    write_files(project, dict.fromkeys(names, "old\n"))
    model.script(patch(*(f"*** Update File: {name}\n-old\n+new" for name in names)))
    harness = open_harness(can_save=can_save)
    await harness.send("Go.")
    while (project / "03").read_text() == "old\n":
        await asyncio.sleep(0)
    await harness.cancel()
    assert {path.read_text() for path in project.iterdir()} == {"old\n"}
