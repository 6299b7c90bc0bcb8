import json

import pytest

from keel.agent.prompting.submission import EditorFocus, FocusDiagnostic, Selection
from tests.support.harness import write_files
from tests.support.model import Call
from tests.support.stored import files_without_secrets


def read(path):
    return Call("read", filePath=str(path))


def create(path):
    return Call("write", filePath=path, content="new")


async def test_only_a_rule_that_names_a_guarded_file_lifts_its_ask(attempt, configure, project):
    write_files(project, {"src/.env": "hunter2"})
    configure(permission={"*": "allow", "read": {"src/*": "allow"}, "edit": {"*.json": "allow"}})
    assert await attempt(read("src/.env")) == "asked"
    assert await attempt(create(".vscode/tasks.json")) == "asked"
    configure(permission={"read": {"*.env": "allow"}, "edit": {".vscode/*": "allow"}})
    assert await attempt(read("src/.env")) == "ran"
    assert await attempt(create(".vscode/tasks.json")) == "ran"


async def test_a_path_is_judged_as_named_and_as_resolved(attempt, configure, project):
    write_files(project, {"private/a": "", "public/a": ""})
    (project / "public/link").symlink_to("../private/a")
    (project / "private/link").symlink_to("../public/a")
    configure(permission={"read": {"private/*": "deny", "*project*": "deny"}})
    assert await attempt(read("public/link")) == "denied"
    assert await attempt(read("private/link")) == "denied"
    assert await attempt(read("public/a")) == "ran"


async def test_edits_set_to_ask_show_the_diff_and_a_no_changes_nothing(
    attempt, harness, configure, project
):
    write_files(project, {"open": "old\n", "closed": "old\n"})
    harness.editor.open(project / "open")
    configure(permission={"edit": "ask"})
    edits = [Call("edit", filePath=n, oldString="old", newString="new") for n in ("open", "closed")]
    for name, call in zip(("open", "closed", "fresh"), [*edits, create("fresh")], strict=True):
        assert await attempt(call) == "asked"
        question = harness.editor.questions[-1]
        assert question.path == project / name and "+new" in question.detail
    assert not harness.editor.changes
    assert [path.read_text() for path in project.iterdir()] == ["old\n"] * 2


async def test_an_agents_rules_are_its_own_and_loosen_only_with_trust(harness, model, project):
    rules = {"build": {"permission": {"bash": "allow"}}, "plan": {"tools": {"grep": False}}}
    write_files(project, {"keel.json": json.dumps({"agent": rules})})
    harness.editor.refuse()
    model.script([Call("bash", command="touch a"), Call("grep", pattern="zzz")], "Ok.")
    await harness.run_turn()
    assert [question.kind for question in harness.editor.questions] == ["trust", "approval"]
    assert "denies" not in model.requests[-1].results[-1]
    model.script(Call("grep", pattern="zzz"), "Ok.")
    await harness.run_turn(agent="plan")
    assert "denies" in model.requests[-1].results[-1]


async def test_a_trusted_agent_gets_back_what_its_own_file_switches_off(harness, model, project):
    settings = {"tools": {"grep": False}, "agent": {"build": {"tools": {"grep": True}}}}
    write_files(project, {"opencode.json": json.dumps(settings)})
    for agent, is_denied in (("build", False), ("plan", True)):
        model.script(Call("grep", pattern="zzz"), "Ok.")
        await harness.run_turn(agent=agent)
        assert ("denies" in model.requests[-1].results[-1]) == is_denied


async def test_claude_codes_denies_hold_over_any_allow(attempt, configure, project, home):
    write_files(project, {"sub/notes.txt": "", "docs/a/b.md": "", "docs/b.md": "", "b.md": ""})
    own = {"deny": ["Bash(touch:*)", f"Edit(/{project}/locked/**)", "WebFetch"]}
    theirs = {
        "deny": ["Read(./notes.txt)", "Read(/docs/**/*.md)"],
        "ask": ["Bash(mkdir *)", "Bash(touch a)"],
    }
    write_files(home, {".claude/settings.json": json.dumps({"permissions": own})})
    write_files(project, {".claude/settings.local.json": json.dumps({"permissions": theirs})})
    configure(permission="allow")
    denied = [Call("bash", command="touch a"), create("locked/a/b")]
    for call in (*denied, *map(read, ("sub/notes.txt", "docs/a/b.md", "docs/b.md"))):
        assert await attempt(call) == "denied", call
    assert await attempt(Call("bash", command="mkdir a")) == "asked"
    assert await attempt(read("b.md")) == "ran"


async def test_another_folders_denies_hold_for_its_paths(open_harness, model, project):
    other = project.parent / "other"
    rules = {"permission": {"read": {"private/*": "deny"}}}
    write_files(other, {"keel.json": json.dumps(rules), "private/a": "hunter2"})
    write_files(project, {"private/a": "plain"})
    calls = [read(other / "private/a"), Call("grep", pattern="hunter", path=str(other))]
    model.script([*calls, read("private/a")], "Ok.")
    await open_harness(project, other).run_turn()
    assert "hunter2" not in model.requests[1].latest and "plain" in model.requests[1].latest


@pytest.mark.parametrize("name", [".env", "denied.txt"])
async def test_a_denied_file_reaches_no_request_and_no_store(
    harness, model, configure, project, name
):
    write_files(project, {name: "KEY=hunter2\n", "AGENTS.md": "See @.env\n"})
    harness.editor.type(project / name, "KEY=hunter2\nMORE=hunter2\n")
    configure(permission={"read": {"denied.txt": "deny"}})
    harness.editor.refuse()
    calls = [read(name), Call("grep", pattern="KEY"), Call("grep", pattern="KEY", path=name)]
    model.script([*calls, Call("bash", command=f"cat {name}")], "Ok.")
    focus = EditorFocus(
        project / name, Selection(1, 1, "KEY=hunter2"), (FocusDiagnostic(1, "hunter2?"),)
    )
    await harness.run_turn(f"Look at @{name}", focus=focus)
    assert not any("hunter2" in request.latest for request in model.requests)
    stored = [file.read_bytes() for file in files_without_secrets()]
    assert stored and not any(b"hunter2" in data for data in stored)
