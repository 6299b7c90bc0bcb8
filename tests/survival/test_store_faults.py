import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.conversation.errors import KeelError
from keel.locations import data_folder, ensure_private_folder
from keel.store.errors import StoreError
from keel.store.store import Store
from keel.workspace.disk import write_atomically
from tests.lsp.conftest import start
from tests.support.command import keel
from tests.support.harness import write_files
from tests.support.lsp import lines, until
from tests.support.model import Call
from tests.survival.sizes import size

__all__ = ["start"]

GARBAGE = b"This is no database. " * 500


def sql(statement):
    with closing(sqlite3.connect(data_folder() / "keel.db", isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def set_aside():
    [folder] = data_folder().glob("damaged-*")
    return folder


async def still_answers(editor, project):
    write_files(project, {"AGENTS.md": "Use tabs.", "a.py": "x = 1\n"})
    uri = editor.open(project / "a.py")
    assert "AGENTS.md" in await editor.hover(uri, 0)
    assert await editor.actions(uri, lines(0, 0))
    lenses = types.CodeLensParams(types.TextDocumentIdentifier(uri))
    await editor.text_document_code_lens_async(lenses)


def damage_the_log():
    sql("PRAGMA wal_checkpoint(TRUNCATE)")
    [(page,)] = sql("SELECT rootpage FROM sqlite_master WHERE name = 'entry'")
    # In another process: closing the file here would drop this one's locks on it.
    script = f"f = open({str(data_folder() / 'keel.db')!r}, 'r+b'); f.seek({page - 1} * 4096); "
    subprocess.run([sys.executable, "-c", script + "f.write(b'?' * 4096)"], check=True)
    sql("UPDATE session SET created = created + 1")  # So that no server trusts its cache.


async def test_garbage_is_set_aside_whole_and_the_server_starts(model, start, project):
    write_files(
        ensure_private_folder(data_folder()),
        {"keel.db": GARBAGE, "keel.db-wal": b"wal", "keel.db-shm": b""},
    )
    editor = await start()
    await until(lambda: "set aside" in editor.shown_messages)
    assert str(set_aside()) in editor.shown_messages
    assert (set_aside() / "keel.db").read_bytes() == GARBAGE
    assert (set_aside() / "keel.db-wal").read_bytes() == b"wal"
    assert (set_aside() / "keel.db-shm").exists()
    await still_answers(editor, project)
    model.script("Fine.")
    assert (await editor.prompt())["outcome"] == "done"


def test_the_terminal_tells_of_a_store_that_was_set_aside(project):
    write_files(ensure_private_folder(data_folder()), {"keel.db": GARBAGE})
    ran = keel("sessions", cwd=project)
    assert (ran.returncode, ran.stderr.count(str(set_aside()))) == (0, 1)


async def test_damage_found_later_is_set_aside_once_under_two_servers(model, start, project):
    first, second = await start(), await start()
    model.default_reply = "Fine."
    model.allow_new_prefix(None)
    old = [(await editor.prompt("Before."))["session"] for editor in (first, second)]
    damage_the_log()
    with pytest.raises(JsonRpcException, match=r"damaged.*set aside"):
        await first.prompt()
    await still_answers(second, project)
    new = [(await editor.prompt("After."))["session"] for editor in (first, second)]
    assert "set aside" in second.shown_messages
    await second.shutdown_session()  # Closing the old file must not take the new one's WAL.
    assert {id for (id,) in sql("SELECT id FROM session")} == set(new)
    with closing(sqlite3.connect(set_aside() / "keel.db")) as damaged:
        assert {id for (id,) in damaged.execute("SELECT id FROM session")} == set(old)


async def test_one_unreadable_entry_costs_only_its_session(model, open_harness):
    first, second = open_harness(), open_harness()
    model.script("One.", "Two.")
    await first.run_turn()
    sql("UPDATE entry SET body = x'7b00' WHERE position = 0")
    with pytest.raises(KeelError, match=r"is damaged.*new session"):
        await second.runtime.session(first.session_id)
    await second.run_turn()


async def test_a_store_from_a_newer_keel_is_not_touched(model, start, project):
    ensure_private_folder(data_folder())
    sql("PRAGMA user_version = 999")
    path = data_folder() / "keel.db"
    before = path.read_bytes(), path.stat().st_mtime_ns
    editor = await start(initialization_options={"session": "0123456789ab"})
    with pytest.raises(JsonRpcException, match="newer Keel"):
        await editor.prompt()
    await still_answers(editor, project)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="It limits another process.")
async def test_a_server_that_cannot_write_says_so_and_recovers(model, start, project):
    editor = await start()
    model.script("One.", "Two.")
    session = (await editor.prompt())["session"]
    write_files(project, {"a.py": "x = 1\n"})
    usual = resource.prlimit(editor.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(editor.process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    with pytest.raises(JsonRpcException, match="disk has room"):
        await editor.prompt("Refused.")
    await still_answers(editor, project)
    resource.prlimit(editor.process.pid, resource.RLIMIT_FSIZE, usual)
    assert (await editor.prompt())["session"] == session


async def test_a_store_that_cannot_be_opened_is_named(model, start, project, home, monkeypatch):
    write_files(home, {"file": ""})
    monkeypatch.setenv("KEEL_STORE_DIR", str(home / "file/store"))
    editor = await start()
    with pytest.raises(JsonRpcException, match=r"file/store.*can be written"):
        await editor.prompt()
    await still_answers(editor, project)


async def test_a_read_only_store_can_be_read_and_refuses_a_prompt(model, harness):
    model.script("One.")
    await harness.run_turn()
    (await harness.runtime.store()).database.pragma("query_only", "on")
    with pytest.raises(StoreError, match=r"readonly.*can be written"):
        await harness.send("Refused.")
    assert (await harness.keel.sessions.totals(harness.session_id)).requests == 1
    assert "One." in await harness.keel.sessions.export(harness.session_id, "markdown")


@pytest.mark.parametrize("room", range(0, 64, size(7, 1)))
async def test_a_disk_that_fills_in_mid_turn_loses_no_edit(model, harness, project, room):
    path, before = project / "a.txt", "first\n" + "a line of filling\n" * 4000
    path.write_text(before)
    edit = Call("edit", filePath="a.txt", oldString="first", newString="second")
    moves = iter([Call("read", filePath="a.txt", limit=5), ["Well. " * 2000, edit]])
    model.default_reply = lambda _: next(moves, "Done. " * 2000)
    model.allow_new_prefix(None)
    database = (await harness.runtime.store()).database
    await harness.send("Edit it.")
    database.pragma("max_page_count", database.pragma("page_count") + room)
    ended = await harness.wait()
    assert ended.outcome == "done" or "disk is full" in ended.message
    assert ended.outcome == "failed" or room > 20

    database.pragma("max_page_count", 2**30)
    await harness.run_turn()
    assert path.read_text() in (before, before.replace("first", "second"))
    await harness.session.undo(to=0)
    assert path.read_text() == before


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_file_that_does_not_fit_stays_as_it_was(project, is_linked):
    (path := project / "a.txt").write_text("old")
    if is_linked:
        (project.parent / "other-name").hardlink_to(path)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
        try:
            write_atomically(path, b"new" * 100)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert [file.read_text() for file in project.iterdir()] == ["old"]


def test_the_place_and_the_journal_mode_can_be_set(tmp_path, monkeypatch):
    monkeypatch.setenv("KEEL_STORE_DIR", str(tmp_path / "local"))
    for given, mode in (("", "wal"), ("delete", "delete"), ("", "delete"), ("WAL", "wal")):
        monkeypatch.setenv("KEEL_JOURNAL_MODE", given)
        with closing(Store()) as store:
            assert store.database.pragma("journal_mode") == mode
    assert (tmp_path / "local/keel.db").exists()
    assert not data_folder().exists()


@pytest.mark.parametrize("name", ["KEEL_STORE_DIR", "KEEL_JOURNAL_MODE"])
def test_a_wrong_value_is_named(monkeypatch, name):
    monkeypatch.setenv(name, "off")
    with pytest.raises(StoreError, match=name):
        Store()
