"""Huge files and files that are no files, in each place where Keel opens one."""

import os
import tracemalloc
from contextlib import contextmanager

import pytest

from keel.conversation.entries import ToolResult
from keel.conversation.errors import KeelError
from keel.tools.bash import BASH
from tests.support.harness import write_files
from tests.support.model import Call
from tests.support.tools import call, tool_context
from tests.survival.sizes import size

MEGABYTE = 2**20
KINDS = ["huge", "one line", "pipe", "device", "loop"]
BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)


def make(path, kind):
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "pipe":
        os.mkfifo(path)
    elif kind in ("device", "loop"):
        path.symlink_to("/dev/zero" if kind == "device" else path.name)
    elif kind in ("bomb", "nested"):
        path.write_text(f"---\n{BOMB if kind == 'bomb' else 'a: ' + '[' * 30_000}\n---\nText.")
    else:
        with path.open("wb") as file:
            for _ in range(1 if kind == "huge" else size(25, 50)):
                file.write(b"needle.\n" * 2**17 if kind == "huge" else b"needle. " * 2**17)
            if kind == "huge":
                file.truncate(2**30)


@contextmanager
def memory_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * MEGABYTE
    finally:
        tracemalloc.stop()


@pytest.fixture
async def warm(harness, model):
    """A harness that has already imported what a turn needs."""
    model.script("Hello.")
    await harness.run_turn()
    harness.session_id = None
    model.allow_new_prefix(None)
    return harness


@pytest.mark.parametrize("shape", ["yes 0123456789", r"tr '\0' x </dev/zero", "yes | tr y '\r'"])
async def test_endless_output_stops_reaching_the_disk_at_the_cap(project, monkeypatch, shape):
    megabytes, context = size(8, 1024 if "\r" not in shape else 32), tool_context(project)
    monkeypatch.setattr("keel.tools.truncation.MAX_SAVED_BYTES", megabytes * MEGABYTE // 4)
    with memory_under(5):
        command = f"{shape} | head -c {megabytes * MEGABYTE}; echo; echo last"
        output = await call(BASH, context, command=command, timeout=600_000)
    assert "could not be saved" in output.text and output.text.endswith("last\n")
    assert not list(context.outputs.folder.iterdir())


@pytest.mark.parametrize("kind", KINDS)
async def test_tools_and_mentions_answer_or_refuse(warm, model, project, kind):
    make(project / "odd.txt", kind)
    patch = "*** Begin Patch\n*** Update File: odd.txt\n-needle.\n+pin\n*** End Patch"
    changes = [
        Call("edit", filePath="odd.txt", oldString="needle", newString="pin"),
        Call("write", filePath="odd.txt", content="pin"),
        Call("apply_patch", patchText=patch),
    ]
    others = [
        Call("read", filePath="odd.txt"),
        Call("grep", pattern="needle", path="odd.txt"),
        Call("grep", pattern="needle"),
        Call("glob", pattern="*", path="odd.txt"),
        Call("bash", command="ls odd.txt odd.txt/a"),
        Call("bash", command="true", workdir="odd.txt"),
    ]
    model.script([*others, *changes], "Done.")
    with memory_under(20):
        await warm.run_turn("See @odd.txt and @odd.txt#2-3 and @odd.txt/a.")
    results = sorted(await warm.entries(ToolResult), key=lambda each: each.call_id)
    assert [result.status for result in results[len(others) :]] == ["failed"] * len(changes)
    assert [result.text for result in results if "Error(" in result.text] == []
    assert len(model.requests[-1].raw) < MEGABYTE
    if kind in ("huge", "one line"):
        assert "needle." in results[0].text


@pytest.mark.parametrize("kind", ["huge", "pipe", "device", "loop", "bomb", "nested"])
@pytest.mark.parametrize(
    "place",
    [
        "AGENTS.md",
        "imported.md",
        ".claude/rules/a.md",
        ".claude/skills/a/SKILL.md",
        ".claude/agents/a.md",
        ".claude/commands/a.md",
        ".claude/settings.json",
        ".claude",
        ".mcp.json",
        "keel.json",
    ],
)
async def test_a_file_that_keel_reads_automatically_is_skipped_or_reported(
    open_harness, model, project, place, kind
):
    if place == "imported.md":
        write_files(project, {"AGENTS.md": "@imported.md"})
    make(project / place, kind)
    model.default_reply, harness = "Done.", open_harness()
    is_settings = place in ("keel.json", ".claude/settings.json")
    may_hold_rules = is_settings and kind in ("huge", "pipe", "device")
    if may_hold_rules or (place, kind) == ("keel.json", "loop"):
        with pytest.raises(KeelError, match=r"\.json cannot be read"):
            await harness.send("Go.")
        return
    await harness.send("Go.")
    assert place != "keel.json" or "keel.json cannot be read" in harness.notices[0]
    ended = await harness.wait()
    assert ended.outcome == "done" or place.rpartition("/")[2] in ended.message
    assert "Error" not in ended.message
    assert all(len(request.raw) < MEGABYTE // 4 for request in model.requests)
    await harness.context_report()
