"""Writes a store that every later version has to open: `python -m tests.survival.stores.make NAME`.

Run it when a release changes what is stored, and never change or remove an earlier archive.
"""

import asyncio
import json
import os
import sys
import zipfile
from pathlib import Path
from shutil import rmtree
from typing import get_args

from keel.agent.steps.permission_setup import session_approvals
from keel.api import HunkFilter
from keel.conversation import entries
from keel.locations import config_folder, data_folder
from tests.support.harness import Harness, until, write_files
from tests.support.model import Call, Fail, Hang, ScriptedModel, Think
from tests.support.summaries import SUMMARY

ROOT = Path("/tmp/keel-example")
"""Its name ends up in the store, so it says nothing of the machine."""
PROJECT = ROOT / "project"
ORIGINALS = {
    "zoo.txt": b"one walrus\n",
    "menu.txt": "caf\u00e9\r\nherring\r\ncr\u00e8me\r\nsquid\r\n".encode("cp1252"),
    "old-name.txt": b"a pool\n",
    "closed.txt": b"the aviary\n",
}


async def leave_hunks_pending(model, harness):
    """Makes one change of each kind, and keeps only the first hunk."""
    model.script(
        [
            Call("edit", filePath="menu.txt", oldString="herring", newString="mackerel"),
            Call("edit", filePath="menu.txt", oldString="me\nsquid", newString="me!\nclams"),
            Call("remove", filePath="old-name.txt", moveTo="new-name.txt"),
            Call("remove", filePath="closed.txt"),
        ],
        "The menu is new.",
    )
    await harness.run_turn("Change the menu, and tidy up.")
    await harness.keel.changes.keep(HunkFilter(path=PROJECT / "zoo.txt"))


async def converse(model, harness):
    todo = {"content": "Count the walruses", "status": "pending", "priority": "high"}
    task = Call("task", subagent_type="explore", description="Look", prompt="Look around.")
    model.script(
        [Think("Read it first."), Call("read", filePath="zoo.txt")],
        [Call("edit", filePath="zoo.txt", oldString="one", newString="two"), task],
        "There is one file.",
        [Call("todowrite", todos=[todo]), Call("write", filePath="new.txt", content="new\n")],
        "A walrus has moved in.",
    )
    await harness.run_turn("Add an animal to @zoo.txt")
    await harness.session.pin()
    await harness.session.undo()
    await harness.session.redo()
    write_files(PROJECT, {"AGENTS.md": "Be kind to animals.\n"})
    model.script(Fail(400, "Not today."), "They are fed.", "", SUMMARY, "Nothing else.")
    await harness.run_failing_turn("Feed them.")
    await harness.run_turn("Feed them now.")
    for _ in ("fails", "works"):
        await harness.session.compact()
        await harness.wait()
    await harness.run_turn("Anything else?")
    await leave_hunks_pending(model, harness)

    session = await harness.session.state()
    async with (await harness.runtime.runner(session.id)).locked():
        # These would take a conversation far longer than a fixture should be.
        result = next(
            entry for entry in session.log.branch if isinstance(entry, entries.ToolResult)
        )
        session.log.append(
            entries.Prune((result.position,), 10, "window"),
            entries.ReasoningDropped("The signature was refused."),
            entries.ContextWindowLearned("local/scripted", 100_000, 200_000),
            entries.SpendingAllowed(1.5),
        )
    session_approvals(session).add("session", "bash", "make *")
    session_approvals(session).add("project", "bash", "pytest *")
    await (await harness.keel.sessions.get(session.id)).set_auto_approve(True)
    await harness.keel.sessions.rename(session.id, "The zoo")
    await harness.keel.sessions.search("walrus", None)

    model.script(hang := Hang(["Half a tho"]))
    await harness.send("Think it over.")
    await until(hang.reached.is_set)
    await until(lambda: getattr(session.log.store.entries(session.id)[-1], "parts", None))
    await harness.send("This one waits.", delivery="queue")
    await harness.cancel()
    assert {type(entry) for entry in session.log.entries} == set(get_args(entries.Entry))
    export = await harness.keel.sessions.export(session.id, "json")
    await harness.keel.close()
    return export


def main(name):
    PROJECT.mkdir(parents=True)
    try:
        with ScriptedModel() as model:
            os.environ.clear()
            os.environ.update(model.environment(), HOME=str(ROOT / "home"), PATH=os.defpath)
            write_files(config_folder(), {"keel.json": json.dumps(model.settings)})
            write_files(PROJECT, ORIGINALS)
            export = asyncio.run(converse(model, Harness(PROJECT)))
        target = Path(__file__).with_name(f"{name}.zip")
        with zipfile.ZipFile(target, "x", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("export.json", export)
            archive.writestr("keel.db", (data_folder() / "keel.db").read_bytes())
            for path in data_folder().glob("contents/??/*"):
                archive.writestr(path.relative_to(data_folder()).as_posix(), path.read_bytes())
            for path in PROJECT.iterdir():
                archive.writestr(f"project/{path.name}", path.read_bytes())
    finally:
        rmtree(ROOT)


if __name__ == "__main__":
    main(*sys.argv[1:])
