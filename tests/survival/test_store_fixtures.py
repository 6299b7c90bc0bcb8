"""Stores that earlier versions wrote. stores/make.py adds the next."""

import json
import zipfile
from pathlib import Path
from typing import get_args

import pytest

from keel.conversation.entries import ChildStarted, Entry
from keel.locations import data_folder, private

ARCHIVES = sorted(Path(__file__).with_name("stores").glob("*.zip"))


def holds(now, then):
    """A later version may add fields, and nothing else."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.stem)
async def test_an_earlier_store_opens_whole(path, model, open_window, project):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(project.parent)
    (project.parent / "keel.db").rename(private(data_folder()) / "keel.db")
    then = json.loads((project.parent / "export.json").read_text())
    window = open_window(session=(id := then["id"]))
    service, library = window.service, window.service.library

    assert holds(json.loads(await library.export(id, "json")), then)
    assert "A walrus has moved in." in await library.export(id, "markdown")
    assert await library.relink(Path(then["folder"]), project) == [id]
    for words in ("walrus moved", "half tho"):  # One was in the index already.
        assert [each.session.title for each in await library.search(words, project)] == ["The zoo"]
    [child] = await window.entries(ChildStarted)
    assert "There is one file." in await library.export(child.session, "markdown")
    assert "make *" in [each.pattern for each in await service.approvals(id)]
    assert await service.is_unasked(id)
    assert (await library.totals(id)).requests == len((await service.session(id)).ledger.lines) > 5

    model.script("Back again.")
    await window.say("Where were we?")
    for said in ("Earlier work.", "Count the walruses", "This one waits.", "Where were we?"):
        assert said in model.requests[0].text
    assert (project / "zoo.txt").read_text() == "two walrus\n"
    assert (await service.undo(id, to=0)).conflicts == []
    assert (project / "zoo.txt").read_text() == "one walrus\n"
    assert not (project / "new.txt").exists()


def test_the_archives_cover_every_kind_of_entry():
    found = set()
    for path in ARCHIVES:
        export = json.loads(zipfile.Path(path, "export.json").read_text())
        found |= {entry["type"] for entry in export["entries"]}
    assert found == {kind.__struct_config__.tag for kind in get_args(Entry)}
