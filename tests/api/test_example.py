"""The manual's page on the Python API: its script runs, and the names on it exist."""

import asyncio
import dataclasses
import re
import sys
from asyncio.subprocess import PIPE

import pytest

import keel.api
from scripts.generate import ROOT
from tests.support.harness import write_files
from tests.support.model import Call

PAGE = (ROOT / "docs/python-api.md").read_text("utf-8")


@pytest.mark.parametrize("answer", ["y", "n"])
async def test_the_example_streams_asks_and_undoes(model, project, answer):
    write_files(project, {"sum.py": "total = 1\n"})
    model.script(
        Call("edit", filePath="sum.py", oldString="1", newString="2"),
        Call("bash", command="cp sum.py copy.txt"),
        "The test passes now.",
    )
    script = re.search(r"(?s)```python\n(.*?)```", PAGE)[1]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, cwd=project, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    output, errors = await process.communicate(f"{answer}\n".encode())

    assert (process.returncode, errors) == (0, b"")
    assert re.search(
        r"(?s)cp sum.py copy.txt.*Allow\? The test passes now\..*Restored sum\.py", output.decode()
    )
    assert (project / "sum.py").read_text() == "total = 1\n"
    assert (b"Deleted copy.txt." in output) == (answer == "y")
    assert not (project / "copy.txt").exists()


async def test_every_call_on_the_page_exists(harness):
    objects = {"keel": harness.keel, "session": await harness.keel.sessions.create()}
    calls = re.findall(r"\b(keel|session)\.([\w.]+)\(", PAGE)
    assert len(calls) > 20
    for start, path in calls:
        target = objects[start]
        for name in path.split("."):
            target = getattr(target, name)
        assert callable(target)


def test_every_event_on_the_page_has_the_fields_that_it_lists():
    section = PAGE.partition("## Events")[2].partition("## Requests")[0]
    rows = re.findall(r"(?m)^\| (`.*?) \|(.*?)\|", section)
    assert len(rows) > 10
    for names, fields in rows:
        event = getattr(keel.api, re.findall(r"`(\w+)`", names)[-1])
        actual = [field.name for field in dataclasses.fields(event)]
        assert sorted(actual) == sorted(["session", *re.findall(r"`(\w+)`", fields)])
