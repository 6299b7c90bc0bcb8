import json

import pytest

from keel.agent.project import Project
from keel.config.claude import read_claude_settings
from keel.providers.keys import KeyStore
from tests.support.harness import write_files


@pytest.mark.parametrize(
    ("entry", "permission", "denied", "spared"),
    [
        ("WebFetch", "webfetch", "https://a.example/", None),
        (
            "WebFetch(domain:a.example)",
            "webfetch",
            "http://www.a.example:81/x",
            "https://ba.example/",
        ),
        ("Task(Explore)", "task", "explore", "general"),
        ("Agent(general-purpose)", "task", "general", "explore"),
        ("mcp__db__drop", "db_drop", "*", None),
        ("mcp__db", "db_query", "*", None),
    ],
)
def test_a_deny_holds_for_keels_own_tool(project, entry, permission, denied, spared):
    write_files(project, {".claude/settings.json": json.dumps({"permissions": {"deny": [entry]}})})
    (loaded := Project(project, None, KeyStore())).refresh()
    assert loaded.permissions.decide(permission, denied, "allow") == "deny"
    assert (
        loaded.permissions.decide(permission if spared else "read", spared or "a", "allow")
        == "allow"
    )


def test_a_deny_of_all_mcp_tools_spares_keels_own(project):
    write_files(
        project, {".claude/settings.json": json.dumps({"permissions": {"deny": ["mcp__*"]}})}
    )
    (loaded := Project(project, None, KeyStore())).refresh()
    names = ("db_query", "external_directory", "doom_loop", "ast_grep")
    assert [loaded.permissions.decide(name, "*", "ask") for name in names] == ["deny", *["ask"] * 3]


def test_a_deny_of_a_tool_that_keel_lacks_is_no_misspelling(project):
    deny = {"permissions": {"deny": ["REPL", "Raed(a)"]}}
    write_files(project, {"settings.json": json.dumps(deny)})
    _, findings = read_claude_settings(project / "settings.json", [project])
    assert [finding.message for finding in findings] == [
        "The deny rule 'Raed(a)' cannot be enforced: did you mean `read`?"
    ]
