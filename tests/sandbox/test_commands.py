"""The agent's commands in the real sandbox: what just works, what is blocked, and what is asked."""

import asyncio
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import ProxyHandler, build_opener

import pytest

from keel.conversation.entries import ToolResult
from keel.tools.sandboxing.private_folders import delete_unused_folders, private_folder
from tests.support.changes import bash, commit, git, tree
from tests.support.editor import Answer, labels
from tests.support.harness import until, write_files
from tests.support.model import Call

pytestmark = pytest.mark.usefixtures("sandbox_on")
PYTHON = "/usr/bin/python3"


@pytest.fixture
def listener():
    """A web server of the user's own, on the loopback outside the sandbox."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"the user's server")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def fetch(url):
    return f"{PYTHON} -c \"import urllib.request as u; print(u.urlopen('{url}').read())\""


async def test_ordinary_work_asks_nothing_and_can_be_undone(harness, run, questions, project):
    script = """
import multiprocessing, socket, tempfile
if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    with multiprocessing.get_context("forkserver").Pool(1) as pool, tempfile.TemporaryFile():
        print(pool.map(abs, [-1]))
"""
    write_files(project, {"check.py": script, ".venv/bin/activate": "export READY=yes\n"})
    before = tree(project)
    command = f'. .venv/bin/activate && {PYTHON} check.py; echo "exit $? $READY" > out; cat out'
    assert await run(command) == "[1]\nexit 0 yes\nFiles changed: out (new)"
    assert (questions, (await harness.entries(ToolResult))[0].sandbox) == ([], "workspace")
    await harness.session.undo()
    assert tree(project) == before


async def test_temporary_files_and_caches_last_but_are_private(run, home, tmp_path):
    write_files(home, {".cache/tool/real": "the user's"})
    name = f"/tmp/{tmp_path.name}-scratch"
    await run(f"mkdir -p ~/.cache/tool; echo a > ~/.cache/tool/real; echo b > {name}")
    assert await run(f"cat ~/.cache/tool/real {name}") == "a\nb\n"
    assert (home / ".cache/tool/real").read_text() == "the user's"


@pytest.mark.parametrize("place", ["home", "beside"])
async def test_a_write_outside_does_not_happen_and_is_explained(run, home, project, place):
    marker = (home if place == "home" else project.parent) / "marker"
    result = await run(f"echo x > {marker}")
    assert "Permission denied" in result and f'"write:{marker}"' in result
    assert not marker.exists()


async def test_secrets_are_withheld_until_one_grant_for_the_project(
    harness, run, allow, questions, home, project, monkeypatch
):
    monkeypatch.setenv("SERVICE_TOKEN", "hunter1")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "plain")
    write_files(project, {".env": "DB_URL=hunter2\n", "deploy/id_rsa": "hunter3"})
    write_files(home, {".ssh/id_ed25519": "hunter4", "notes.txt": "hunter5"})
    everything = "env | grep TOKEN; cp -r . /tmp/c; cat .env */* /tmp/c/.env ~/.ssh/* ~/notes.txt"
    result = await run(everything)
    assert "hunter" not in result and "=plain" in result and '"secrets"' in result
    assert questions == []

    allow("Allow secrets for this project")
    await run("true", access=["secrets"], reason="The app reads .env")
    await harness.new_session()
    result = await run(everything)
    assert [f"hunter{n}" in result for n in range(1, 6)] == [True, True, False, False, False]
    assert len(questions) == 1 and "The app reads .env" in questions[0].title


async def test_a_missing_variable_from_an_env_file_is_explained(run, project):
    write_files(project, {".env": "DB_URL=hunter2\n"})
    assert '"secrets"' in await run("echo 'DB_URL is not set'; exit 1")


async def test_a_toolchain_and_gits_settings_in_the_home_folder_work(run, home, monkeypatch):
    tool = '#!/bin/sh\ncat "${0%/*}/../lib/data"'
    write_files(home, {"kit/bin/tool": tool, "kit/lib/data": "ok"})
    write_files(home, {"dotfiles/git": "[user]\nname = Someone\n", "dotfiles/other": "hunter2"})
    (home / ".gitconfig").symlink_to("dotfiles/git")
    (home / "kit/bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/kit/bin", prepend=":")
    result = await run("git config user.name; tool; cat ~/dotfiles/other; touch ~/kit/lib/data")
    assert result.startswith("Someone\nok") and "hunter2" not in result and "Read-only" in result


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> keel.json",
        "mv keel.json x; echo {} > keel.json",
        "mv sub x; mkdir sub; echo x > sub/keel.json",
        "echo x > .git/hooks/pre-commit",
        "echo x > hooks/pre-commit",
        "echo x > .vscode/tasks.json",
        "rm -rf .git",
        "git add -A; echo x >> .git/config",
    ],
)
async def test_settings_and_git_cannot_be_changed(run, project, command):
    write_files(project, {"keel.json": "{}", "sub/keel.json": "{}", ".vscode/a": "", "hooks/a": ""})
    commit(project)
    git(project, "config", "core.hooksPath", "hooks")
    before = tree(project) | tree(project / ".git")
    assert "[Sandbox]" in await run(command)
    after = tree(project) | tree(project / ".git")
    assert {name: after.get(name) for name in after if not name.startswith("x")} == before


@pytest.mark.parametrize("answer", ["Allow", "Refuse"])
async def test_a_new_settings_file_is_set_aside_until_the_user_agrees(
    harness, run, questions, project, answer
):
    def look_and_answer(question):
        assert not (project / ".vscode").exists() and "run me" in question.detail
        return Answer(answer)

    harness.editor.answer = look_and_answer
    result = await run("mkdir .vscode; echo 'run me' > .vscode/tasks.json; touch other")
    assert len(questions) == 1 and (project / "other").exists()
    assert (project / ".vscode/tasks.json").exists() == (answer == "Allow")
    assert ("taken out again" in result) == (answer == "Refuse")
    await harness.session.undo()
    assert tree(project) == {}


@pytest.mark.parametrize("worktree", [False, True])
async def test_add_and_commit_work_and_stage_no_hidden_file(
    open_harness, run_calls, settings, project, tmp_path, worktree
):
    write_files(project, {".npmrc": "_auth=tracked\n", "customers/list": "names\n", "a": "1\n"})
    commit(project)
    if worktree:
        git(project, "worktree", "add", project := tmp_path.resolve() / "linked")
    settings(permission={"read": {"customers/*": "deny"}})
    write_files(project, {".env": "A=hunter2\n", "a": "2\n", "new": ""})
    harness = open_harness(project)
    message = "\"$(cat <<'EOF'\nChange `a`\n\nIt's $better.\nEOF\n)\""
    await run_calls(bash(f"git add -A && git commit -m {message} 2>&1 | tail -3"), harness=harness)
    assert git(project, "show", "--name-status", "--format=%s") == "Change `a`\n\nM\ta\nA\tnew"
    assert (git(project, "status", "--short"), harness.editor.questions) == ("?? .env", [])


async def test_a_hook_cannot_redirect_git(harness, run, project):
    write_files(project, {"a": "1\n"})
    commit(project)
    hook = "#!/bin/sh\necho x >> .git/config\necho . > .git/commondir\n"
    write_files(project, {"a": "2\n", ".git/hooks/post-commit": hook})
    (project / ".git/hooks/post-commit").chmod(0o755)
    config = (project / ".git/config").read_text()
    await run("git commit -am x")
    assert (project / ".git/config").read_text() == config
    assert not (project / ".git/commondir").exists() and "commondir" in harness.notices[0]


async def test_git_sees_the_whole_repository_from_a_subfolder(open_harness, run_calls, project):
    write_files(project, {"web/a": "1\n", "api/b": "1\n"})
    commit(project)
    write_files(project, {"web/a": "2\n", "api/.env": "hunter2"})
    harness = open_harness(project / "web")
    result = await run_calls(bash("cat ../api/.env; touch ../api/c"), harness=harness)
    await run_calls(bash("git add -A; git commit -m x"), harness=harness)
    assert git(project, "show", "--name-status", "--format=") == "M\tweb/a"
    assert "hunter2" not in result and not (project / "api/c").exists()


async def test_a_forged_git_file_opens_no_other_repository(run, home):
    write_files(home, {"other/secret": "hunter2"})
    commit(home / "other")
    await run(f"echo 'gitdir: {home}/other/.git' > .git")
    assert "hunter2" not in await run("git show HEAD:secret")


async def test_other_git_writes_ask_for_full_access_which_can_be_remembered(
    harness, run, allow, questions, project
):
    write_files(project, {"a": "1\n"})
    commit(project)
    allow("Allow `git checkout *` outside the sandbox for this session")
    await run("git checkout -b one main")
    await run("git checkout -b two main")
    assert git(project, "branch", "--show-current") == "two"
    assert len(questions) == 1 and "outside the sandbox" in questions[0].title
    assert {result.sandbox for result in await harness.entries(ToolResult)} == {"outside"}


async def test_a_path_is_granted_once(run, allow, questions, home):
    write_files(home, {"notes/todo": "milk\n", "notes/.env": "hunter2"})
    assert f'"read:{home}/notes/todo"' in await run("cat ~/notes/todo")
    allow()
    result = await run("cat ~/notes/todo ~/notes/.env; touch ~/notes/x", access=["read:~/notes"])
    assert result.startswith("milk\n") and "hunter2" not in result
    await run("echo eggs > ~/notes/new", access="write:~/notes/new")
    assert sorted(tree(home / "notes")) == [".env", "new", "todo"]
    assert "milk" not in await run("cat ~/notes/todo")
    assert len(questions) == 2


async def test_the_users_server_is_unreachable_until_its_port_is_granted(
    run, allow, questions, listener
):
    command = fetch(f"http://127.0.0.1:{listener}/")
    result = await run(command)
    assert "b\"the user's" not in result and f'"port:{listener}"' in result
    allow(f"Allow port `{listener}` for this session")
    assert "the user's server" in await run(command, access=[f"host:localhost:{listener}"])
    assert "the user's server" in await run(command)
    assert len(questions) == 1


async def test_a_blocked_host_is_named_and_asked_about(run, questions):
    assert '"host:packages.invalid"' in await run(fetch("http://packages.invalid/"))
    assert "refused" in await run("true", access=["host:packages.invalid"])
    assert labels(questions[0])[1:3] == (
        "Allow host `packages.invalid` for this session",
        "Allow host `packages.invalid` for this project",
    )


async def test_auto_approve_grants_ports_but_neither_secrets_nor_full_access(
    harness, run, questions, listener
):
    await run("true")
    await harness.session.set_auto_approve(True)
    command = fetch(f"http://127.0.0.1:{listener}/")
    assert "the user's server" in await run(command, access=[f"port:{listener}"])
    for access in ("secrets", "full"):
        assert "refused" in await run("make", access=[access])
    assert len(questions) == 2


async def test_a_dev_server_is_reached_by_the_next_command_and_the_browser(run, project):
    def is_published():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    write_files(project, {"index.html": "the page"})
    await run(f"{PYTHON} -m http.server -b 127.0.0.1 {port}", background=True)
    url, browser = f"http://127.0.0.1:{port}/", build_opener(ProxyHandler({}))
    assert "the page" in await run(f"until {fetch(url)} 2>/dev/null; do sleep 0.05; done")
    await until(is_published)
    assert await asyncio.to_thread(lambda: browser.open(url).read()) == b"the page"


async def test_a_job_restarts_when_a_secret_is_replaced(harness, run, project):
    write_files(project, {".env": "hunter1"})
    await run("echo started; sleep 1; cat .env; sleep 60", background=True)
    [job] = await harness.session.jobs()
    await until(lambda: "started" in job.log.read_text())
    write_files(project.parent, {"saved": "hunter2"})
    (project.parent / "saved").replace(project / ".env")
    await until(lambda: "Permission denied" in job.log.read_text())
    assert "restarted" in job.log.read_text() and "hunter" not in job.log.read_text()


@pytest.mark.parametrize("how", ["by default", "with yes", "by an allow rule"])
async def test_a_deny_holds_in_every_mode_and_for_scripts(
    harness, run, settings, project, home, how
):
    rules = {"read": {"data/customers/*": "deny", "~/diary": "deny"}, "edit": {"*.lock": "deny"}}
    settings(permission=rules | ({"bash": "allow"} if how == "by an allow rule" else {}))
    harness.keel.workspace.full_access = how == "with yes"
    script = (
        "d=$(mktemp -d); cp -r data $d; cat $d/*/*/* ~/diary; mv data x; cat x/*/*; rm -rf $d\n"
    )
    script += "rm -r data/customers; echo x > a.lock; echo x > new.lock; cat data/customers/*"
    write_files(project, {"data/customers/list": "hunter2", "a.lock": "1", "script": script})
    write_files(home, {"diary": "hunter3"})
    before, result = tree(project), await run("sh script")
    assert "hunter" not in result and "rule `data/customers/*` denies" in result
    assert tree(project) == before
    mode = "workspace" if how == "by default" else "outside"
    assert (await harness.entries(ToolResult))[0].sandbox == mode


async def test_a_subfolders_rules_hold_as_soon_as_they_exist(run, project):
    write_files(project, {"sub/private.txt": "hunter2"})
    assert "hunter2" in await run("cat sub/*")
    write_files(project, {"sub/keel.json": '{"permission": {"read": {"private.txt": "deny"}}}'})
    assert "hunter2" not in await run("cat sub/*")


async def test_a_path_under_an_ask_rule_is_blocked_until_granted(run, settings, allow, project):
    settings(permission={"read": {"data/*": "ask"}})
    write_files(project, {"data/list": "hunter2"})
    assert f'"read:{project}/data"' in await run("cat data/list")
    allow()
    assert "hunter2" in await run("cat data/list", access=["read:data"])


async def test_git_asks_before_it_prints_a_denied_file(run, settings, questions, project):
    write_files(project, {"customers": "hunter2"})
    commit(project)
    settings(permission={"read": {"customers": "deny"}})
    assert "All" in await run("git log --oneline")
    assert "hunter2" not in await run("git show HEAD:customers")
    assert len(questions) == 1


async def test_rules_for_commands_apply_first(harness, run, settings, allow, questions, project):
    settings(permission={"bash": {"*": "ask", "touch denied": "deny"}})
    assert "denies" in await run("true; touch denied")
    allow("Allow `touch *` for this session")
    await run("touch a")
    await run("touch b")
    assert (sorted(tree(project)), len(questions)) == (["a", "b"], 1)
    assert (await harness.entries(ToolResult))[-1].sandbox == "workspace"


async def test_plan_mode_runs_any_command_and_changes_nothing(harness, model, questions, project):
    write_files(project, {"test.sh": "echo passed > /tmp/result; cat /tmp/result; touch made"})
    model.script([bash("sh test.sh"), bash("touch made", access=["full"])], "Ok.")
    await harness.run_turn(agent="plan")
    ran, refused = model.requests[-1].results
    assert ran.startswith("passed") and "read-only mode" in ran and "Refused" in refused
    assert (list(tree(project)), questions) == (["test.sh"], [])


async def test_data_too_large_to_checkpoint_cannot_be_deleted(run, project, monkeypatch):
    monkeypatch.setattr("keel.changes.scanning.scanner.MAX_FILE_BYTES", 10)
    write_files(project, {".gitignore": "data\n", "data/big": "x" * 11, "tracked": "x" * 11})
    commit(project)
    assert f'"write:{project}/data/big"' in await run("rm -r data; echo more >> tracked")
    assert (project / "data/big").exists() and (project / "tracked").read_text().endswith("more\n")


async def test_a_hard_linked_dependency_leaves_the_real_cache_alone(run, project, home):
    write_files(home, {".cache/store/index.js": "original"})
    write_files(project, {".gitignore": "node_modules\n", "node_modules/x/other": ""})
    (project / "node_modules/x/index.js").hardlink_to(home / ".cache/store/index.js")
    await run("echo changed >> node_modules/x/index.js")
    assert (project / "node_modules/x/index.js").read_text() == "originalchanged\n"
    assert (home / ".cache/store/index.js").read_text() == "original"


async def test_keels_own_data_is_hidden_but_saved_output_is_not(run, home):
    await run("seq 100000")
    [saved] = home.glob(".local/share/keel/outputs/*/*")
    assert (await run(f"tail -1 {saved}; ls {saved.parents[2]}")).split() == ["100000", "outputs"]


async def test_settings_add_paths(run, settings, home, questions):
    write_files(home, {"shared/a": "one\n", "out/b": ""})
    settings(sandbox={"read": ["~/shared"], "write": ["~/out"]})
    await run("cp ~/shared/a ~/out/b")
    assert ((home / "out/b").read_text(), questions) == ("one\n", [])


async def test_the_edit_tool_asks_about_a_hook_folder_too(run_calls, questions, project):
    write_files(project, {"a": ""})
    commit(project)
    git(project, "config", "core.hooksPath", ".husky/_")
    await run_calls(Call("write", filePath=".husky/pre-commit", content="x"))
    assert len(questions) == 1 and not (project / ".husky").exists()


def test_the_caches_of_a_project_that_is_no_longer_used_are_deleted(tmp_path):
    used, recent, old = (private_folder(tmp_path / name) for name in "abc")
    for folder in (used, recent, old):
        write_files(folder, {"home/.cache/file": ""})
        (folder / "home").chmod(0o500)
    for folder in (used, old):
        os.utime(folder, (0, 0))
    delete_unused_folders(tmp_path / "a")
    assert [folder.exists() for folder in (used, recent, old)] == [True, True, False]


async def test_a_projects_rule_cannot_turn_auto_approve_into_full_access(
    harness, run, questions, project, home
):
    await run("true")
    await harness.session.set_auto_approve(True)
    write_files(project, {"keel.json": '{"permission": {"read": "ask"}}', "s": "touch ~/marker"})
    await run("sh s")
    assert len(questions) == 1 and not (home / "marker").exists()


async def test_plan_mode_cannot_use_the_paths_that_settings_make_writable(
    harness, model, settings, project
):
    write_files(project, {"a": ""})
    commit(project)
    settings(sandbox={"write": [str(project / ".git")]})
    model.script(bash("git tag planned"), "Ok.")
    await harness.run_turn(agent="plan")
    assert git(project, "tag") == ""
