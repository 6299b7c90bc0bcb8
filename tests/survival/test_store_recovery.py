"""A store with a damaged page, and one that was read-only for a while."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from keel.conversation.entries import Prompt
from keel.locations import data_folder
from keel.store.errors import StoreError
from keel.store.health import describe_store_health
from keel.store.search import search_sessions
from keel.store.store import Store
from tests.support.harness import write_files
from tests.support.model import Call
from tests.survival.test_store_faults import set_aside, sql

PAGE, NOBODY = 4096, 65534


def damage(page):
    with (data_folder() / "keel.db").open("r+b") as file:
        file.seek(page * PAGE)
        file.write(b"?" * PAGE)


def page_with(marker):
    return (data_folder() / "keel.db").read_bytes().index(marker) // PAGE


def fill(project, sessions=6, prompts=30):
    """Fill the store with sessions, and return the texts of each."""
    texts = {}
    with closing(Store()) as store:
        for number in range(sessions):
            session = store.create_session(project).id
            texts[session] = [f"topic{number} <{number}.{n}> " + "x" * 300 for n in range(prompts)]
            store.enqueue_prompt(session, Prompt(f"Title{number}", "build", "m"), "now")
            with store.transaction():
                store.remove_from_inbox(store.inbox(session))
                for position, text in enumerate(texts[session]):
                    store.add_entry(session, Prompt(text, "build", "m", position=position))
    return texts


def read_all(project):
    with closing(Store()) as store:
        listed = store.sessions(project, 100)
        return {info.id: [entry.text for entry in store.entries(info.id)] for info in listed}


@pytest.mark.parametrize(("session", "prompt"), [(0, 0), (2, 15), (5, 29)])
async def test_a_damaged_page_costs_only_its_session(project, session, prompt):
    texts = fill(project)
    damage(page_with(f"<{session}.{prompt}>".encode()))
    before = (data_folder() / "keel.db").read_bytes()
    with pytest.raises(StoreError, match=rf'\(5\).*"Title{session}"'):
        read_all(project)
    del texts[list(texts)[session]]
    assert read_all(project) == texts
    assert (set_aside() / "keel.db").read_bytes() == before
    assert sql("PRAGMA integrity_check") == [("ok",)]
    with closing(Store()) as store:
        assert [
            len(await search_sessions(store, word, None, 9)) for word in ("topic1", "Title3")
        ] == [1, 1]


@pytest.mark.parametrize("tree", ["session", "entry_session_id_position", "session_folder_updated"])
def test_a_damaged_index_or_list_of_sessions_costs_none(project, tree):
    texts = fill(project)
    [(page,)] = sql(f"SELECT rootpage FROM sqlite_master WHERE name = '{tree}'")
    damage(page - 1)
    with pytest.raises(StoreError, match=r"could be read \(6\)"):
        read_all(project)
    assert read_all(project) == texts
    assert sql("SELECT title FROM session ORDER BY 1") == [(f"Title{n}",) for n in range(6)]


def test_a_truncated_store_keeps_its_older_sessions(project):
    texts = fill(project)
    os.truncate(data_folder() / "keel.db", page_with(b"<5.15>") * PAGE)
    texts.popitem()
    assert read_all(project) == texts


async def test_an_open_session_goes_on_and_undoes_after_another_is_lost(model, harness, project):
    damaged = next(iter(fill(project)))
    damage(page_with(b"<0.15>"))
    write_files(project, {"a.txt": "old\n"})
    model.script(Call("edit", filePath="a.txt", oldString="old", newString="new"), "One.", "Two.")
    await harness.run_turn("First.")
    with pytest.raises(StoreError, match="set aside"):
        await harness.runtime.session(damaged)
    await harness.run_turn("Second.")
    assert "First." in model.requests[-1].text
    await harness.session.undo(to=0)
    assert (project / "a.txt").read_text() == "old\n"


def test_a_copy_that_cannot_be_made_leaves_the_store_in_place(project, monkeypatch):
    texts = fill(project)
    damage(page_with(b"<5.15>"))

    def full_disk(damaged, new):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("keel.store.database.salvage", full_disk)
        with pytest.raises(StoreError, match="disk has room"):
            read_all(project)
    with pytest.raises(StoreError, match="set aside"):
        read_all(project)
    texts.popitem()
    assert read_all(project) == texts


@pytest.fixture
def path(monkeypatch):
    """A store in a folder that an ordinary user can reach, which pytest's own is not."""
    folder = Path(tempfile.mkdtemp())
    monkeypatch.setenv("KEEL_STORE_DIR", str(folder))
    Store().close()
    if os.getuid() == 0:
        for file in (folder, *folder.iterdir()):
            os.chown(file, NOBODY, -1)
    yield folder / "keel.db"
    shutil.rmtree(folder)


@contextmanager
def ordinary_user():
    """Run as an ordinary user, because file modes do not apply to root."""
    if os.getuid() != 0:
        yield
        return
    os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


@pytest.mark.parametrize("restarts", [True, False])
def test_a_store_that_was_read_only_recovers(path, restarts):
    with ordinary_user():
        path.chmod(0o400)
        store = Store()
        with pytest.raises(StoreError, match=r"keel\.db can be written"):
            store.create_session(path.parent)
        with pytest.raises(StoreError, match=r"keel\.db cannot be written"):
            describe_store_health()
        if restarts:
            store.close()
        path.chmod(0o600)
        assert "keel.db-shm" in describe_store_health()
        with closing(Store() if restarts else store) as store:
            assert store.session(store.create_session(path.parent).id)
        assert describe_store_health().endswith(" MB.")


@pytest.mark.parametrize("name", ["locks", "locks/0123456789ab.lock", "keel.db-wal"])
def test_the_doctor_names_a_file_that_keel_does_not_mend(path, name):
    file = path.parent / name
    if name == "keel.db-wal":
        if os.getuid() != 0:
            pytest.skip("Only root can make a file of another user.")
        file.touch(mode=0o644)
    with ordinary_user():
        if name != "keel.db-wal":
            write_files(path.parent, {"locks/0123456789ab.lock": ""})
            file.chmod(0o500)
        with pytest.raises(StoreError, match=f"{file} cannot be written"):
            describe_store_health()
        with suppress(PermissionError):
            file.chmod(0o700)
