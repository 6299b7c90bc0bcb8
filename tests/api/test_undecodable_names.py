"""File names and contents that are not valid UTF-8 never break a turn, the store or a report."""

import json
import os
import sys

import pytest

from keel.api import EditorFocus, Selection, event_as_json
from tests.support.command import keel_in_process
from tests.support.harness import write_files
from tests.support.model import Call

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
ODD = os.fsdecode(b"caf\xe9")


@pytest.fixture
def folder(project):
    definition = b"---\ndescription: \xff odd\nunknown\xff: 1\n---\nBody \xff @missing\xff.md\n"
    files = {
        "AGENTS.md": b"Rules \xff.\n@gone.md\n",
        "keel.json": '{"unknown\\udce9": 1, "skills": {"paths": ["gone\\udce9"]}}',
        "opencode.json": "{}",
        ".mcp.json": '{"mcpServers": {"odd\\udce9": {"type": "unknown"}}}',
        f".claude/rules/{ODD}.md": definition,
        f".claude/skills/{ODD}/SKILL.md": definition,
        f".claude/skills/broken{ODD}/SKILL.md": "---\n: [\n---\n",
        f".claude/agents/{ODD}.md": definition,
        f".claude/commands/{ODD}.md": definition,
        f"{ODD}/AGENTS.md": "Inner rules.",
        f"{ODD}/{ODD}.txt": b"needle \xff\n",
        "plain.txt": "one\n",
    }
    write_files(project / ODD, files)
    (project / ODD / "link.txt").symlink_to(f"{ODD}/{ODD}.txt")
    return project / ODD


async def test_a_turn_runs_and_resumes_with_the_same_prefix(open_harness, model, folder):
    harness = open_harness(folder, folder.parent)
    model.script(
        [Call("read", filePath="link.txt"), Call("grep", pattern="needle")],
        [Call("glob", pattern="**/*.txt"), Call("read", filePath="plain.txt")],
        Call("edit", filePath="plain.txt", oldString="one", newString="two"),
        Call("edit", filePath="link.txt", oldString="needle", newString="pin"),
        Call("bash", _raw='{"command": "ls; echo more >> link.txt # \\udce9"}'),
        Call("memory", name="note", content="Remember."),
        "Done.",
        "Again.",
    )
    focus = EditorFocus(folder / ODD / f"{ODD}.txt", Selection(1, 1, ODD))
    await harness.run_turn(f"Look at @link.txt, @{ODD}/ and @gone{ODD}.txt", focus=focus)
    assert (folder / "plain.txt").read_text() == "two\n"
    assert "caf\ufffd" in b"".join(filter(None, map(event_as_json, harness.events))).decode()
    in_memory = await harness.entries()

    await harness.restart()
    assert await harness.entries() == in_memory
    await harness.session.undo(conversation=False)
    await harness.run_turn()  # The scripted model checks the prefix.
    assert (folder / "plain.txt").read_text() == "one\n"
    assert "caf\ufffd" in model.requests[-1].text
    exported = json.loads(await harness.keel.sessions.export(harness.session_id, "json"))
    assert exported["folder"].endswith("caf\ufffd")


@pytest.mark.parametrize("command", ["context", "context --json", "doctor"])
def test_reports_show_a_replacement_character(model, folder, command):
    assert "caf\ufffd" in keel_in_process(*command.split(), cwd=folder).stdout
