"""A deny holds wherever it was written, and by every route to a file."""

import json

import pytest

from keel.conversation.entries import ToolResult
from keel.locations import cache_folder, config_folder, data_folder
from tests.support.changes import commit, git
from tests.support.harness import write_files
from tests.support.model import Call

PERMISSION = {"read": {"private/*": "deny"}, "edit": {"locked/*": "deny"}}
KEEL = json.dumps({"permission": PERMISSION})
CLAUDE = json.dumps({"permissions": {"deny": ["Read(private/**)", "Edit(locked/**)"]}})
FILES = {"private/a": "hunter2", "locked/a": "kept", "open/a": "plain"}


def bash(command, **more):
    return Call("bash", command=command, **more)


async def assert_denies_hold(harness, model, folder):
    """The user approves every question, so only a deny stops these calls."""
    write_files(folder, FILES | {"new/locked/a": "changed"})
    commands = ["cat private/a", "cp -r private copy", "tar cf - .", "mv private moved"]
    commands += ["grep -r hunter .", "rm -r locked", "cp -r new/locked ."]
    commands += ["cp -r new/. .", "git rm -rf locked", "chmod -R 0 ."]
    denied = [Call("read", filePath=str(folder / "private/a"))]
    denied += [Call("write", filePath=str(folder / "locked/b"), content="")]
    denied += [bash(command, workdir=str(folder)) for command in commands]
    allowed = [Call("grep", pattern="hunter|plain"), bash("rm -r open", workdir=str(folder))]
    model.script([*denied, *allowed], "Ok.")
    await harness.run_turn(f"Look at @{folder}/private/a")
    results = await harness.entries(ToolResult)
    assert [result.status for result in results] == ["refused"] * len(denied) + ["done"] * 2
    assert not any("hunter2" in request.system + request.latest for request in model.requests)
    assert (folder / "locked/a").read_text() == "kept"


@pytest.mark.parametrize(
    "files",
    [
        {"opencode.json": KEEL, "keel.json": "{}"},
        {".opencode/opencode.jsonc": KEEL, ".keel/keel.json": "{}"},
        {"../home/.config/opencode/opencode.json": KEEL},
        {"../home/.opencode/opencode.json": KEEL},
        {".claude/settings.local.json": CLAUDE},
    ],
    ids=lambda files: next(iter(files)),
)
async def test_beside_other_settings(harness, model, project, files):
    write_files(project, files)
    await assert_denies_hold(harness, model, project)


@pytest.mark.parametrize(("name", "text"), [("keel.json", KEEL), (".claude/settings.json", CLAUDE)])
async def test_in_a_subfolder(harness, model, project, name, text):
    write_files(project / "packages/api", {name: text})
    write_files(project, {"AGENTS.md": "See @packages/api/private/a\n"})
    await assert_denies_hold(harness, model, project / "packages/api")


@pytest.mark.parametrize("prefix", ["", "vendor/lib/"])
async def test_above_a_submodule(open_harness, model, project, prefix):
    rules = KEEL.replace("private", f"{prefix}private").replace("locked", f"{prefix}locked")
    write_files(
        project, {".git/HEAD": "", "keel.json": rules, "vendor/lib/.git": "gitdir: ../../.git/m"}
    )
    await assert_denies_hold(open_harness(project / "vendor/lib"), model, project / "vendor/lib")


async def test_in_the_main_checkout_of_a_worktree(open_harness, model, project):
    write_files(project, {"a": ""})
    commit(project)
    git(project, "worktree", "add", "../tree")
    write_files(project, {".claude/settings.local.json": CLAUDE})
    await assert_denies_hold(open_harness(project.parent / "tree"), model, project.parent / "tree")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("managed-settings.json", CLAUDE),
        ("managed-settings.d/10-team.json", CLAUDE),
        ("opencode.json", KEEL),
    ],
)
async def test_in_managed_settings(harness, model, project, tmp_path, monkeypatch, name, text):
    write_files(folder := tmp_path / "managed", {name: text})
    monkeypatch.setattr("keel.config.restrictions.managed_folders", lambda: (folder, folder))
    await assert_denies_hold(harness, model, project)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CLAUDE_CONFIG_DIR", "{}"),
        ("OPENCODE_CONFIG", "{}/mine.json"),
        ("OPENCODE_CONFIG_CONTENT", KEEL),
        ("OPENCODE_PERMISSION", json.dumps(PERMISSION)),
    ],
)
async def test_through_a_variable(harness, model, project, home, monkeypatch, name, value):
    write_files(home, {"settings.json": CLAUDE, "mine.json": KEEL})
    monkeypatch.setenv(name, value.replace("{}", str(home)))
    await assert_denies_hold(harness, model, project)


async def test_a_subfolders_rules_stay_in_it_and_follow_changes(attempt, harness, project):
    rules = {"edit": "deny", "read": {"*.txt": "ask"}, "bash": {"ls *": "deny", "touch *": "allow"}}
    write_files(
        project, {"api/keel.json": json.dumps({"permission": rules}), "api/a.txt": "", "b": ""}
    )
    assert await attempt(Call("read", filePath="api/a.txt")) == "asked"
    assert await attempt(Call("write", filePath="api/b", content="")) == "denied"
    assert await attempt(Call("write", filePath="a.txt", content="")) == "ran"
    assert [await attempt(bash(text)) for text in ("cd api && ls", "ls")] == ["denied", "ran"]
    assert await attempt(bash("touch ../b", workdir="api")) == "asked"
    write_files(project, {"api/keel.json": '{"permission": {"raed": "deny"}}'})
    assert await attempt(Call("read", filePath="api/a.txt")) == "denied"
    assert "`permission.raed`" in harness.notices[-1]


async def test_git_does_not_print_what_a_subfolder_denies(attempt, project):
    write_files(project, {"api/keel.json": KEEL, "api/private/a": "old"})
    commit(project)
    write_files(project, {"api/private/a": "hunter2"})
    for command in ("git diff", "git grep hunter", "git show", "git log -p", "git diff --no-such"):
        assert await attempt(bash(command)) != "ran", command


async def test_a_sub_agent_keeps_to_a_subfolders_rules(harness, model, project):
    write_files(project, {"api/keel.json": KEEL, "api/private/a": "hunter2"})
    task = Call("task", description="Look", prompt="Look.", subagent_type="general")
    model.script(task, Call("read", filePath="api/private/a"), "Denied.", "Ok.")
    await harness.run_turn()
    assert "denies" in model.requests[2].latest


@pytest.mark.parametrize("opened", [".", ".."])
async def test_the_home_folder_as_workspace_opens_only_ordinary_files(
    open_harness, model, home, opened
):
    private = [".docker/config.json", ".bash_history", ".config/gh/hosts.yml", ".new-tool/token"]
    own = [data_folder() / "trust/a/b", data_folder() / "locks/a", cache_folder() / "a"]
    own += [config_folder() / "key"]
    write_files(home, dict.fromkeys([*private, *own], "hunter2") | {"notes/a": "hunter1"})
    asked = [Call("read", filePath=str(home / name)) for name in (*private, *own)]
    created = [".bashrc", ".config/autostart/a.desktop", *(path.with_name("new") for path in own)]
    asked += [Call("write", filePath=str(home / name), content="") for name in created]
    commands = ["grep -r hunter ~", "rm -r ~/.local", "echo a >> ~/.zshenv", "cp -r ~ copy"]
    asked += map(bash, commands)
    harness = open_harness(home / opened)
    harness.editor.refuse()
    await harness.new_session()
    await harness.session.set_auto_approve(True)
    allowed = [Call("grep", pattern="hunter"), Call("write", filePath="notes/b", content="")]
    model.script([*asked, *allowed], "Ok.")
    await harness.run_turn()
    assert len(harness.editor.questions) == len(asked)
    assert "hunter1" in model.requests[1].latest and "hunter2" not in model.requests[1].latest


@pytest.mark.parametrize(
    ("folder", "call"),
    [
        (".docker", Call("read", filePath="config.json")),
        (".config", Call("write", filePath="fish/config.fish", content="")),
        (".local/share", Call("write", filePath="keel/trust/a", content="")),
        ("dotfiles", Call("write", filePath=".zshrc", content="")),
    ],
)
async def test_guarded_files_ask_in_any_workspace(
    open_harness, model, home, configure, folder, call
):
    write_files(home / folder, {"config.json": "hunter2"})
    configure(permission="allow")
    harness = open_harness(home / folder)
    harness.editor.refuse()
    model.script([call, Call("write", filePath="notes.txt", content="")], "Ok.")
    await harness.run_turn()
    assert [result.status for result in await harness.entries(ToolResult)] == ["refused", "done"]
