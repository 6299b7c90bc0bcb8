import json
import random

import pytest

from keel.config.loading import check_settings, is_settings_file
from keel.config.settings import Settings
from keel.config.trust import TrustStore
from keel.config.validation import walk_settings
from keel.conversation.errors import KeelError
from keel.locations import config_folder
from tests.support.harness import write_files

CLEAN = '{\n "system": "Café // and /* more */,]",\n "effort": "low"\n}\n'


def test_later_layers_win_objects_merge_and_instructions_accumulate(load, project):
    loaded = load(
        {
            ".git/HEAD": "",
            "keel.json": {"instructions": ["b.md", "a.md"], "tool_output": {"max_lines": 2}},
            "opencode.json": {"system": "shadowed"},
            "app/.opencode/opencode.jsonc": {"effort": "high", "skills": {"paths": ["more"]}},
        },
        user={"instructions": ["a.md"], "effort": "low", "tool_output": {"max_bytes": 9}},
        opencode={"shell": "shadowed"},
        editor={"tool_output": {"max_lines": 3}, "rules": []},
        folder=project / "app",
    )
    settings = loaded.settings
    assert (settings.instructions, settings.effort) == (("a.md", "b.md"), "high")
    assert (settings.tool_output.max_lines, settings.tool_output.max_bytes) == (3, 9)
    assert settings.skills.paths == (str(project / "app/.opencode/more"),)
    assert (settings.system, settings.shell) == ("", None)
    assert [finding.state for finding in loaded.findings] == ["shadowed", "shadowed"]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("// it's \"mine\n" + CLEAN).replace("\n", "\r"),
        CLEAN.replace('"low"', '/* a\n// b */ "low", // last'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    loaded = load({"keel.json": saved})
    assert loaded.settings == Settings(system="Café // and /* more */,]", effort="low")
    assert not loaded.findings


@pytest.mark.parametrize("text", ["", " \n", "// nothing yet"])
def test_an_empty_file_sets_nothing(load, text):
    loaded = load({"keel.json": text})
    assert (loaded.settings, loaded.findings) == (Settings(), ())


@pytest.mark.parametrize(
    ("text", "line", "level", "words"),
    [
        ('{\n"effort": "low"\n"hover": "off"}', 2, "error", "a comma"),
        ('/*\n*/{\n"shell": "C:\\Users"}', 2, "error", "each backslash twice"),
        ("{\n“effort”: 1}", 1, "error", "straight double quotes"),
        ("{}\n/* open", 1, "error", "close the comment"),
        ('{\n"system": "\\ud800"}', 1, "error", "half of a character"),
        ("[]", 0, "error", "one object"),
        pytest.param("[" * 500_000, 0, "error", "nested too deeply", id="deep"),
        ('{"instructions": [\n"a",\n3]}', 2, "error", "`instructions[1]` must be text"),
        ('{"tool_output":\n{"max_lines": 0}}', 1, "error", "a whole number above 0"),
        ('{\n"hover": "on"}', 1, "error", 'one of "auto", "everywhere", "off"'),
        ('{\n"system": "{file:gone.md}"}', 1, "error", "gone.md, which cannot be read"),
        ('{\n"system": "{env:KEEL_UNSET}"}', 1, "warning", "KEEL_UNSET, which is not set"),
        ('{\n"hover": "off",\n"hover": "auto"}', 1, "warning", "set again further down"),
        ('{"rules": {\n"nearestOnly": true}}', 1, "warning", "Did you mean `nearest_only`?"),
        ('{\n"modle": "a/b"}', 1, "warning", "Did you mean `model`?"),
        ('{"rules": {\n"model": "a/b"}}', 1, "warning", "belongs at the top level"),
        ('{"providers": {"a": {\n"baseUrl": ""}}}', 1, "warning", "`provider.<name>.options`"),
        ('{\n"plugin": []}', 1, "warning", "`plugin` is not used"),
    ],
)
def test_a_mistake_is_named_on_its_line_saved_or_not(load, project, text, line, level, words):
    path = config_folder() / "keel.json"
    unsaved = check_settings(path, text, project, TrustStore(project))
    (finding,) = load(user=text).findings
    assert (finding.path, finding.line, finding.level) == (str(path), line, level)
    assert words in finding.message
    assert unsaved == [finding]
    assert is_settings_file(path) and not is_settings_file(project / "config.json")


def test_placeholders_stay_inside_their_value_and_out_of_messages(load, home, monkeypatch):
    tricky = 'hunter2", "shell": "{env:HOME}'
    monkeypatch.setenv("TRICKY", tricky)
    write_files(home, {"note": " a\nb\n"})
    loaded = load(user={"system": "{env:TRICKY} {file:~/note}", "effort": "{env:TRICKY}"})
    assert loaded.settings == Settings(system=f"{tricky} a\nb")
    assert home / "note" in loaded.watched
    (finding,) = loaded.findings
    assert "`effort` must be" in finding.message and "hunter2" not in finding.message


def test_claude_codes_hooks_are_said_not_to_run(load):
    settings = {"env": {"A": "deny"}, "hooks": {"Stop": []}, "permissions": {"defaultMode": "plan"}}
    hooks, others = load({".claude/settings.local.json": settings}).findings
    assert (hooks.line, hooks.level) == (4, "warning") and "hooks" in hooks.message
    assert others.message == "Keel does not use `env`, `permissions.defaultMode`."


def test_no_value_at_any_key_breaks_loading_or_gets_past_trust(load):
    chance = random.Random(1)
    places = [keys for keys, _ in walk_settings()]
    places += [(key,) for key in ("tools", "permissions", "providers", "reference", "agents")]
    places += [("provider", "a", key) for key in ("npm", "env", "api", "headers", "settings")]
    values = [None, True, 1.5, -1, "", "a\0", "~no/x", "{env:KEEL_UNSET}", "{file:.}", "allow"]
    values += [[], {}, [None], ["a"], [[3]], {"a": "b"}, {"a": None}, {"a": {"path": 1}}]
    for _ in range(300):
        data = {}
        for keys in chance.sample(places, 3):
            value = chance.choice(values)
            for key in reversed(keys):
                value = {key.replace("<name>", "build"): value}
            data |= value
        loaded = load({"opencode.json": data})
        settings = loaded.settings
        assert not (settings.shell or settings.skills.urls)
        addresses = [provider.options.base_url for provider in settings.provider.values()]
        assert {settings.model, *addresses} <= {None, "(invalid setting)"}
        assert not loaded.permissions
        checked = load({"opencode.json": {}}, editor=data)
        assert all(finding.path is None for finding in checked.findings)


async def test_changes_take_effect_without_a_restart(harness, model, project):
    model.default_reply = "Ok."
    model.allow_new_prefix(None)
    write_files(
        project, {"keel.json": '{"system": "{file:tone.md}", "lsp": {}}', "tone.md": "Be dry."}
    )
    await harness.run_turn()
    write_files(project, {"tone.md": "Be warm."})
    await harness.run_turn()
    assert ["Be dry." in request.system for request in model.requests] == [True, False]
    assert "Be warm." in model.requests[1].system
    assert "".join(harness.notices).count("`lsp` is not used") == 1

    write_files(project, {"keel.json": '{\n"permission" "deny"}'})
    with pytest.raises(KeelError, match=r"keel\.json:2: .* a colon is missing"):
        await harness.run_turn()
    write_files(project, {"keel.json": json.dumps({"system": "Be brief."})})
    await harness.run_turn()
    assert "Be brief." in model.requests[2].system


async def test_a_link_that_loops_is_named(harness, project):
    (project / "keel.json").symlink_to("keel.json")
    assert "keel.json cannot be read" in (await harness.context_report()).findings[0].message
