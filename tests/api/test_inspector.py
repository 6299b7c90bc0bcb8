"""What Keel says about rule files, skills and the requests that it has sent."""

import json

import pytest

from keel.api import ContextPage, KeelError
from tests.support.calls import read
from tests.support.harness import write_files
from tests.support.model import Call


async def test_a_rules_cost_summary_agrees_with_the_context_page(harness, model, project):
    name, text = ".claude/rules/python.md", "---\npaths: ['*.py']\n---\nUse tabs.\n"
    write_files(project, {name: text, "a.py": "x\n"})
    inspector = harness.keel.inspector
    assert "will load on a read" in await inspector.cost_summary(project / name, text)
    model.script(read("a.py"), "Read.")
    await harness.run_turn()
    page = await harness.keel.pages.text(ContextPage(harness.session_id))
    row = next(line for line in page.split("\n") if line.startswith("| .claude/rules/python"))
    summary = await inspector.cost_summary(project / name, text)
    assert summary == f"about {row.split('|')[3].strip()} tokens, injected at step 2"


async def test_a_skill_says_whether_it_is_loaded_or_shadowed(harness, model, project):
    text = "---\nname: pdf\ndescription: For PDFs.\n---\nUse qpdf.\n"
    names = [f"{folder}/skills/pdf/SKILL.md" for folder in (".keel", ".claude")]
    write_files(project, dict.fromkeys(names, text))
    inspector, (skill, shadowed) = harness.keel.inspector, (project / name for name in names)
    assert await inspector.findings(skill) == [] and len(await inspector.findings(shadowed)) == 1
    assert "Keel leaves this file out" in await inspector.describe_file(shadowed, 4)
    assert (await inspector.cost_summary(skill, text)).endswith("tokens, loads on demand")
    model.script(Call("skill", name="pdf"), "Loaded.")
    await harness.run_turn()
    assert (await inspector.cost_summary(skill, text)).endswith("tokens, injected at step 2")
    transcript = await harness.session.transcript_markdown()
    line = transcript.split("\n").index("- ◆ Skill loaded: `pdf`")
    assert "Use qpdf." in await inspector.describe_transcript_line(harness.session_id, line)


async def test_an_earlier_request_is_shown_as_it_was_sent(harness, model):
    async def shown(step=None, as_json=False):
        return await harness.keel.pages.text(ContextPage(harness.session_id, step, as_json))

    model.script("One.", "Two.")
    await harness.run_turn("First  words: é.")
    await harness.run_turn("Second words.")
    first = await shown(1)
    assert "step 1, as it was sent" in first and "First  words" in first
    assert "Second words." not in first
    for step, request in enumerate(model.requests, 1):
        assert json.loads(await shown(step, as_json=True)) == request.body
    assert "Two." in await shown(as_json=True)
    for step in (0, 3):
        with pytest.raises(KeelError, match=f"no step {step}: this session has taken 2"):
            await shown(step)
