import json

import pytest

from keel.agent.project import Project
from keel.config.settings import SandboxSettings
from keel.config.trust import TrustStore
from keel.permissions.path_patterns import path_matcher
from keel.providers.keys import KeyStore
from tests.support.harness import write_files


def claims(loaded):
    return [finding.claim for finding in loaded.findings if finding.claim]


def test_a_project_loosens_the_sandbox_only_once_it_is_trusted(load, project, home):
    user = {"sandbox": {"read": ["~/data"], "hosts": ["A.example"]}}
    own = {"enabled": False, "write": ["../out"], "hosts": ["*.b.example"], "ports": [5432]}
    loaded = load({"keel.json": {"sandbox": own}}, user=user)
    read = (str(home.resolve() / "data"),)
    assert loaded.settings.sandbox == SandboxSettings(read=read, hosts=("a.example",))
    assert len(claims(loaded)) == 4
    TrustStore(project).grant(claims(loaded))
    assert load().settings.sandbox == SandboxSettings(
        False, read, (str(project.parent / "out"),), ("a.example", "*.b.example"), (5432,)
    )


@pytest.mark.parametrize(
    ("user", "own", "waits"), [(True, False, True), (False, True, True), (True, True, False)]
)
def test_a_project_does_not_overturn_the_users_switch(load, user, own, waits):
    loaded = load({"keel.json": {"sandbox": own}}, user={"sandbox": user})
    assert (loaded.settings.sandbox.enabled, bool(claims(loaded))) == (user, waits)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("hosts", "https://a.example/", "no scheme"),
        ("hosts", "a.example:443", "no scheme, port"),
        ("hosts", "a.*", "`*.example.com`"),
        ("hosts", "localhost:5432", "`sandbox.ports`"),
        ("ports", 70_000, "from 1 to 65535"),
        ("write", "", "must name a file"),
        ("read", "~/data/*", "no wildcard"),
    ],
)
def test_a_mistake_is_named_and_left_out(load, name, value, advice):
    loaded = load(user={"sandbox": {name: [value]}})
    [finding] = loaded.findings
    assert f"`sandbox.{name}[0]`" in finding.message and advice in finding.message
    assert loaded.settings.sandbox == SandboxSettings()


def test_claude_codes_sandbox_denies_become_rules(project):
    filesystem = {
        "denyRead": [f"{project.parent}/", "./private"],
        "allowRead": ["."],
        "denyWrite": ["locked", "/etc"],
    }
    settings = {"sandbox": {"filesystem": filesystem}, "permissions": {"deny": ["Read(b)"]}}
    write_files(project, {".claude/settings.json": json.dumps(settings)})
    (loaded := Project(project, None, KeyStore())).refresh()

    def denied(permission, *names):
        rules = {
            name: loaded.permissions.deciding_rule(
                permission, path_matcher((project / name).resolve(), [project])
            )
            for name in names
        }
        return [name for name, rule in rules.items() if rule and rule.action == "deny"]

    assert denied("read", "a", "locked/a", "b", "private/a", "../a") == ["b", "private/a", "../a"]
    assert denied("edit", "a", "locked/a", "/etc/a") == ["locked/a", "/etc/a"]
