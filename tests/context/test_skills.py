import json
import os
import random
import shutil
import subprocess
import sys

import msgspec
import pytest

from keel.config.settings import Settings
from keel.context import downloads
from keel.context.skills.skill import built_in_skill
from keel.conversation.entries import ContextUpdate, Epoch
from keel.locations import cache_folder, config_folder, opencode_folder
from tests.support.command import keel
from tests.support.harness import write_files
from tests.support.model import Call
from tests.support.web_server import WebServer

SHIP = ".keel/skills/ship/SKILL.md"
STEPS = "".join(f"Step {n}.\n" for n in range(60))


def skill(description, body="Body.", more=""):
    return f"---\ndescription: {description}\n{more}---\n{body}\n"


def load(name):
    return Call("skill", name=name)


def left_out(report):
    return {i.label: i.status for i in report.items if i.state in ("shadowed", "skipped")}


async def readable(harness):
    builder = (await harness.session.state()).request_builder
    return builder.project.skills.readable(builder.scope([]))


async def test_a_skill_is_listed_and_then_in_view_once(harness, model, wire, home):
    write_files(
        home, {SHIP: skill("Ships.", "Tag it."), ".keel/skills/ship/list.md": "Check twice."}
    )
    bundled = Call("read", filePath=str(home / ".keel/skills/ship/list.md"))
    model.script(load("ship"), [load("ship"), bundled], "Done.", "Again.")
    await harness.run_turn()
    await harness.restart()
    await harness.run_turn()
    first, second, third, fourth = model.requests
    assert "- ship: Ships." in first.system
    assert "Tag it." not in first.text
    assert f"start at {home}/.keel/skills/ship)\nTag it." in second.latest
    assert "Check twice." in third.latest
    assert fourth.text.count("Tag it.") == 1


async def test_a_loaded_skill_is_tracked_like_any_source(harness, model, project):
    write_files(project, {SHIP: skill("Ships.", STEPS)})
    model.script(load("ship"), "One.", "Two.", "Three.", "Four.")
    await harness.run_turn()
    write_files(project, {SHIP: skill("Ships.", STEPS.replace("Step 30", "Leap 30"))})
    await harness.run_turn()
    write_files(project, {SHIP: skill("[", STEPS)})
    await harness.run_turn()
    (project / SHIP).unlink()
    await harness.run_turn()
    edited, broken, deleted = (request.latest for request in model.requests[2:])
    assert "-Step 30.\n+Leap 30." in edited
    assert "Step 10." not in edited
    assert "no longer applies" not in broken
    assert "The skill ship no longer applies." in deleted


async def test_an_update_of_the_list_names_only_what_changed(harness, model, project):
    write_files(project, {f".agents/skills/{name}/SKILL.md": skill("Old.") for name in "abc"})
    model.script("One.", "Two.")
    await harness.run_turn()
    write_files(project, {".agents/skills/d/SKILL.md": skill("Added.")})
    harness.editor.type(project / ".agents/skills/b/SKILL.md", skill("Typed."))
    shutil.rmtree(project / ".agents/skills/c")
    await harness.run_turn()
    [update] = await harness.entries(ContextUpdate)
    assert [section.text for section in update.sections] == [
        "Skills, new or changed:\n- b: Typed.\n- d: Added.\nSkills, no longer offered: c"
    ]


async def test_earlier_skill_folders_take_precedence(open_harness, project, home, configure):
    names = [".keel/skills", ".opencode/skills", ".opencode/skill", ".agents/skills"]
    names.append(".claude/skills")
    places = [
        *(folder / name for folder in (project / "app", project) for name in names),
        *(home / "listed", config_folder() / "skills"),
        *(opencode_folder() / "skills", opencode_folder() / "skill"),
        *(home / name for name in names),
    ]
    write_files(project, {".git/HEAD": ""})
    for number, place in enumerate(places):
        write_files(place, {"group/x/SKILL.md": skill(f"From {number}.")})
    configure(skills={"paths": [str(home / "listed")]})
    harness = open_harness(project / "app")
    for number, place in enumerate(places):
        report = await harness.context_report()
        assert f"- x: From {number}." in report.system
        assert len(left_out(report)) == len(places) - number - 1
        shutil.rmtree(place)


def test_the_request_depends_on_no_directory_order_or_hash_seed(model, project):
    files = [(f".claude/skills/{name}/SKILL.md", skill(f"Does {name}.")) for name in "abcde"]
    files.append((".agents/skills/c/SKILL.md", skill("Wins.")))
    seen = set()
    for seed in range(3):
        for folder in project.iterdir():
            shutil.rmtree(folder)
        random.Random(seed).shuffle(files)
        write_files(project, dict(files))
        env = os.environ | {"PYTHONHASHSEED": str(seed)}
        report = json.loads(keel("context", "--json", cwd=project, env=env).stdout)
        shadowed = [item["label"] for item in report["items"] if item["state"] == "shadowed"]
        assert shadowed == [".claude/skills/c/SKILL.md"]
        assert "- a: Does a.\n- b: Does b.\n- c: Wins.\n" in report["system"]
        seen.add((report["system"], *report["tools"]))
    assert len(seen) == 1


async def test_one_broken_skill_is_shown_on_its_line_and_harms_no_other(harness, project):
    broken = project / ".claude/skills/bad/SKILL.md"
    write_files(project, {SHIP: skill("Deploy: staging first")})
    write_files(broken.parent, {"SKILL.md": "---\nname: bad\ndescription: [oops\nother: x\n---\n"})
    report = await harness.context_report()
    assert "- ship: Deploy: staging first" in report.system
    assert list(left_out(report)) == [".claude/skills/bad/SKILL.md"]
    assert [finding.line for finding in await harness.keel.inspector.findings(broken)] == [2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_a_skill_reads_the_same_however_it_was_saved(harness, project, encoding, end):
    text = skill(">\n  Ships the\n  café.", "One.\n---\nname: other\n---\nTwo.", "name: 1.0\n")
    write_files(project, {SHIP: text.replace("\n", end).encode(encoding)})
    report = await harness.context_report()
    [item] = [item for item in report.items if item.label == "Skill 1.0"]
    assert "- 1.0: Ships the café.\n" in report.system
    assert item.state == "dormant"
    assert item.text.endswith(")\nOne.\n---\nname: other\n---\nTwo.")


async def test_who_may_load_a_skill(harness, model, project, configure):
    texts = {
        "bare": "No frontmatter.",
        "manual": skill("Hidden.", more="disable-model-invocation: true\n"),
        "opted-out": skill("Hidden.", more="metadata:\n  opencode/autoinvoke: false\n"),
        "denied": skill("Hidden."),
        "quiet": skill("Listed.", more="user-invocable: false\n"),
    }
    write_files(project, {f".keel/skills/{name}/SKILL.md": text for name, text in texts.items()})
    configure(permission={"skill": {"den*": "deny"}})
    model.script([load(name) for name in texts], "Ok.")
    await harness.run_turn()
    first, second = model.requests
    assert "Hidden." not in first.text
    assert "- bare" not in first.text
    assert "No frontmatter." in second.latest
    assert second.latest.count("There is no skill named") == 3
    builder = (await harness.session.state()).request_builder
    for_user = builder.project.skills.for_user(builder.scope([]))
    assert list(for_user) == ["bare", "configure-keel", "manual", "opted-out"]


async def test_nothing_is_cut_or_missed_silently(harness, project, home, configure):
    write_files(
        project, {SHIP: skill("x" * 2000, "word " * 10_000), ".keel/skills/a/SKILL.md": "A."}
    )
    configure(skills={"paths": [str(home / "missing")]})
    report = await harness.context_report()
    messages = " ".join(finding.message for finding in report.findings)
    assert f"- ship: {'x' * 1023}…" in report.system
    for words in ("only 1,024 characters", "Very large", "Without a `description`", "not a folder"):
        assert words in messages


async def test_one_skill_under_two_names_is_not_shadowed(harness, project):
    write_files(project, {SHIP: skill("Ships.")})
    (project / ".claude").symlink_to(".keel")
    report = await harness.context_report()
    assert (report.system.count("- ship:"), left_out(report)) == (1, {})


@pytest.mark.parametrize("target", ["../private.md", ".env", ".git/config"])
async def test_a_link_to_a_private_file_waits_for_trust(harness, project, target):
    write_files(project, {target: skill("hunter2"), ".keel/skills/ship/other": ""})
    (project / SHIP).symlink_to(project / target)
    report = await harness.context_report()
    assert "hunter2" not in repr(report)
    assert "Waits for your trust" in left_out(report)[SHIP]

    await harness.new_session()
    [finding] = await harness.keel.inspector.findings(project / SHIP)
    (await harness.session.state()).project.trust.grant([finding.claim])
    assert "- ship: hunter2" in (await harness.context_report()).system
    assert await readable(harness) == [(project / SHIP).parent]


async def test_a_linked_folder_outside_the_project_waits_for_trust(harness, project, home):
    write_files(project, {"inside.md": skill("Ships."), ".keel/skills/other": ""})
    write_files(home, {"private/notes": ""})
    (home / "private/SKILL.md").symlink_to(project / "inside.md")
    (project / SHIP).parent.symlink_to(home / "private")
    await harness.new_session()
    assert f"the files in {home}/private" in left_out(await harness.context_report())[SHIP]
    assert await readable(harness) == []


def test_the_built_in_skill_names_every_setting():
    body = built_in_skill().content.body
    assert [f.name for f in msgspec.structs.fields(Settings) if f"`{f.name}" not in body] == []


def test_without_skills_yaml_is_not_imported(model, project):
    command = [sys.executable, "-X", "importtime", "-m", "keel", "context", "--json"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    assert "- configure-keel:" in done.stdout
    assert " yaml\n" not in done.stderr


@pytest.fixture
def site(configure, monkeypatch):
    monkeypatch.setattr(downloads, "FIRST_WAIT_SECONDS", 60)
    with WebServer() as site:
        configure(skills={"urls": [f"{site.url}/s/"]})
        site.pages["/s/ship/SKILL.md"] = skill("From afar.", "Tag it.")
        yield site


def offer(site, *skills):
    entries = [{"name": name, "files": files} for name, *files in skills]
    site.pages["/s/index.json"] = json.dumps({"skills": entries})


async def test_remote_skills_load_with_their_files_but_without_authority(harness, model, site):
    offer(site, ["ship", "SKILL.md", "more/a b.md"])
    site.pages["/s/ship/more/a%20b.md"] = "Bundled."
    model.script(load("ship"), "Ok.")
    await harness.run_turn()
    [epoch], [update] = await harness.entries(Epoch), await harness.entries(ContextUpdate)
    [listed] = [section for section in epoch.baseline if "From afar." in section.text]
    [body] = update.sections
    assert (listed.authority, body.authority) == (False, False)
    assert body.text.endswith("Tag it.")
    [folder] = await readable(harness)
    assert (folder / "more/a b.md").read_text() == "Bundled."


async def test_a_skill_that_leaves_the_index_leaves_the_list(harness, site):
    offer(site, ["ship", "SKILL.md"])
    assert "From afar." in (await harness.context_report()).system
    offer(site)
    next(cache_folder().glob("skills/*/done")).unlink()
    assert "From afar." not in (await harness.context_report()).system
    assert list(cache_folder().rglob("SKILL.md")) == []


@pytest.mark.parametrize(
    "entry",
    [["..", "SKILL.md"], ["x", "a.md"], ["a/b", "SKILL.md"]]
    + [["x", "SKILL.md", name] for name in ("../../../a", "{home}/a", "..\\a", "C:a", "")],
)
async def test_an_index_cannot_name_a_file_outside_its_folder(harness, site, home, entry):
    offer(site, [item.format(home=home) for item in entry], ["ship", "SKILL.md"])
    report = await harness.context_report()
    assert site.requested == ["/s/index.json", "/s/ship/SKILL.md"]
    assert "- ship: From afar." in report.system
    assert ["is not used" in finding.message for finding in report.findings] == [True]


async def test_a_bad_index_is_shown(harness, site):
    site.pages["/s/index.json"] = '{"skills": 3}'
    [item] = [
        item for item in (await harness.context_report()).items if item.state == "unavailable"
    ]
    assert "index.json is not a list of skills" in item.status
