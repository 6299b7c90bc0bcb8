import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from keel.conversation.entries import Failure, Prompt, Reply, Rewind, Todo, Todos, ToolResult
from keel.conversation.parts import Media, Reasoning, Text, ToolCall
from keel.conversation.usage import Finish, Usage
from keel.store.errors import StoreError
from keel.store.log import SessionBusyError, SessionLog
from keel.store.outputs import OutputFiles, delete_expired_outputs
from keel.store.store import Store
from tests.support.harness import until


@pytest.fixture
def store():
    store = Store()
    yield store
    store.close()


@pytest.fixture
def log(store, project):
    log = SessionLog(store, store.create_session(project).id, lambda entry: None)
    log.lock()
    yield log
    log.unlock()


def prompt(text):
    return Prompt(text, "build", "a/b")


def rows(store, table):
    with sqlite3.connect(store.folder / "keel.db") as connection:
        return connection.execute(f"SELECT * FROM {table}").fetchall()


def test_the_store_is_private_to_the_user(store, log):
    assert stat.S_IMODE(store.folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in store.folder.glob("keel.db*")} == {0o600}


def test_entries_come_back_as_they_were_and_in_pages(store, log):
    image = Media("a.png", "image/png", b"\x89\0")
    log.append(prompt("Hi 😀"), ToolResult("c", "done", "ok", (image,)))
    log.append(Todos((Todo("Ship", "pending"),)), Failure("No."))
    assert store.entries(log.session) == log.entries
    assert store.entries(log.session, start=1, limit=2) == log.entries[1:3]


def test_entries_and_the_inbox_change_together_or_not_at_all(store, log, monkeypatch):
    store.enqueue_prompt(log.session, prompt("Waiting"), "steer")
    inbox = store.inbox(log.session)

    def take():
        store.remove_from_inbox(inbox)

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(store, "remove_from_inbox", Mock(side_effect=StoreError("The disk is full.")))
        log.append(inbox[0].prompt, Failure("Failed."), along_with=take)
    assert (store.entries(log.session), log.entries) == ([], [])
    log.append(inbox[0].prompt, along_with=take)
    assert store.inbox(log.session) == []


def test_rewind_and_redo_only_choose_a_position(store, log):
    log.append(prompt("0"), prompt("1"), Rewind(0, "undo"), prompt("3"))
    assert [entry.text for entry in log.branch] == ["0", "3"]
    log.append(Rewind(1, "redo"))
    assert [entry.text for entry in SessionLog(store, log.session, print).branch] == ["0", "1"]


async def test_streamed_text_reaches_the_store_by_itself_and_is_never_rewritten(store, log):
    def stored():
        return [part for reply in store.entries(log.session) for part in reply.parts]

    log.begin_reply(Reply("a/b"))
    log.stream(Reasoning("Hm"))
    await until(lambda: stored() == [Reasoning("Hm")])
    first_row = rows(store, "entry")
    log.stream(Reasoning(".", {"signature": "s"}))
    log.stream(Text("Hel"))
    await until(lambda: stored()[-1] == Text("Hel"))
    log.stream(Text("lo"))
    log.stream(ToolCall("c", "read", "{}"))
    log.finish_reply(Finish("done", Usage(fresh=1)))
    assert stored()[:2] == [Reasoning("Hm.", {"signature": "s"}), Text("Hello")]
    assert store.entries(log.session) == log.entries
    assert rows(store, "entry") == first_row


async def test_deleting_a_session_deletes_all_of_its_data(store, log, project):
    kept = store.create_session(project).id
    store.enqueue_prompt(kept, prompt("Kept"), "steer")
    store.enqueue_prompt(log.session, prompt("Gone"), "queue")
    log.begin_reply(Reply("a/b"))
    log.stream(Text("Gone"))
    await until(lambda: store.entries(log.session))
    log.finish_reply(Finish("done"))
    output = OutputFiles(log.session).new_path()
    output.write_text("Gone")
    store.delete_session(log.session)
    assert [len(rows(store, name)) for name in ("session", "entry", "part", "inbox")] == [
        1,
        0,
        0,
        1,
    ]
    assert not output.exists()


def test_sessions_are_listed_by_folder_the_last_used_first(store, project):
    first, second, _unprompted = (store.create_session(project).id for _ in range(3))
    store.enqueue_prompt(store.create_session(project.parent).id, prompt("Elsewhere"), "steer")
    for session, text in ((first, "One\n  two"), (second, "Second"), (first, "Later")):
        store.enqueue_prompt(session, prompt(text), "steer")
    assert [info.title for info in store.sessions(project, 5)] == ["One two", "Second"]
    assert [info.id for info in store.sessions(project, 1, offset=1)] == [second]


def test_only_one_holder_can_run_a_session(store, log):
    with pytest.raises(SessionBusyError):
        SessionLog(store, log.session, print).lock()


def test_stores_that_open_together_migrate_once():
    with ThreadPoolExecutor() as pool:
        stores = list(pool.map(lambda _: Store(), range(4)))
    names = [row[1] for row in rows(stores[0], "schema_migration")]
    assert names[0] == "0001_sessions"
    assert len(names) == len(set(names))
    for store in stores:
        store.close()


def test_a_store_from_a_newer_keel_is_left_alone(store):
    with sqlite3.connect(store.folder / "keel.db") as connection:
        connection.execute("PRAGMA user_version = 999")
    with pytest.raises(StoreError, match="newer Keel"):
        Store()


def test_managed_outputs_are_kept_for_seven_days(monkeypatch):
    output = OutputFiles("s").new_path()
    output.write_text("x")
    written = output.stat().st_mtime
    for days, is_kept in ((6.9, True), (7.1, False)):
        monkeypatch.setattr("time.time", lambda days=days: written + days * 86_400)
        delete_expired_outputs()
        assert output.exists() == is_kept
