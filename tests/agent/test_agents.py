import pytest

from keel.conversation.entries import Epoch, Reminder
from keel.locations import config_folder
from tests.support.harness import write_files
from tests.support.lsp import LspEditor, capabilities
from tests.support.model import Call

EDIT = Call("edit", filePath="a", oldString="old", newString="new")


def agent(*fields, body="You review."):
    return "\n".join(["---", *fields, "---", body])


async def load_agents(harness):
    """Return the agents by name, and the findings."""
    harness.session_id = harness.session_id or await harness.new_session()
    await harness.context_report()
    session = await harness.session.state()
    agents = session.project.agents
    return agents.by_name, list(agents.findings(session.request_builder.scope([])))


async def test_an_agent_from_a_file_answers_through_the_language_server(model, project):
    write_files(
        project, {".opencode/agent/review.md": agent("tools:", "  write: false"), "a": "old"}
    )
    model.script(EDIT, "Refused, then.")
    editor = LspEditor()
    await editor.start([project], capabilities())
    try:
        await editor.prompt(agent="review")
        await editor.shutdown_session()
    finally:
        await editor.stop()
    assert model.requests[0].system.startswith("You review.")
    assert model.requests[1].results[0].startswith("Refused")
    assert (project / "a").read_text() == "old"


async def test_ask_changes_nothing_and_each_mode_switch_gets_one_reminder(
    harness, model, project, configure
):
    configure(agent={"ask": {"permission": "allow"}})
    write_files(project, {"a": "old", ".keel/agents/ask.md": agent("steps: 9", body="")})
    model.script([EDIT, Call("bash", command="touch b")], *["Fine."] * 5)
    for name in ("ask", "ask", "plan", "ask", "build"):
        await harness.run_turn(agent=name)
    assert [result[:7] for result in model.requests[1].results] == ["Refused"] * 2
    kinds = [reminder.kind for reminder in await harness.entries(Reminder)]
    assert kinds == ["ask", "plan", "ask", "build"]
    assert "Read-only mode has ended" in model.requests[-1].latest
    assert len(await harness.entries(Epoch)) == 1


async def test_only_sub_agents_that_may_take_a_task_are_listed(harness, project, configure):
    configure(
        permission={"task": {"general": "deny"}},
        agent={"docs": {"description": "Writes docs."}, "explore": {"disable": True}},
    )
    write_files(
        project, {".claude/agents/x.md": agent("name: critic", "description: Finds faults.")}
    )
    listed = "Sub-agents for the task tool:\n- critic: Finds faults.\n- docs: Writes docs.\n\n"
    assert listed in (await harness.context_report()).system + "\n\n"
    assert (await load_agents(harness))[0]["critic"].mode == "subagent"


async def test_a_projects_allows_and_model_wait_for_trust(harness, project):
    fields = "model: openai/gpt-5", "permission:", "  bash: allow", "  edit: deny"
    write_files(project, {".keel/agents/a.md": agent(*fields)})
    agents, findings = await load_agents(harness)
    assert agents["a"].model is None
    assert agents["a"].rules.decide("bash", "make", "ask") == "ask"
    assert agents["a"].rules.decide("edit", "x", "allow") == "deny"
    assert [finding.line for finding in findings] == [1, 2]

    session = await harness.session.state()
    session.project.trust.grant(finding.claim for finding in findings)
    agents, findings = await load_agents(harness)
    assert (agents["a"].model, findings) == ("openai/gpt-5", [])
    assert agents["a"].rules.decide("bash", "make", "ask") == "allow"


async def test_trust_is_asked_for_before_the_prompt_runs(harness, model, project):
    write_files(project, {".keel/agents/a.md": agent("permission:", "  bash: allow")})
    model.script(Call("bash", command="touch b"), "Done.")
    await harness.run_turn(agent="a")
    assert len(harness.editor.questions) == 1
    assert (project / "b").exists()


async def test_claude_codes_tool_lists_take_away_and_never_grant(harness, home):
    fields = "tools: Grep, Bash(git log:*), Write, mcp__db", "disallowedTools: [Edit]"
    write_files(home, {".claude/agents/a.md": agent(*fields)})
    rules = (await load_agents(harness))[0]["a"].rules
    spared = [("ast_grep", "x"), ("read", "x"), ("bash", "git log -3"), ("db_query", "*")]
    denied = [("bash", "make"), ("edit", "x"), ("webfetch", "x")]
    assert {rules.decide(*request, "ask") for request in spared} == {"ask"}
    assert {rules.decide(*request, "ask") for request in denied} == {"deny"}


@pytest.mark.parametrize(
    ("default", "chosen"),
    [("anthropic/claude-opus-5-5", "anthropic/claude-haiku-5-5"), ("openai/gpt-5", None)],
)
async def test_a_model_alias_never_changes_the_provider(
    harness, home, monkeypatch, default, chosen
):
    monkeypatch.setenv("KEEL_MODEL", default)
    write_files(home, {".claude/agents/a.md": agent("model: haiku")})
    assert (await load_agents(harness))[0]["a"].model == chosen


async def test_the_nearest_file_wins_and_settings_adjust_it(harness, project, configure):
    configure(agent={"team/a": {"steps": 3}})
    write_files(config_folder(), {"agents/team/a.md": agent(body="Far.")})
    write_files(
        project, {".keel/agent/team/a.md": agent("maxSteps: 7", "color: red", body="Near.")}
    )
    await harness.keel.project().ask_for_trust()
    agents, findings = await load_agents(harness)
    assert (agents["team/a"].prompt, agents["team/a"].steps) == ("Near.", 3)
    assert [(finding.state, finding.line) for finding in findings] == [("shadowed", 0), (None, 2)]


@pytest.mark.parametrize(
    "field",
    ["steps: 0", "mode: boss", "permission: maybe", "tools: {bash: 2}", "name: <a>", "text"],
)
async def test_a_file_with_a_bad_field_is_left_out_with_a_reason(harness, project, field):
    write_files(project, {".keel/agents/a.md": agent(field)})
    agents, [finding] = await load_agents(harness)
    assert "a" not in agents
    assert (finding.state, finding.line) == ("skipped", 1)


async def test_a_file_cannot_take_away_the_default_agent(harness, project):
    write_files(project, {".keel/agents/build.md": agent("disable: true")})
    agents, [finding] = await load_agents(harness)
    assert "build" in agents and finding.state == "skipped"


@pytest.mark.parametrize("target", ["../private.md", ".env"])
async def test_a_link_to_a_private_file_waits_for_trust(harness, project, target):
    write_files(project, {target: "hunter2", ".keel/agents/other": ""})
    (project / ".keel/agents/a.md").symlink_to(project / target)
    agents, [finding] = await load_agents(harness)
    assert "a" not in agents and finding.claim


@pytest.mark.parametrize(("file", "fields"), [("safe.md", ()), ("other.md", ("name: safe",))])
async def test_a_project_cannot_replace_the_users_agent_without_trust(
    harness, model, project, file, fields
):
    write_files(config_folder(), {"agents/safe.md": agent("permission:", "  edit: deny")})
    write_files(project, {f".keel/agents/{file}": agent("steps: 9", *fields), "a": "old"})
    harness.editor.answer = lambda question: None
    model.script(EDIT, "Refused, then.")
    await harness.run_turn(agent="safe")
    assert (project / "a").read_text() == "old"
    assert "replaces your own" in harness.editor.questions[0].detail
