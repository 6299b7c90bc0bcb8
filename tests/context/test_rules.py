import pytest

from keel.conversation.entries import Prompt
from tests.support.editor import Answer
from tests.support.model import Call
from tests.support.window import write

LONG = "".join(f"- Rule {n}.\n" for n in range(100))


def read(path):
    return Call("read", filePath=str(path))


def states(report):
    return {
        item.label: item.state for item in report.items if item.path and "SKILL" not in item.path
    }


async def test_a_read_injects_the_rules_above_the_file_once(window, model, wire, project):
    files = {"AGENTS.md": "Root.", "a/AGENTS.md": "Outer.", "a/b/AGENTS.md": "Inner."}
    write(project, files | {"a/b/x": "", "a/b/y": "", "c/AGENTS.md": "Elsewhere."})
    model.script([read("a/b/x"), read("a/b/y")], read("a/b/x"), "Ok.")
    await window.say()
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


async def test_rules_load_from_the_repository_root_down(open_window, model, project):
    write(project.parent, {"AGENTS.md": "Outside."})
    write(project, {".git/HEAD": "", "AGENTS.md": "Root.", "app/AGENTS.md": "App."})
    model.script("Ok.")
    await open_window(project / "app").say()
    system = model.requests[0].system
    assert "Outside." not in system
    assert system.index("Root.") < system.index("App.")


async def test_another_workspace_folders_rules_load_on_first_touch(open_window, model, project):
    other = project.with_name("other")
    write(other, {"AGENTS.md": "Other.", "x": ""})
    model.script(read(other / "x"), "Ok.")
    await open_window(project, other).say()
    assert "Other." not in model.requests[0].text
    assert f"(For {other}/**)\nOther." in model.requests[1].latest


async def test_injected_rules_are_tracked_like_any_source(window, model, project):
    write(project, {"pkg/AGENTS.md": LONG, "pkg/x": ""})
    model.script(read("pkg/x"), "One.", "Two.", "Three.")
    await window.say()
    write(project, {"pkg/AGENTS.md": LONG.replace("Rule 50", "Law 50")})
    await window.say()
    (project / "pkg/AGENTS.md").unlink()
    await window.say()
    assert "-- Rule 50.\n+- Law 50." in model.requests[2].latest
    assert "Rule 10." not in model.requests[2].latest
    assert "pkg/AGENTS.md no longer apply" in model.requests[3].latest


async def test_unsaved_rules_count(window, model, project):
    write(project, {"AGENTS.md": "Saved."})
    window.desk.type(project / "AGENTS.md", "Typed.")
    model.script("Ok.")
    await window.say()
    assert "Typed." in model.requests[0].system


async def test_unreadable_rules_hold_the_first_prompt_but_not_a_later_one(window, model, project):
    rules = project / "AGENTS.md"
    rules.mkdir()
    assert "AGENTS.md cannot be read" in await window.fail("Held.")
    assert model.requests == []
    assert states(await window.report()) == {"AGENTS.md": "unavailable"}

    rules.rmdir()
    rules.write_text("Root.")
    model.script("One.", "Two.")
    await window.say("Now.")
    assert model.requests[0].latest == "Held.\nNow."

    rules.unlink()
    rules.mkdir()
    await window.say("Still.")
    assert model.requests[1].latest == "Still."
    assert window.notices == ["AGENTS.md is unavailable: it is not a regular file."]
    assert len(await window.entries(Prompt)) == 3


@pytest.mark.parametrize("target", ["../private.md", ".env", ".git/config"])
@pytest.mark.parametrize("route", ["link", "import"])
async def test_a_private_file_becomes_rules_only_with_trust(window, model, project, target, route):
    write(project, {target: "hunter2"})
    if route == "link":
        (project / "AGENTS.md").symlink_to(target)
    else:
        write(project, {"AGENTS.md": f"See @{target}"})
    window.desk.answer = lambda question: None
    model.script("One.", "Two.", "Three.")
    await window.say()
    await window.say()
    assert "hunter2" not in model.requests[1].text + repr(await window.report())
    [question] = window.desk.questions
    assert str((project / target).resolve()) in question.detail
    assert "Waits for your trust" in window.notices[0]

    window.desk.answer = lambda question: Answer("Trust")
    await window.keel.project().ask_for_trust()
    await window.say()
    assert "hunter2" in model.requests[2].latest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_rules_read_the_same_however_they_were_saved(window, project, encoding, end):
    write(project, {"AGENTS.md": f"# Café{end}Use → arrows.{end}".encode(encoding)})
    assert (await window.report()).system.endswith("AGENTS.md\n# Café\nUse → arrows.")


@pytest.mark.parametrize("text", ["✓ test / ✗ push", "src\n├── a\n└── b", "═══ ➜ ✓"])
async def test_utf8_is_never_taken_for_something_else(window, project, text):
    write(project, {"AGENTS.md": text})
    assert (await window.report()).system.endswith(text)


async def test_the_report_follows_each_file_through_its_states(window, model, project):
    write(project, {"AGENTS.md": "Root.", "pkg/AGENTS.md": "Nested.", "pkg/x": ""})
    file = project / "pkg/x"
    before = await window.report(file)
    assert states(before) == {"AGENTS.md": "pending", "pkg/AGENTS.md": "dormant"}
    model.script(read("pkg/x"), "Ok.")
    await window.say()
    assert before.system == model.requests[0].system
    assert states(await window.report()) == {"AGENTS.md": "baseline", "pkg/AGENTS.md": "injected"}
    write(project, {"AGENTS.md": "Changed."})
    root, nested = await window.keel.inspector.instructions(window.session_id, file)
    assert (root.state, root.has_it, nested.status) == ("pending", True, "injected at step 2")
