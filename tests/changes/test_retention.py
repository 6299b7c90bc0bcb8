"""The copies that undo needs are private, and are kept only so long and up to a size."""

import os
import random
import stat
import time

import pytest

from keel.api import HunkFilter
from keel.changes.retention import RECORD_DAYS, RETENTION_DAYS
from keel.locations import data_folder
from keel.store.change_types import Marks
from keel.store.contents import content_digest
from tests.support.calls import overwrite, read
from tests.support.changes import commit, git
from tests.support.harness import write_files
from tests.support.model import Call
from tests.support.stored import files_without_secrets


def bash(command):
    return Call("bash", command=command)


def digests(*texts):
    return {content_digest(text.encode()) for text in texts}


async def stored(harness):
    return set((await harness.runtime.changes()).contents.digests())


@pytest.fixture
def clean_up_after(harness, monkeypatch):
    async def clean_up_after(days):
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + days * 86_400)
        await (await harness.runtime.changes()).delete_expired()

    return clean_up_after


@pytest.fixture
def open_umask():
    previous = os.umask(0)
    yield
    os.umask(previous)


async def test_only_the_user_can_read_the_copies(
    harness, run_calls, project, tmp_path, monkeypatch, open_umask
):
    (store := tmp_path / "shared").mkdir(mode=0o777)
    monkeypatch.setenv("KEEL_STORE_DIR", str(store))
    await harness.restart()
    write_files(project, {"a": "old\n"})
    await run_calls(bash("echo new > a"), overwrite("b\n", "b"))
    (await harness.runtime.changes()).save_copy(project / "a", b"new\n")
    folders = [store / "contents", store / "snapshots"]
    paths = [*folders, *(path for folder in folders for path in folder.rglob("*"))]
    assert {"a", "copies"} < {path.name for path in paths} and any(store.glob("snapshots/*-wal"))
    open_to_others = [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077]
    assert [path for path in open_to_others if path.suffix != ".lock"] == []


@pytest.mark.parametrize("is_in_project", [False, True])
async def test_the_model_cannot_read_the_copies_unasked(
    harness, model, run_calls, project, monkeypatch, is_in_project
):
    store = project / "store" if is_in_project else data_folder()
    monkeypatch.setenv("KEEL_STORE_DIR", str(store))
    await harness.restart()
    write_files(project, {".env": "KEY=hunter2\n"})
    await run_calls(bash("rm .env"))
    copy = (await harness.runtime.changes()).save_copy(project / "plain.txt", b"KEY=hunter2\n")
    [snapshot] = store.glob("snapshots/*.db")
    harness.editor.refuse(note="Not that.")
    await run_calls(
        read(str(copy)),
        Call("grep", pattern="KEY=", path=str(copy.parent)),
        Call("grep", pattern="KEY=", path=str(store)),
        Call("grep", pattern="KEY="),
        bash(f"cat {copy}"),
        bash(f"grep -a KEY= {snapshot}"),
        bash(f"grep -ra KEY= {store}"),
        bash("grep -ra KEY= ."),
        bash("rg -a KEY="),
    )
    assert not any("hunter2" in request.text for request in model.requests)


@pytest.mark.parametrize("ignored", ["", ".env\n"])
async def test_a_secret_file_is_named_but_its_contents_go_nowhere(
    harness, model, run_calls, project, ignored
):
    write_files(project, {".gitignore": ignored, ".env": "A=hunter2\n", "id_rsa": "hunter2\n"})
    result = await run_calls(bash("tr A B < .env > ../new; cat ../new > .env; rm id_rsa"))
    assert "id_rsa" in result and ".env" in result
    await harness.keel.changes.revert(HunkFilter(path="id_rsa"), "I need it.")
    await run_calls(bash("mv .env prod.env"))
    await harness.session.undo(to=0, conversation=False)
    model.script("Ok.")
    await harness.run_turn()
    # A command's edit of an ignored file is only listed.
    assert (project / ".env").read_text() == ("B=hunter2\n" if ignored else "A=hunter2\n")
    assert not any("hunter2" in request.text for request in model.requests)
    assert not any(b"hunter2" in path.read_bytes() for path in files_without_secrets())


async def test_a_file_that_a_rule_hides_is_only_counted(run_calls, project, configure):
    configure(permission={"read": {"*.private": "deny"}})
    write_files(project, {"plans.private": "plans\n", "script": "rm *.private; touch made\n"})
    assert (await run_calls(bash("sh script"))).endswith("Files changed: made (new), 1 more")


async def test_old_copies_expire_unless_they_await_review(
    harness, run_calls, project, clean_up_after
):
    write_files(project, {"kept": "kept\n", "pending": "pending\n"})
    await run_calls(bash("echo 1 > kept; echo 2 > pending"))
    await harness.keel.changes.keep(HunkFilter(path="kept"))
    await clean_up_after(RETENTION_DAYS - 1)
    assert await stored(harness) == digests("kept\n", "pending\n", "1\n", "2\n")
    await clean_up_after(RETENTION_DAYS + 1)
    assert await stored(harness) == digests("pending\n", "2\n")
    undone = str(await harness.session.undo(skip_conflicts=True))
    assert "kept cannot be restored" in undone and "over 30 days old" in undone
    assert [(project / name).read_text() for name in ("kept", "pending")] == ["1\n", "pending\n"]


@pytest.mark.parametrize("has_commit", [False, True])
async def test_committed_changes_expire_though_nobody_reviews(
    harness, run_calls, project, clean_up_after, has_commit
):
    write_files(project, {"edited": "edited\n", "deleted": "deleted\n"})
    commit(project) if has_commit else git(project, "init", "-b", "main")
    await run_calls(bash("echo 1 > edited; rm deleted"))
    commit(project)
    await clean_up_after(RETENTION_DAYS + 1)
    assert await stored(harness) == set()


async def test_the_oldest_settled_copies_go_first_when_the_store_is_too_large(
    harness, run_calls, project, monkeypatch, clean_up_after
):
    files = {name: random.Random(name).randbytes(10_000) for name in ("pending", "old", "new")}
    write_files(project, files)
    for name in files:
        await run_calls(bash(f"rm {name}"))
    await harness.keel.changes.keep(HunkFilter(path=["old", "new"]))
    for budget, names in [(25_000, ["pending", "new"]), (0, ["pending"])]:
        monkeypatch.setattr("keel.changes.retention.MAX_BYTES", budget)
        await clean_up_after(0)
        assert await stored(harness) == {content_digest(files[name]) for name in names}
    assert len((await harness.session.undo(to=0, skip_conflicts=True)).conflicts) == 2
    assert {path.name: path.read_bytes() for path in project.iterdir()} == {
        "pending": files["pending"]
    }


async def test_old_records_are_deleted_except_what_review_needs(
    harness, run_calls, project, clean_up_after
):
    write_files(project, {"a": "a\n", "b": "b\n", "c": "c\n"})
    await run_calls(bash("mv a first"), bash("echo more >> b"), bash("mv b moved"), bash("rm c"))
    records = (await harness.runtime.changes()).records
    settled = [file.id for file in records.all_files() if file.path.name != "b"]
    records.set_marks(dict.fromkeys(settled, Marks("kept")))
    await clean_up_after(RECORD_DAYS - 1)
    assert len(records.all_files()) == 4
    await clean_up_after(RECORD_DAYS + 1)
    assert [file.path.name for file in records.all_files()] == ["b", "moved"]
    assert [file.path.name for file in await harness.keel.changes.pending()] == ["moved"]
    await harness.keel.changes.keep()
    await clean_up_after(RECORD_DAYS + 1)
    assert (records.all_files(), records.changes_of(harness.session_id)) == ([], [])
    assert "over 90 days old are not undone" in str(await harness.session.undo())


async def test_a_deleted_session_takes_only_its_own_copies(harness, run_calls, project):
    write_files(project, {"a": "first\n"})
    await run_calls(bash("echo shared > a"))
    deleted = harness.session_id
    copy = (await harness.runtime.changes()).save_copy(project / "a", b"first\n")
    await harness.new_session()
    await run_calls(bash("echo second > a"))
    await harness.keel.sessions.delete(deleted)
    assert await stored(harness) == digests("shared\n", "second\n") and not copy.exists()
    await harness.session.undo()
    assert (project / "a").read_text() == "shared\n"
