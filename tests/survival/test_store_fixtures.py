"""Stores that earlier versions wrote. stores/make.py adds the next."""

import json
import zipfile
from pathlib import Path
from typing import get_args

import pytest

from keel.conversation.entries import ChildStarted, Entry
from keel.locations import data_folder, ensure_private_folder
from tests.survival.stores.make import ORIGINALS

ARCHIVES = sorted(Path(__file__).with_name("stores").glob("*.zip"))


def holds(now, then):
    """Compare stored data with its export. A later version may add fields, and nothing else."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def unpack(path, project):
    """Installs an archive's store and project, and returns the session as it was exported."""
    with zipfile.ZipFile(path) as archive:
        archive.extractall(project.parent)
    for name in ("keel.db", "contents"):
        if (project.parent / name).exists():
            (project.parent / name).rename(ensure_private_folder(data_folder()) / name)
    return json.loads((project.parent / "export.json").read_text())


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.stem)
async def test_an_earlier_store_opens_whole(path, model, open_harness, project):
    then = unpack(path, project)
    harness = open_harness(session=(id := then["id"]))

    assert holds(json.loads(await harness.keel.sessions.export(id, "json")), then)
    assert "A walrus has moved in." in await harness.keel.sessions.export(id, "markdown")
    assert await harness.keel.sessions.relink(Path(then["folder"]), project) == [id]
    for words in ("walrus moved", "half tho"):  # One was in the index already.
        assert [match.session.title for match in await harness.keel.sessions.search(words)] == [
            "The zoo"
        ]
    [child] = await harness.entries(ChildStarted)
    assert "There is one file." in await harness.keel.sessions.export(child.session, "markdown")
    assert "make *" in [
        approval.pattern for approval in await (await harness.keel.sessions.get(id)).approvals()
    ]
    assert await (await harness.keel.sessions.get(id)).auto_approves()
    assert (
        (await harness.keel.sessions.totals(id)).requests
        == len((await harness.runtime.session(id)).ledger.rows)
        > 5
    )

    model.script("Back again.")
    await harness.run_turn("Where were we?")
    for said in ("Earlier work.", "Count the walruses", "This one waits.", "Where were we?"):
        assert said in model.requests[0].text
    assert (project / "zoo.txt").read_text() == "two walrus\n"
    assert (await (await harness.keel.sessions.get(id)).undo(to=0)).conflicts == ()
    assert (project / "zoo.txt").read_text() == "one walrus\n"
    assert not (project / "new.txt").exists()


async def test_the_pending_hunks_of_a_released_store_are_reviewed_and_undone(open_harness, project):
    def files():
        return {path.name: path.read_bytes() for path in project.glob("*.txt")}

    exported = unpack(Path(__file__).with_name("stores") / "release-0.2.0.zip", project)
    session, harness, changed = exported["id"], open_harness(), files()
    approvals = await (await harness.keel.sessions.get(session)).approvals()
    assert [approval.pattern for approval in approvals] == ["make *", "pytest *"]
    await open_harness().keel.sessions.relink(Path(exported["folder"]), project)
    harness = open_harness()

    listed = await (await harness.keel.sessions.get(session)).changed_files()
    assert {file.path.name: (file.kind, file.pending, file.moved_from) for file in listed} == {
        "closed.txt": ("deleted", 1, None),
        "menu.txt": ("changed", 2, None),
        "new-name.txt": ("changed", 1, project / "old-name.txt"),
        "new.txt": ("created", 1, None),
        "zoo.txt": ("changed", 0, None),
    }
    assert (await (await harness.keel.sessions.get(session)).undo(to=0)).conflicts == ()
    assert files() == ORIGINALS
    assert (await (await harness.keel.sessions.get(session)).redo()).conflicts == ()
    assert files() == changed


def test_the_archives_cover_every_kind_of_entry():
    found = set()
    for path in ARCHIVES:
        export = json.loads(zipfile.Path(path, "export.json").read_text())
        found |= {entry["type"] for entry in export["entries"]}
    assert found == {kind.__struct_config__.tag for kind in get_args(Entry)}
