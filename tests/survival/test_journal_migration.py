"""Converts the journal in stores/journal/release-0.2.0.zip, which that release wrote.

Each file is named for its case. The session "turns" made four turns, undid three and redid one.
The rows of the session "crashed" were then set back to intended, as a kill leaves them.
"""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from keel.api import HunkFilter
from keel.store.contents import Contents
from keel.store.database import store_path
from keel.store.errors import StoreError
from keel.store.store import Store
from tests.survival.test_store_fixtures import unpack

ARCHIVE = Path(__file__).with_name("stores") / "journal" / "release-0.2.0.zip"
KEY = "example-key-0123456789abcdef"
PENDING = {
    "branches": [("three\n", "main\n")],
    "empty": [("", "")],
    "landed": [("one\n", "two\n")],
    "marked": [("one\n", "two\n")],
    "masked": [("one\n", "two\n")],
    "moved-to": [("", "")],
    "nested": [("three\n", "3\n4\n")],
    "reencoded": [("морж\n", "кит\n")],
    "script": [("#!/bin/sh\n", "")],
    "shared": [("one\n", "second\n")],
    "typed": [("two\n", "agent and user\n")],
    "utf-16": [("one\r\n", "two\r\n")],
}


def sql(statement, *values):
    with closing(sqlite3.connect(store_path())) as database, database:
        return database.execute(statement, values).fetchall()


def files(project):
    return {p.name: p.read_bytes().decode("latin-1") for p in project.iterdir() if p.is_file()}


async def pending(harness):
    listed = await harness.keel.changes.pending()
    return {file.name: [(hunk.old, hunk.new) for hunk in file.hunks] for file in listed}


@pytest.fixture
def then(project):
    """Installs the store as if it had been written in this project."""
    facts = unpack(ARCHIVE, project)
    sql("UPDATE session SET folder = ?", os.fsencode(project))
    moved = "CAST(replace(CAST(path AS TEXT), ?, ?) AS BLOB)"
    sql(f"UPDATE journal SET path = {moved}", facts["folder"], str(project))
    return facts


async def test_review_shows_what_was_pending(then, open_harness, project):
    harness = open_harness()
    assert await pending(harness) == PENDING
    listed = {file.name: file for file in await harness.keel.changes.pending()}
    assert [name for name, file in listed.items() if file.hunks[0].edited] == ["typed"]
    assert listed["moved-to"].moved_from == project / "moved-from"
    assert listed["shared"].newest_session == then["sessions"]["second"]
    assert harness.notices == [
        f"A change to {project / 'crashed'} was interrupted, and was not made.",
        f"A change to {project / 'landed'} was interrupted, and was made.",
    ]
    assert not sql("SELECT 1 FROM sqlite_master WHERE name = 'journal'")

    names = ["masked", "reencoded", "shared"]
    await harness.keel.changes.revert(HunkFilter(path=[project / name for name in names]))
    assert (project / "masked").read_text() == f"key = {KEY}\none\n"
    assert (project / "reencoded").read_bytes() == "\n".join(["зоопарк", "морж", ""]).encode(
        "cp1251"
    )
    assert (project / "shared").read_text() == "one\ntwo\nthree\n"


async def test_hunks_come_back_with_their_branch_or_buffer(then, open_harness, project):
    harness = open_harness()
    for command in ("checkout branches", "switch side", "checkout stash -- branches"):
        subprocess.run(["git", *command.split()], cwd=project, check=True, capture_output=True)
    harness.editor.type(project / "unsaved", "buffer\ntwo\nthree\ntyped\n")
    hunks = await pending(harness)
    assert (hunks["branches"], hunks["unsaved"]) == ([("one\n", "side\n")], [("one\n", "buffer\n")])


async def test_redo_and_undo_give_the_exact_bytes(then, open_harness, project):
    harness, by_turn = open_harness(session=then["sessions"]["turns"]), then["files_by_turn"]
    await (await harness.runtime.changes()).delete_expired()
    for expected in by_turn[3:]:
        assert not (await harness.session.redo()).conflicts
        assert files(project) == expected
    assert (await pending(harness))["nested"] == [("two\n", "2\n"), ("three\n", "3\nfour\n")]
    for expected in reversed(by_turn[:-1]):
        assert not (await harness.session.undo()).conflicts
        assert files(project) == expected
    assert (project / "script").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("key", [KEY, ""], ids=["file is there", "file is gone"])
async def test_the_mask_of_a_key_is_never_written(key, then, open_harness, project):
    if key:
        Store().close()
    (project / "masked").unlink()
    await open_harness(session=then["sessions"]["masked"]).session.undo(force=True)
    assert (project / "masked").read_text() == f"key = {key}\none\n"


@pytest.mark.parametrize("damage", ["not JSON", "wrong type", "outside the text"])
async def test_a_damaged_row_is_reported_and_spoils_no_other(damage, then, open_harness, project):
    path = os.fsencode(project / "typed")
    [(body,)] = sql("SELECT body FROM journal WHERE path = ?", path)
    text = {"wrong type": 7, "outside the text": ""}.get(damage)
    body = body[:-9] if text is None else json.dumps({**json.loads(body), "text": text}).encode()
    sql("UPDATE journal SET body = ? WHERE path = ?", body, path)

    harness = open_harness()
    assert (await pending(harness)).keys() == PENDING.keys() - {"typed"}
    assert f"changes to {project / 'typed'} is damaged" in harness.notices[0]
    assert body in store_path().with_name("unreadable-changes.txt").read_bytes()


async def test_a_conversion_that_fails_midway_is_made_again(then, open_harness):
    rows = sql("SELECT * FROM journal")
    blocker = Contents(store_path().parent).folder / "e3"  # The empty file's digest starts so.
    blocker.parent.mkdir()
    blocker.touch()
    with pytest.raises(StoreError):
        Store()
    assert (sql("SELECT * FROM journal"), sql("SELECT * FROM change")) == (rows, [])
    blocker.unlink()
    assert await pending(open_harness()) == PENDING


async def test_a_damaged_store_keeps_what_can_be_read_of_its_journal(then, open_harness):
    # The conversion reads this index, and the recovery does not need it.
    [(page,)] = sql("SELECT rootpage FROM sqlite_master WHERE name = 'entry_session_id_position'")
    [(size,)] = sql("PRAGMA page_size")
    with store_path().open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    harness = open_harness()
    assert await pending(harness) == PENDING
    assert "has been set aside" in harness.notices[0]
