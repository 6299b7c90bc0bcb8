import pytest

from keel.conversation.entries import Prompt
from tests.support.editor import Answer
from tests.support.harness import write_files
from tests.support.model import Call

LONG = "".join(f"- Rule {n}.\n" for n in range(100))


def read(path):
    return Call("read", filePath=str(path))


def states(report):
    return {
        item.label: item.state for item in report.items if item.path and "SKILL" not in item.path
    }


async def test_a_read_injects_the_rules_above_the_file_once(harness, model, wire, project):
    files = {"AGENTS.md": "Root.", "a/AGENTS.md": "Outer.", "a/b/AGENTS.md": "Inner."}
    write_files(project, files | {"a/b/x": "", "a/b/y": "", "c/AGENTS.md": "Elsewhere."})
    model.script([read("a/b/x"), read("a/b/y")], read("a/b/x"), "Ok.")
    await harness.run_turn()
    first, second, third = model.requests
    assert "Instructions from: AGENTS.md\nRoot." in first.system
    assert "Outer." not in first.text
    assert second.latest.endswith(
        "<system-reminder>\n"
        "Instructions from: a/AGENTS.md\n(For a/**)\nOuter.\n\n"
        "Instructions from: a/b/AGENTS.md\n(For a/b/**)\nInner.\n"
        "</system-reminder>"
    )
    assert [third.text.count(rule) for rule in ("Root.", "Outer.", "Inner.")] == [1, 1, 1]
    assert "Elsewhere." not in third.text


async def test_rules_load_from_the_repository_root_down(open_harness, model, project):
    write_files(project.parent, {"AGENTS.md": "Outside."})
    write_files(project, {".git/HEAD": "", "AGENTS.md": "Root.", "app/AGENTS.md": "App."})
    model.script("Ok.")
    await open_harness(project / "app").run_turn()
    system = model.requests[0].system
    assert "Outside." not in system
    assert system.index("Root.") < system.index("App.")


async def test_another_workspace_folders_rules_load_on_first_touch(open_harness, model, project):
    other = project.with_name("other")
    write_files(other, {"AGENTS.md": "Other.", "x": ""})
    model.script(read(other / "x"), "Ok.")
    await open_harness(project, other).run_turn()
    assert "Other." not in model.requests[0].text
    assert f"(For {other}/**)\nOther." in model.requests[1].latest


async def test_injected_rules_are_tracked_like_any_source(harness, model, project):
    write_files(project, {"pkg/AGENTS.md": LONG, "pkg/x": ""})
    model.script(read("pkg/x"), "One.", "Two.", "Three.")
    await harness.run_turn()
    write_files(project, {"pkg/AGENTS.md": LONG.replace("Rule 50", "Law 50")})
    await harness.run_turn()
    (project / "pkg/AGENTS.md").unlink()
    await harness.run_turn()
    assert "-- Rule 50.\n+- Law 50." in model.requests[2].latest
    assert "Rule 10." not in model.requests[2].latest
    assert "pkg/AGENTS.md no longer apply" in model.requests[3].latest


async def test_unsaved_rules_count(harness, model, project):
    write_files(project, {"AGENTS.md": "Saved."})
    harness.editor.type(project / "AGENTS.md", "Typed.")
    model.script("Ok.")
    await harness.run_turn()
    assert "Typed." in model.requests[0].system


async def test_unreadable_rules_hold_the_first_prompt_but_not_a_later_one(harness, model, project):
    rules = project / "AGENTS.md"
    rules.mkdir()
    assert "AGENTS.md cannot be read" in await harness.run_failing_turn("Held.")
    assert model.requests == []
    assert states(await harness.context_report()) == {"AGENTS.md": "unavailable"}

    rules.rmdir()
    rules.write_text("Root.")
    model.script("One.", "Two.")
    await harness.run_turn("Now.")
    assert model.requests[0].latest == "Held.\nNow."

    rules.unlink()
    rules.mkdir()
    await harness.run_turn("Still.")
    assert model.requests[1].latest == "Still."
    assert harness.notices == ["AGENTS.md is unavailable: it is not a regular file."]
    assert len(await harness.entries(Prompt)) == 3


@pytest.mark.parametrize("target", ["../private.md", ".env", ".git/config"])
@pytest.mark.parametrize("route", ["link", "import"])
async def test_a_private_file_becomes_rules_only_with_trust(harness, model, project, target, route):
    write_files(project, {target: "hunter2"})
    if route == "link":
        (project / "AGENTS.md").symlink_to(target)
    else:
        write_files(project, {"AGENTS.md": f"See @{target}"})
    harness.editor.answer = lambda question: None
    model.script("One.", "Two.", "Three.")
    await harness.run_turn()
    await harness.run_turn()
    assert "hunter2" not in model.requests[1].text + repr(await harness.context_report())
    [question] = harness.editor.questions
    assert str((project / target).resolve()) in question.detail
    assert "Waits for your trust" in harness.notices[0]

    harness.editor.answer = lambda question: Answer("Trust")
    await harness.keel.project().ask_for_trust()
    await harness.run_turn()
    assert "hunter2" in model.requests[2].latest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_rules_read_the_same_however_they_were_saved(harness, project, encoding, end):
    write_files(project, {"AGENTS.md": f"# Café{end}Use → arrows.{end}".encode(encoding)})
    assert (await harness.context_report()).system.endswith("AGENTS.md\n# Café\nUse → arrows.")


@pytest.mark.parametrize("text", ["✓ test / ✗ push", "src\n├── a\n└── b", "═══ ➜ ✓"])
async def test_utf8_is_never_taken_for_something_else(harness, project, text):
    write_files(project, {"AGENTS.md": text})
    assert (await harness.context_report()).system.endswith(text)


async def test_the_report_follows_each_file_through_its_states(harness, model, project):
    write_files(project, {"AGENTS.md": "Root.", "pkg/AGENTS.md": "Nested.", "pkg/x": ""})
    file = project / "pkg/x"
    before = await harness.context_report(file)
    assert states(before) == {"AGENTS.md": "pending", "pkg/AGENTS.md": "dormant"}
    model.script(read("pkg/x"), "Ok.")
    await harness.run_turn()
    assert before.system == model.requests[0].system
    assert states(await harness.context_report()) == {
        "AGENTS.md": "baseline",
        "pkg/AGENTS.md": "injected",
    }
    write_files(project, {"AGENTS.md": "Changed."})
    root, nested = await harness.keel.inspector.instructions(harness.session_id, file)
    assert (root.state, root.has_it, nested.status) == ("pending", True, "injected at step 2")
