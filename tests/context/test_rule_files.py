"""Which instruction files are found, and when they arrive."""

import pytest

from keel.conversation.entries import ToolResult
from tests.support.harness import write_files
from tests.support.model import Call


async def rule_texts(harness, file=None):
    """Return the rules that a new session's model gets, or would get on touching `file`."""
    items = await harness.keel.inspector.instructions(None, file or harness.folders[0] / "any")
    return [item.text.rpartition("\n")[2] for item in items]


async def findings(harness, file):
    return [(item.line, item.message) for item in await harness.keel.inspector.findings(file)]


async def test_the_first_global_file_counts_and_comes_before_the_projects(harness, home, project):
    write_files(project, {"AGENTS.md": "project"})
    for name in (".claude/CLAUDE.md", ".config/opencode/AGENTS.md", ".config/keel/AGENTS.md"):
        write_files(home, {name: name})
        assert await rule_texts(harness) == [name, "project"]


async def test_in_each_folder_the_first_name_counts_and_the_local_file_adds(harness, project):
    write_files(project, {"CLAUDE.local.md": "local", "pkg/CLAUDE.md": "nested"})
    for name in ("CONTEXT.md", ".claude/CLAUDE.md", "CLAUDE.md", "AGENTS.md"):
        write_files(project, {name: name})
        assert await rule_texts(harness, project / "pkg/x") == [name, "local", "nested"]
    assert await findings(harness, project / "CLAUDE.md") == [
        (0, "Shadowed by AGENTS.md: only that is read.")
    ]


async def test_claudes_files_can_be_switched_off(harness, home, project, configure):
    write_files(home, {".claude/CLAUDE.md": "global"})
    write_files(project, {"CLAUDE.md": "c", "CLAUDE.local.md": "l", ".claude/rules/a.md": "r"})
    write_files(project, {"CONTEXT.md": "context"})
    assert await rule_texts(harness) == ["global", "c", "r", "l"]
    configure(rules={"claude": False})
    assert await rule_texts(harness) == ["context"]


async def test_loading_can_be_limited_to_the_nearest_file(open_harness, project, configure):
    write_files(project, {".git/HEAD": "", "AGENTS.md": "root", "app/AGENTS.md": "app"})
    write_files(project, {"app/a/AGENTS.md": "outer", "app/a/b/AGENTS.md": "inner"})
    configure(rules={"nearest_only": True})
    assert await rule_texts(open_harness(project / "app"), project / "app/a/b/c/x") == [
        "app",
        "inner",
    ]


async def test_instructions_entries_name_paths_and_globs(harness, model, home, project, configure):
    write_files(home, {"notes/mine.md": "Mine."})
    write_files(project, {"docs/b.md": "Bee.", "docs/deep/a.md": "Ay.", "AGENTS.md": "Root."})
    configure(instructions=["docs/**/*.md", "~/notes/*.md", "AGENTS.md", "gone.md"])
    model.script("Ok.")
    await harness.run_turn()
    assert await rule_texts(harness) == ["Bee.", "Ay.", "Mine.", "Root."]
    assert model.requests[0].text.count("Root.") == 1
    assert "gone.md" in harness.notices[0]


async def test_imports_load_once_and_those_in_code_do_not(harness, model, project):
    rules = "Root. @docs/a.md, by @alice.\n```\n@fenced.md\n```\n`@span.md` me@mail.md\n@gone.md\n"
    write_files(project, {"AGENTS.md": rules, "docs/a.md": "Imported. @../AGENTS.md @a.md (@b.md)"})
    write_files(
        project, {"docs/b.md": "Second.", "fenced.md": "No!", "span.md": "No!", "mail.md": "No!"}
    )
    model.script("Ok.")
    await harness.run_turn()
    counts = [model.requests[0].text.count(t) for t in ("Root.", "Imported.", "Second.", "No!")]
    assert counts == [1, 1, 1, 0]
    assert await findings(harness, project / "AGENTS.md") == [
        (5, f"Broken import: there is no {project}/gone.md.")
    ]


async def test_imports_stop_at_a_depth_and_say_so(harness, project):
    write_files(project, {"AGENTS.md": "@1.md", **{f"{n}.md": f"@{n + 1}.md" for n in range(1, 8)}})
    assert len(await rule_texts(harness)) == 6
    assert "only 5 deep" in (await findings(harness, project / "5.md"))[0][1]


@pytest.mark.parametrize(
    "paths",
    ['paths:\n  - "src/**/*.{ts,tsx}"', "paths: src/**/*.{ts,tsx}, lib/*", "paths: **/*.tsx"],
)
async def test_a_path_scoped_rule_arrives_with_a_file_that_matches(harness, model, project, paths):
    write_files(project, {".claude/rules/ts.md": f"---\n{paths}\n---\nTyped.\n"})
    write_files(
        project, {".claude/rules/deep/all.md": "Always.", "src/a/b.tsx": "", "src/c.py": ""}
    )
    model.script(Call("read", filePath="src/c.py"), Call("read", filePath="src/a/b.tsx"), "Ok.")
    await harness.run_turn()
    assert "Always." in model.requests[0].system
    assert ["Typed." in request.text for request in model.requests] == [False, False, True]
    assert "paths:" not in model.requests[2].text


async def test_a_rule_with_broken_frontmatter_applies_to_all_and_is_marked(harness, project):
    write_files(project, {".claude/rules/a.md": "---\nname: x\npaths: {a: b}\n---\nStill."})
    assert await rule_texts(harness) == ["Still."]
    [(line, message)] = await findings(harness, project / ".claude/rules/a.md")
    assert line == 2 and "list of globs" in message


@pytest.mark.parametrize(
    "change",
    [
        {"name": "write", "filePath": "pkg/new.py", "content": "new\n"},
        {"name": "edit", "filePath": "pkg/old.py", "oldString": "old", "newString": "new"},
    ],
)
async def test_a_change_is_held_until_the_model_has_seen_the_rules(harness, model, project, change):
    def again(request):
        assert not any("new" in path.read_text() for path in project.glob("pkg/*.py"))
        return Call(name, **arguments)

    arguments = dict(change)
    name = arguments.pop("name")
    write_files(project, {"pkg/AGENTS.md": "Pkg rule.", "pkg/old.py": "old\n"})
    model.script([Call("read", filePath="pkg/old.py"), Call(name, **arguments)], again, "Ok.")
    await harness.run_turn()
    assert "Pkg rule." in model.requests[1].latest
    assert [item.status for item in await harness.entries(ToolResult)] == ["done", "held", "done"]
    assert (project / arguments["filePath"]).read_text() == "new\n"


async def test_a_first_change_alone_brings_the_rules(harness, model, project):
    write_files(project, {"pkg/AGENTS.md": "Pkg rule."})
    model.script(Call("write", filePath="pkg/deep/new.py", content="x"), "Ok.")
    await harness.run_turn()
    assert "Pkg rule." in model.requests[1].latest
    assert not (project / "pkg/deep").exists()


async def test_rules_under_several_names_are_in_view_once(harness, model, project):
    write_files(project, {"pkg/AGENTS.md": "Pkg rule.", "pkg/a": "", "pkg/b": "", "lib/c": ""})
    for name in ("pkg/CLAUDE.md", "pkg/CLAUDE.local.md", "lib/AGENTS.md"):
        (project / name).symlink_to(project / "pkg/AGENTS.md")
    reads = [Call("read", filePath=name) for name in ("pkg/a", "pkg/b", "pkg/AGENTS.md", "lib/c")]
    model.script(reads, Call("write", filePath="lib/new", content="x"), "Ok.")
    await harness.run_turn()
    assert model.requests[2].text.count("Pkg rule.") == 1
    assert "(For pkg/** and lib/**)" in model.requests[2].text
    assert model.requests[2].results == ["Created lib/new."]


async def test_a_large_file_is_sent_whole_and_marked(harness, model, project):
    write_files(
        project, {"AGENTS.md": "- A rule.\n" * 4100 + "Marker.", "pkg/AGENTS.md": "Nested."}
    )
    write_files(project, {"pkg/x": ""})
    model.script(Call("read", filePath="pkg/x"), "Ok.")
    await harness.run_turn()
    assert "Marker." in model.requests[1].system and "Nested." in model.requests[1].latest
    assert "Very large" in (await findings(harness, project / "AGENTS.md"))[0][1]


async def test_another_agents_rule_files_are_named_once(harness, model, project):
    write_files(project, {".cursorrules": "Theirs."})
    model.script("One.", "Two.")
    await harness.run_turn()
    await harness.run_turn()
    [notice] = harness.notices
    assert ".cursorrules" in notice and "Theirs." not in model.requests[0].text


async def test_rules_that_come_to_apply_more_widely_are_not_sent_again(harness, model, project):
    write_files(project, {"a/AGENTS.md": "@../style.md", "b/AGENTS.md": "@../style.md"})
    write_files(project, {"style.md": "Style.", "a/x": ""})
    model.script(Call("read", filePath="a/x"), Call("write", filePath="b/y", content="y"), "Ok.")
    await harness.run_turn()
    assert "(For a/**)\nStyle." in model.requests[1].latest
    assert "style.md are now for a/** and b/**" in model.requests[2].latest
    assert model.requests[2].text.count("Style.") == 1


async def test_a_mentioned_rule_file_is_in_view_once(harness, model, project):
    write_files(project, {"AGENTS.md": "Root.", "pkg/AGENTS.md": "Nested."})
    model.script("Ok.")
    await harness.run_turn("See @AGENTS.md and @pkg/AGENTS.md")
    assert [model.requests[0].text.count(text) for text in ("Root.", "Nested.")] == [1, 1]


async def test_a_change_waits_for_the_trust_that_its_rules_need(harness, model, project):
    write_files(project, {"../common.md": "Shared.", "pkg/AGENTS.md": "@../../common.md"})
    model.script(*(Call("write", filePath="pkg/n", content="x") for _ in "12"), "Ok.")
    await harness.run_turn()
    assert [question.kind for question in harness.editor.questions] == ["trust"]
    assert "Shared." in model.requests[1].latest
    assert model.requests[2].results == ["Created pkg/n."]


async def test_a_link_to_nothing_is_reported(harness, project):
    (project / "AGENTS.md").symlink_to("gone.md")
    assert "link to nothing" in (await findings(harness, project / "AGENTS.md"))[0][1]


@pytest.mark.parametrize(("end", "encoding"), [("\r", "utf-8"), ("\r\n", "utf-16-le")])
async def test_rarer_ways_of_saving_give_the_same_rule(harness, project, end, encoding):
    text = "---\npaths: '*.py'\n---\nTyped.\n".replace("\n", end)
    write_files(project, {".claude/rules/a.md": text.encode(encoding)})
    assert (await rule_texts(harness, project / "a.py"), await rule_texts(harness)) == (
        ["Typed."],
        [],
    )


async def test_an_untrusted_project_can_neither_hide_rules_nor_have_git_run(
    harness, model, project
):
    settings = '{"rules": {"claude": false}, "references": {"v": {"path": "v"}}}'
    write_files(project, {"keel.json": settings, "v/HEAD": "ref: refs/heads/a", "v/objects/x": ""})
    harness.editor.answer = lambda question: None
    await harness.keel.project().ask_for_trust()
    settings = harness.runtime.project().settings
    assert (settings.rules.claude, settings.references) == (True, {})
