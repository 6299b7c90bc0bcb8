import pytest

from keel.config.settings import Reference, SkillSettings
from keel.conversation.errors import KeelError
from keel.locations import opencode_folder
from keel.permissions.rules import PermissionRules, parse_ruleset
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry

URL = "https://lab.example/v1"
FIRST = {
    "$schema": "https://opencode.ai/config.json",
    "model": "lab/big",
    "effort": "high",
    "provider": {"lab": {"npm": "@ai-sdk/anthropic", "api": URL, "env": ["KEEL_NO", "LAB_KEY"]}},
    "skills": {"paths": ["./more"], "urls": [URL]},
    "reference": {"docs": "~/docs", "lib": "owner/lib"},
    "agent": {"build": {"prompt": "Mine."}},
}
SECOND = {
    "model": "lab/big#high",
    "providers": {
        "lab": {
            "package": "aisdk:@ai-sdk/anthropic",
            "settings": {"baseURL": URL, "apiKey": "{env:LAB_KEY}"},
        }
    },
    "skills": [URL, "./more"],
    "references": {"docs": {"path": "~/docs"}, "lib": {"repository": "owner/lib"}},
    "agent": {"build": {"prompt": "Replaced."}},
    "agents": {"build": {"system": "Mine."}},
}


@pytest.mark.parametrize("written", [FIRST, SECOND])
def test_both_dialects_give_the_same_settings(load, home, monkeypatch, written):
    monkeypatch.setenv("LAB_KEY", "k")
    loaded = load(opencode=written)
    settings, lab = loaded.settings, loaded.settings.provider["lab"]
    assert not loaded.findings
    assert (settings.model, settings.effort) == ("lab/big", "high")
    assert (lab.wire, lab.options.base_url, lab.options.api_key) == ("messages", URL, "k")
    assert settings.skills == SkillSettings((str(opencode_folder() / "more"),), (URL,))
    assert settings.references == {
        "docs": Reference(path=str(home / "docs")),
        "lib": Reference(repository="owner/lib"),
    }
    assert settings.agent["build"].prompt == "Mine."


def test_rules_keep_their_order_across_the_three_forms(load):
    listed = [
        ("skill", "a", "deny"),
        ("*", "a*", "ask"),
        ("skill", "ab", "allow"),
        ("*", "z", "deny"),
    ]
    loaded = load(
        opencode={
            "tools": {"write": False, "skill": False},
            "permission": {"skill": {"b": "allow"}},
            "permissions": [{"action": a, "resource": r, "effect": e} for a, r, e in listed],
        }
    )
    rules = PermissionRules(tuple(parse_ruleset(*loaded.permissions)))
    decided = [rules.decide("skill", name, "ask") for name in ("a", "ab", "b", "c", "z")]
    assert decided == ["ask", "allow", "allow", "deny", "deny"]
    assert rules.decide("edit", "x", "allow") == "deny"


def test_what_can_be_left_out_safely_does_not_stop_keel(load):
    model = {"cost": {"input": 1}, "options": {"reasoningEffort": "high", "top_k": 3}}
    provider = {"options": {"chunkTimeout": False}, "models": {"m": model}}
    loaded = load(opencode={"provider": {"lab": provider}, "agent": {"review": {}}, "hover": "off"})
    assert [finding.level for finding in loaded.findings] == ["warning"] * 3
    assert loaded.settings.provider["lab"].models["m"].options == {"top_k": 3}
    assert loaded.settings.hover == "off"


@pytest.mark.parametrize(
    "written",
    [
        {"permission": {"skill": "never"}},
        {"permissions": [{"action": "skill"}]},
        {"provider": {"openai": {"options": {"baseURL": 1}}}},
    ],
)
def test_a_broken_rule_or_address_does(load, written):
    assert [finding.level for finding in load(opencode=written).findings] == ["error"]


def test_an_address_that_cannot_be_filled_in_does_not_become_the_public_one(load):
    options = {"baseURL": "https://{env:KEEL_UNSET}/v1", "apiKey": "k"}
    loaded = load(opencode={"provider": {"openai": {"options": options}}})
    with pytest.raises(KeelError, match="not an http"):
        ProviderRegistry(loaded.settings, KeyStore()).check("openai/gpt")


def test_the_second_dialects_compaction_settings_win(load):
    loaded = load(opencode={"compaction": {"keep": {"tokens": 123}, "buffer": 456, "reserved": 7}})
    compaction = loaded.settings.compaction
    assert (compaction.preserve_recent_tokens, compaction.reserved) == (123, 456)
    assert not loaded.findings
