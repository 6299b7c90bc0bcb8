"""A deny or ask rule either holds, or stops the prompt with an error that names it."""

import json
import random
from pathlib import PureWindowsPath

import pytest

from keel.agent.steps.permission_setup import build_guard
from keel.conversation.errors import KeelError, RefusedError
from keel.locations import config_folder
from tests.support.harness import write_files
from tests.support.model import Call

SECRET = "vault/keys/a.txt"
# Each action, with Keel's and OpenCode's ways to restrict it, and then Claude Code's.
PATHS = ["vault/*", "vault", "vault/", "./vault/**", "**/vault/**", "vault/**/a.txt", "*.txt"]
PATHS += ["vault/keys/**/*.txt", "vault\\keys\\*", "**/*.{txt,md}", "vault/keys/[ab].txt"]
PATHS += ["../project/vault/**"]
COMMANDS = {
    "cat s.sh | sh": ["cat * | sh", "cat *|sh", "* | sh", "cat:* | sh", "sh", "cat *", "cat:*"],
    "ls && timeout 5 cat 's.sh'|/bin/sh -s": ["cat * | sh", "* | sh"],
    "bash -c 'cat s.sh | tr a b | sh'": ["cat * | sh"],
    "echo a >>out/log": ["echo * > out/*", "> out/*", "echo * >> *"],
    "cd out; touch a": ["cd out && touch *", "touch * ", "touch  a"],
    'git commit -m "wip it"': ['git commit -m "wip*"', "git commit -m 'wip *'", "git commit:*"],
    "npm run test:unit": ["npm run test:*"],
    "touch $NAME": ["touch *"],
    "f() { true; }; f": ["f(){ true; };f"],
}
URLS = ["domain:a.example", "domain:*.example", "a.example", "https://a.example", "a.example/*"]
FORMS = [
    *((("read", SECRET), ["read", "Read", "*"], ["Read", "Grep"], path) for path in PATHS),
    *(
        (("edit", SECRET), ["edit", "write", "patch", "remove"], ["Write", "NotebookEdit"], path)
        for path in PATHS
    ),
    *(
        (("bash", command), ["bash", "shell", "Bash"], ["Bash"], pattern)
        for command, patterns in COMMANDS.items()
        for pattern in patterns
    ),
    *((("webfetch", "https://a.example/"), ["webfetch"], ["WebFetch"], url) for url in URLS),
    (("task", "explore"), ["task", "subagent"], ["Task", "Agent"], "explore"),
    (("lookup", "a.py"), ["lookup", "lsp"], ["LSP"], "*"),
    (
        ("my_db_drop", "*"),
        ["my.db_*", "mcp__my.db", "mcp_call", "my_db_drop"],
        ["mcp__my.db__drop", "mcp__my.db__*", "mcp__*", "mcp__*__drop"],
        "*",
    ),
]


def agent_file(**fields):
    return "".join(["---\n", *(f"{k}: {json.dumps(v)}\n" for k, v in fields.items()), "---\n"])


def ways_to_write(name, tool, pattern, action):
    rules = {name: {pattern: action}}
    listed = [{"action": name, "resource": pattern, "effect": action}]
    yield "keel.json", json.dumps({"permission": rules})
    yield ".opencode/opencode.json", json.dumps({"agent": {"build": {"permission": rules}}})
    yield "opencode.json", json.dumps({"permissions": listed})
    yield ".claude/settings.json", json.dumps({"permissions": {action: [f"{tool}({pattern})"]}})
    yield ".keel/agents/build.md", agent_file(permission=rules)
    yield ".opencode/agent/build.md", agent_file(permissions=rules)
    yield ".opencode/agents/build.md", agent_file(permissions=listed)
    if action == "deny":
        yield ".keel/agent/build.md", agent_file(disallowedTools=[f"{tool}({pattern})", "Skill"])


async def decision(harness, permission, subject):
    session = await harness.session.state()
    await harness.context_report()
    assert not session.project.problem
    guard, folder = build_guard(session, session.project.agents.get("build")), harness.folders[0]
    harness.editor.questions.clear()
    try:
        if permission == "read":
            await guard.authorize_read(folder / subject)
        elif permission == "edit":
            await guard.authorize_edit(folder / subject, "")
        elif permission == "bash":
            await guard.authorize_command(subject, folder, None)
        else:
            await guard.authorize_or_ask(permission, subject, "", "", None)
    except RefusedError:
        return "deny"
    return "ask" if harness.editor.questions else "allow"


@pytest.mark.parametrize(("attempt", "names", "tools", "pattern"), FORMS, ids=str)
async def test_every_form_of_a_rule_holds(
    harness, configure, project, attempt, names, tools, pattern
):
    chance = random.Random(f"{attempt}{pattern}")
    write_files(project, {SECRET: "", "s.sh": "", "out/log": ""})
    configure(permission="allow")
    await harness.new_session()
    await harness.session.set_auto_approve(True)
    assert await decision(harness, *attempt) == "allow"
    for action in ("deny", "ask"):
        ways = list(ways_to_write(chance.choice(names), chance.choice(tools), pattern, action))
        for name, text in chance.sample(ways, 4):
            write_files(project, {name: text})
            assert await decision(harness, *attempt) == action, (name, text)
            assert await decision(harness, "bash", "echo 'cat a | shy'") == "allow" or "*" in names
            (project / name).unlink()


@pytest.mark.parametrize(
    "command", ["cat s.sh | wc -l", "cat s.sh; sh s.sh", "echo 'cat a | sh'", "ls 2>/dev/null"]
)
async def test_a_rule_in_shell_syntax_spares_other_commands(attempt, configure, project, command):
    write_files(project, {"s.sh": "true"})
    configure(permission={"bash": {"*": "allow", "cat * | sh": "deny", "> /dev/*": "deny"}})
    assert await attempt(Call("bash", command=command)) == "ran"


@pytest.mark.parametrize(
    "settings",
    [
        {"permission": {"write": "deny", "edit": "allow"}},
        {"permission": {"edit": "deny", "write": "allow"}},
        {"tools": {"write": False, "edit": True}},
    ],
)
async def test_one_name_of_a_tool_does_not_lift_the_deny_of_another(attempt, configure, settings):
    configure(**settings)
    assert await attempt(Call("write", filePath="a", content="new")) == "denied"


async def test_a_command_too_long_to_check_asks(attempt, harness, configure):
    configure(permission={"bash": {"touch *": "deny"}})
    await harness.new_session()
    await harness.session.set_auto_approve(True)
    assert await attempt(Call("bash", command="true; " * 250 + "touch a")) == "asked"


@pytest.mark.parametrize(
    "entry", ["/secrets/**", "//c/work/secrets/**", "//**/a.txt", "C:\\work\\secrets", "secrets"]
)
def test_claude_codes_paths_match_on_windows(entry):
    from keel.config.claude import translate_claude_rule
    from keel.permissions.path_patterns import path_matcher
    from keel.permissions.rules import PermissionRule

    root = PureWindowsPath("C:\\work")
    rules = [
        PermissionRule(*rule, "deny", ("", None))
        for rule in translate_claude_rule(f"Read({entry})", [root])
    ]
    assert any(map(path_matcher(root / "secrets" / "a.txt", [root]), rules))
    assert not any(map(path_matcher(root / "src" / "b.txt", [root]), rules))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("keel.json", '{"permission": {"bsah": "deny"}}', "did you mean `bash`"),
        ("keel.json", '{"permission": {"network": "ask"}}', "`permission.network`"),
        ("keel.json", '{"permission": {"Bash(rm *)": "deny"}}', "Bash(rm *)"),
        ("keel.json", '{"permission": {"db_query": {"DROP*": "deny"}}}', "db_query.DROP*"),
        ("keel.json", '{"permision": {"bash": "ask"}}', "`permision`"),
        ("keel.json", '{"permission": {"bash": "deny"}, "permission": {}}', "rules are lost"),
        ("opencode.json", '{"agent": {"build": {"edit": "deny"}}}', "`agent.build.edit`"),
        (".claude/settings.json", '{"permissions": {"deny": ["Read(.env"]}}', "Read(.env"),
        (".claude/settings.json", '{"permissions": {"deny": ["rm -rf /"]}}', "rm -rf /"),
        (".claude/settings.json", '{"permissions": {"deny": "Bash"}}', "must be a list"),
        (".claude/settings.json", '{"permissions": {"deny": ["Bash"]}', "cannot be read"),
        (".claude/settings.json", '{"deny": ["Bash"]}', "`deny` cannot be enforced"),
        (
            ".claude/settings.json",
            '{"permissions": {"ask": ["Bash(run_in_background:true)"]}}',
            "run_in_background",
        ),
        (".keel/agents/build.md", "---\npermission:\n  edit: never\n---\n", "allow, ask or deny"),
        (".keel/agents/build.md", "---\npermission: {edit: deny\n---\n", "frontmatter is bad"),
        (".keel/agents/build.md", "---\nPermission:\n  edit: deny\n---\n", "`Permission`"),
        (".keel/agents/build.md", "# Mine\n---\npermission: deny\n---\n", "has to start with"),
        (".claude/commands/go.md", "---\ndisallowed-tools: Bash\n---\nGo.", "`disallowed-tools`"),
    ],
)
async def test_a_rule_that_cannot_be_enforced_stops_the_prompt(harness, project, name, text, words):
    write_files(project, {name: text})
    with pytest.raises(KeelError) as caught:
        await harness.send("/go")
    assert words in str(caught.value) and name in str(caught.value)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("keel.json", '{"hover": "on"}', "`hover` must be"),
        ("keel.json", '{"effort": low}', "cannot be read"),
        ("keel.json", '{"system": "{file:gone.md}"}', "gone.md"),
        ("opencode.json", '{"provider": {"unused": {"options": 1}}}', "must be an object"),
        ("opencode.json", '{"permissions": {"bash": "allow"}}', "not in the form"),
        ("opencode.json", '{"tools": {"websearch": false, "context7": false}}', "context7"),
        (".claude/settings.json", '{"permissions": {"deny": [], "allow": ["a" "b"]}}', "comma"),
        (
            ".claude/settings.json",
            '{"env": {"A": "b"}, "permissions": {"deny": ["// Web", "WebSearch", "CronCreate"]}}',
            "`env`",
        ),
        (".claude/commands/go.md", "---\nallowed-tools: Bash\n---\nGo.", "`allowed-tools`"),
        (".claude/skills/a/SKILL.md", "---\ndescription: A\ncontext: fork\n---\n", "`context`"),
    ],
)
async def test_any_other_mistake_is_reported_and_the_prompt_runs(
    harness, model, project, name, text, words
):
    write_files(project, {name: text})
    model.script("Ok.")
    await harness.run_turn()
    assert words in "".join(harness.notices)


@pytest.mark.parametrize(
    "settings", [{"model": 5}, {"provider": {"anthropic": {"options": {"baseURL": 5}}}}]
)
async def test_a_bad_model_or_address_is_not_replaced_by_a_default(
    harness, model, monkeypatch, settings
):
    monkeypatch.delenv("KEEL_MODEL")
    (config_folder() / "keel.json").write_text(json.dumps({"model": "anthropic/a"} | settings))
    with pytest.raises(KeelError, match=r"invalid setting|options\.baseURL"):
        await harness.send("Hello.")
    assert not model.requests
