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
from keel.context.skills.skill import built_in
from keel.conversation.entries import Epoch, Update
from keel.locations import cache_folder, config_folder, opencode_folder
from tests.support.command import keel
from tests.support.model import Call
from tests.support.site import Site
from tests.support.window import write

SHIP = ".keel/skills/ship/SKILL.md"
STEPS = "".join(f"Step {n}.\n" for n in range(60))


def skill(description, body="Body.", more=""):
    return f"---\ndescription: {description}\n{more}---\n{body}\n"


def load(name):
    return Call("skill", name=name)


def left_out(report):
    return {i.label: i.status for i in report.items if i.state in ("shadowed", "skipped")}


async def readable(window):
    composer = (await window.session.state()).composer
    return composer.project.skills.readable(composer.scope([]))


async def test_a_skill_is_listed_and_then_in_view_once(window, model, wire, home):
    write(home, {SHIP: skill("Ships.", "Tag it."), ".keel/skills/ship/list.md": "Check twice."})
    bundled = Call("read", filePath=str(home / ".keel/skills/ship/list.md"))
    model.script(load("ship"), [load("ship"), bundled], "Done.", "Again.")
    await window.say()
    await window.restart()
    await window.say()
    first, second, third, fourth = model.requests
    assert "- ship: Ships." in first.system
    assert "Tag it." not in first.text
    assert f"start at {home}/.keel/skills/ship)\nTag it." in second.latest
    assert "Check twice." in third.latest
    assert fourth.text.count("Tag it.") == 1


async def test_a_loaded_skill_is_tracked_like_any_source(window, model, project):
    write(project, {SHIP: skill("Ships.", STEPS)})
    model.script(load("ship"), "One.", "Two.", "Three.", "Four.")
    await window.say()
    write(project, {SHIP: skill("Ships.", STEPS.replace("Step 30", "Leap 30"))})
    await window.say()
    write(project, {SHIP: skill("[", STEPS)})
    await window.say()
    (project / SHIP).unlink()
    await window.say()
    edited, broken, deleted = (request.latest for request in model.requests[2:])
    assert "-Step 30.\n+Leap 30." in edited
    assert "Step 10." not in edited
    assert "no longer applies" not in broken
    assert "The skill ship no longer applies." in deleted


async def test_an_update_of_the_list_names_only_what_changed(window, model, project):
    write(project, {f".agents/skills/{name}/SKILL.md": skill("Old.") for name in "abc"})
    model.script("One.", "Two.")
    await window.say()
    write(project, {".agents/skills/d/SKILL.md": skill("Added.")})
    window.desk.type(project / ".agents/skills/b/SKILL.md", skill("Typed."))
    shutil.rmtree(project / ".agents/skills/c")
    await window.say()
    [update] = await window.entries(Update)
    assert [section.text for section in update.sections] == [
        "Skills, new or changed:\n- b: Typed.\n- d: Added.\nSkills, no longer offered: c"
    ]


async def test_each_place_yields_to_those_before_it(open_window, project, home, configure):
    names = [".keel/skills", ".opencode/skills", ".opencode/skill", ".agents/skills"]
    names.append(".claude/skills")
    places = [
        *(folder / name for folder in (project / "app", project) for name in names),
        *(home / "listed", config_folder() / "skills"),
        *(opencode_folder() / "skills", opencode_folder() / "skill"),
        *(home / name for name in names),
    ]
    write(project, {".git/HEAD": ""})
    for number, place in enumerate(places):
        write(place, {"group/x/SKILL.md": skill(f"From {number}.")})
    configure(skills={"paths": [str(home / "listed")]})
    window = open_window(project / "app")
    for number, place in enumerate(places):
        report = await window.report()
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
        write(project, dict(files))
        env = os.environ | {"PYTHONHASHSEED": str(seed)}
        report = json.loads(keel("context", "--json", cwd=project, env=env).stdout)
        shadowed = [item["label"] for item in report["items"] if item["state"] == "shadowed"]
        assert shadowed == [".claude/skills/c/SKILL.md"]
        assert "- a: Does a.\n- b: Does b.\n- c: Wins.\n" in report["system"]
        seen.add((report["system"], *report["tools"]))
    assert len(seen) == 1


async def test_one_broken_skill_is_shown_on_its_line_and_harms_no_other(window, project):
    broken = project / ".claude/skills/bad/SKILL.md"
    write(project, {SHIP: skill("Deploy: staging first")})
    write(broken.parent, {"SKILL.md": "---\nname: bad\ndescription: [oops\nother: x\n---\n"})
    report = await window.report()
    assert "- ship: Deploy: staging first" in report.system
    assert list(left_out(report)) == [".claude/skills/bad/SKILL.md"]
    assert [finding.line for finding in await window.keel.inspector.findings(broken)] == [2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_a_skill_reads_the_same_however_it_was_saved(window, project, encoding, end):
    text = skill(">\n  Ships the\n  café.", "One.\n---\nname: other\n---\nTwo.", "name: 1.0\n")
    write(project, {SHIP: text.replace("\n", end).encode(encoding)})
    report = await window.report()
    [item] = [item for item in report.items if item.label == "Skill 1.0"]
    assert "- 1.0: Ships the café.\n" in report.system
    assert item.state == "dormant"
    assert item.text.endswith(")\nOne.\n---\nname: other\n---\nTwo.")


async def test_who_may_load_a_skill(window, model, project, configure):
    texts = {
        "bare": "No frontmatter.",
        "manual": skill("Hidden.", more="disable-model-invocation: true\n"),
        "opted-out": skill("Hidden.", more="metadata:\n  opencode/autoinvoke: false\n"),
        "denied": skill("Hidden."),
        "quiet": skill("Listed.", more="user-invocable: false\n"),
    }
    write(project, {f".keel/skills/{name}/SKILL.md": text for name, text in texts.items()})
    configure(permission={"skill": {"den*": "deny"}})
    model.script([load(name) for name in texts], "Ok.")
    await window.say()
    first, second = model.requests
    assert "Hidden." not in first.text
    assert "- bare" not in first.text
    assert "No frontmatter." in second.latest
    assert second.latest.count("There is no skill named") == 3
    composer = (await window.session.state()).composer
    for_user = composer.project.skills.for_user(composer.scope([]))
    assert list(for_user) == ["bare", "configure-keel", "manual", "opted-out"]


async def test_nothing_is_cut_or_missed_silently(window, project, home, configure):
    write(project, {SHIP: skill("x" * 2000, "word " * 10_000), ".keel/skills/a/SKILL.md": "A."})
    configure(skills={"paths": [str(home / "missing")]})
    report = await window.report()
    messages = " ".join(finding.message for finding in report.findings)
    assert f"- ship: {'x' * 1023}…" in report.system
    for words in ("only 1,024 characters", "Very large", "Without a `description`", "not a folder"):
        assert words in messages


async def test_one_skill_under_two_names_is_not_shadowed(window, project):
    write(project, {SHIP: skill("Ships.")})
    (project / ".claude").symlink_to(".keel")
    report = await window.report()
    assert (report.system.count("- ship:"), left_out(report)) == (1, {})


@pytest.mark.parametrize("target", ["../private.md", ".env", ".git/config"])
async def test_a_link_to_a_private_file_waits_for_trust(window, project, target):
    write(project, {target: skill("hunter2"), ".keel/skills/ship/other": ""})
    (project / SHIP).symlink_to(project / target)
    report = await window.report()
    assert "hunter2" not in repr(report)
    assert "Waits for your trust" in left_out(report)[SHIP]

    await window.new_session()
    [finding] = await window.keel.inspector.findings(project / SHIP)
    (await window.session.state()).project.trust.grant([finding.claim])
    assert "- ship: hunter2" in (await window.report()).system
    assert await readable(window) == [(project / SHIP).parent]


async def test_a_linked_folder_outside_the_project_waits_for_trust(window, project, home):
    write(project, {"inside.md": skill("Ships."), ".keel/skills/other": ""})
    write(home, {"private/notes": ""})
    (home / "private/SKILL.md").symlink_to(project / "inside.md")
    (project / SHIP).parent.symlink_to(home / "private")
    await window.new_session()
    assert f"the files in {home}/private" in left_out(await window.report())[SHIP]
    assert await readable(window) == []


def test_the_built_in_skill_names_every_setting():
    body = built_in().text.body
    assert [f.name for f in msgspec.structs.fields(Settings) if f"`{f.name}" not in body] == []


def test_without_skills_yaml_is_not_imported(model, project):
    command = [sys.executable, "-X", "importtime", "-m", "keel", "context", "--json"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    assert "- configure-keel:" in done.stdout
    assert " yaml\n" not in done.stderr


@pytest.fixture
def site(configure, monkeypatch):
    monkeypatch.setattr(downloads, "FIRST_WAIT_SECONDS", 60)
    with Site() as site:
        configure(skills={"urls": [f"{site.url}/s/"]})
        site.pages["/s/ship/SKILL.md"] = skill("From afar.", "Tag it.")
        yield site


def offer(site, *skills):
    entries = [{"name": name, "files": files} for name, *files in skills]
    site.pages["/s/index.json"] = json.dumps({"skills": entries})


async def test_remote_skills_load_with_their_files_but_without_authority(window, model, site):
    offer(site, ["ship", "SKILL.md", "more/a b.md"])
    site.pages["/s/ship/more/a%20b.md"] = "Bundled."
    model.script(load("ship"), "Ok.")
    await window.say()
    [epoch], [update] = await window.entries(Epoch), await window.entries(Update)
    [listed] = [section for section in epoch.baseline if "From afar." in section.text]
    [body] = update.sections
    assert (listed.authority, body.authority) == (False, False)
    assert body.text.endswith("Tag it.")
    [folder] = await readable(window)
    assert (folder / "more/a b.md").read_text() == "Bundled."


async def test_a_skill_that_leaves_the_index_leaves_the_list(window, site):
    offer(site, ["ship", "SKILL.md"])
    assert "From afar." in (await window.report()).system
    offer(site)
    next(cache_folder().glob("skills/*/done")).unlink()
    assert "From afar." not in (await window.report()).system
    assert list(cache_folder().rglob("SKILL.md")) == []


@pytest.mark.parametrize(
    "entry",
    [["..", "SKILL.md"], ["x", "a.md"], ["a/b", "SKILL.md"]]
    + [["x", "SKILL.md", name] for name in ("../../../a", "{home}/a", "..\\a", "C:a", "")],
)
async def test_an_index_cannot_name_a_file_outside_its_folder(window, site, home, entry):
    offer(site, [each.format(home=home) for each in entry], ["ship", "SKILL.md"])
    report = await window.report()
    assert site.asked == ["/s/index.json", "/s/ship/SKILL.md"]
    assert "- ship: From afar." in report.system
    assert ["is not used" in finding.message for finding in report.findings] == [True]


async def test_a_bad_index_is_shown(window, site):
    site.pages["/s/index.json"] = '{"skills": 3}'
    [item] = [item for item in (await window.report()).items if item.state == "unavailable"]
    assert "index.json is not a list of skills" in item.status
