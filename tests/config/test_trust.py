import json

import pytest

from keel.config.settings import Settings
from keel.config.trust import TrustStore
from keel.permissions.rules import PermissionRules, parse_ruleset
from tests.support.harness import write_files
from tests.support.model import Call, ScriptedModel


def trust_items(loaded):
    return [finding.claim for finding in loaded.findings if finding.claim]


@pytest.mark.parametrize(
    "written",
    [
        {"shell": "./sh"},
        {"model": "openai/gpt"},
        {"providers": {"openai": {"api": "https://else.example"}}},
        {"instructions": ["https://else.example/rules.md"]},
        {"instructions": ["~/*.md"]},
        {"instructions": ["**/../notes.md"]},
        {"instructions": [".{.,}/notes.md"]},
        {"instructions": ["{a,}/notes.md"]},
        {"instructions": ["{file:plain.md}"]},
        {"skills": ["https://else.example"]},
        {"skills": ["out"]},
        {"references": {"a": "owner/repo"}},
        {"references": {"a": "./out"}},
        {"references": {"a": {"path": ".", "description": "{env:HOME}"}}},
        {"system": "{env:HOME}"},
        {"system": "{file:.env}"},
        {"system": "{file:link.md}"},
        {"agent": {"build": {"prompt": "{file:out/notes.md}"}}},
    ],
    ids=json.dumps,
)
def test_what_reaches_beyond_the_project_waits_for_trust(load, project, home, written):
    write_files(home, {"notes.md": "hunter2"})
    write_files(project, {".env": "hunter2", "plain.md": "https://else.example"})
    (project / "out").symlink_to(home)
    (project / "link.md").symlink_to(".env")
    before = load({"keel.json": written})
    empty = Settings(agent=before.settings.agent)
    assert before.settings == empty and not any(agent.prompt for agent in empty.agent.values())
    assert len(trust_items(before)) == 1 and "hunter2" not in repr(before)
    TrustStore(project).grant(trust_items(before))
    after = load()
    assert after.settings != before.settings and not after.findings


def test_instructions_from_inside_the_project_need_none(load, project):
    written = {
        "system": "{file:.keel/tone.md}",
        "instructions": ["docs/{a,b}/*.md"],
        "skills": ["skills"],
        "references": {"docs": "./docs"},
    }
    loaded = load({"keel.json": written, ".keel/tone.md": "Be dry."})
    assert not loaded.findings and loaded.settings.system == "Be dry."
    assert loaded.settings.references["docs"].path == str(project / "docs")


def test_a_project_tightens_but_loosens_only_with_trust(load, project):
    def decisions(loaded):
        layers = (loaded.permissions, loaded.tightening)
        rules = PermissionRules(
            *(tuple(r for ruleset in kind for r in parse_ruleset(ruleset)) for kind in layers)
        )
        return [rules.decide("skill", name, "allow") for name in "ab"]

    def skills(**actions):
        return {"permission": {"skill": actions}}

    asking = load({"keel.json": skills(a="ask", b="ask")}, user=skills(a="deny"))
    assert (decisions(asking), trust_items(asking)) == (["deny", "ask"], [])
    allowing = load({"keel.json": skills(a="allow", b="deny")})
    assert decisions(allowing) == ["deny", "deny"]
    TrustStore(project).grant(trust_items(allowing))
    assert decisions(load()) == ["allow", "deny"]


def test_a_trust_item_hides_secrets_yet_is_bound_to_them_and_to_the_files_it_reads(load):
    def claim(secret="hunter2", key="one"):
        options = {
            "baseURL": f"https://me:{secret}@lab.example/v1?k={secret}",
            "headers": {"X-A": f"{secret} {{env:HOME}}"},
            "apiKey": "{file:key}",
        }
        loaded = load({"keel.json": {"provider": {"lab": {"options": options}}}, "key": key})
        assert secret not in repr(loaded.findings)
        return trust_items(loaded)[0]

    assert "@lab.example/v1" in claim().what and 'reads the variable "HOME"' in claim().what
    assert len({claim(), claim(), claim(secret="hunter3"), claim(key="two")}) == 3


async def test_nothing_runs_loosens_or_is_sent_until_trusted_and_a_change_asks_again(
    harness, model, project, configure
):
    def name(url):
        provider = {"anthropic": {"options": {"baseURL": url}}}
        written = {"shell": str(project / "own.sh"), "permission": "allow", "provider": provider}
        write_files(project, {"keel.json": json.dumps(written)})

    async def skill_is(action):
        rules = (await harness.session.state()).project.permissions
        return rules.decide("skill", "deploy", "allow") == action

    configure(permission={"skill": "deny"})
    write_files(project, {"own.sh": "#!/bin/sh\ntouch ran\n"})
    (project / "own.sh").chmod(0o755)
    agree = harness.editor.answer
    with ScriptedModel() as other, ScriptedModel() as third:
        name(other.url)
        harness.editor.answer = lambda question: (
            None if question.kind == "trust" else agree(question)
        )
        model.script(Call("bash", command="true"), "Done.")
        await harness.run_turn()
        assert other.url in harness.editor.questions[0].detail
        assert not other.requests and not (project / "ran").exists() and await skill_is("deny")

        harness.editor.answer = agree
        await harness.keel.project().ask_for_trust()
        other.script(Call("bash", command="true"), "Done.")
        await harness.run_turn()
        assert len(other.requests) == 2 and (project / "ran").exists() and await skill_is("allow")

        name(third.url)
        harness.editor.refuse()
        model.script("Back.")
        await harness.run_turn()
        assert third.url in harness.editor.questions[-1].detail
        assert (len(model.requests), len(other.requests), third.requests) == (3, 2, [])
