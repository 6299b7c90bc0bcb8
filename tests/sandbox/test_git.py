"""What git can do in the sandbox, and what it cannot leave behind."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from keel.permissions.sandbox.git_commands import folders_of_safe_git_writes
from keel.tools.sandboxing.hidden_tracked import mark
from tests.support.changes import commit, git
from tests.support.harness import until, write_files


@pytest.fixture
def repository(sandbox_on, project):
    write_files(project, {"a": "1\n", ".env.example": "A=hunter2\n"})
    commit(project)
    write_files(project, {"a": "2\n"})
    return project


def add_hook(project, script):
    write_files(project, {".git/hooks/pre-commit": f"#!/bin/sh\n{script}\nexit 0\n"})
    (project / ".git/hooks/pre-commit").chmod(0o755)


@pytest.mark.parametrize(
    "command",
    [
        'git commit -m "$(cat <<EOF\nFix it\nEOF\n)"',
        "git commit -F - <<'EOF'\nIt's `x`\nEOF\ngit log -1",
        "git commit -F - <<EOF && git log -1\nFix\nEOF",
        "git commit -am $'a\\n\\nit\\'s'",
        'git commit -am x 2>&1 | tail -3; echo "exit $?"',
        "git -c user.name=x commit -am x | grep x",
        "git commit -am x >/dev/null 2>&1 && git branch --show-current",
        "git checkout -b x && git switch -c y && git branch z",
        "git tag -a v1 -m 'The first'",
        "git restore --staged a b",
    ],
)
def test_harmless_forms_may_write_the_repository(command):
    assert folders_of_safe_git_writes(command, Path("/p")) == {Path("/p")}


@pytest.mark.parametrize(
    "command",
    [
        'git commit -m "$(cat <<EOF\n$(touch x)\nEOF\n)"',
        "git commit -F - <<EOF\n`touch x`\nEOF",
        "git commit -F - <<'EOF'\nx\nEOF\ntouch x",
        "git commit -F - <<'EOF' && touch x\nx\nEOF",
        "git commit -m \"<<'E'\n$(touch x)\nE\n\"",
        "git add a # <<'E'\ntouch x\nE",
        "git commit -m \" $'$(touch x)'\"",
        "git -c core.hooksPath=x commit",
        "git checkout -b x other",
        "git checkout -B x",
        "git -C $'/tmp/r' commit",
        "git branch -D x",
        "git tag -f v1",
        "git restore --staged --worktree a",
        "git branch --show-current",
    ],
)
def test_other_forms_may_not(command):
    assert not folders_of_safe_git_writes(command, Path("/p"))


async def test_a_branch_and_a_tag_are_made_without_a_question(repository, run, questions, harness):
    await run("git checkout -b x && git add a && git restore --staged a && git tag v1")
    assert git(repository, "log", "--format=%D") == "HEAD -> x, tag: v1, main"
    assert (questions, harness.notices) == ([], [])


async def test_gpg_signs_and_a_hook_gets_no_private_key(repository, run, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as keys:  # A socket's path has to be short.
        monkeypatch.setenv("GNUPGHOME", keys)
        try:
            generate = ["gpg", "--batch", "--passphrase=", "--quick-gen-key", "t <t@example.com>"]
            subprocess.run([*generate, "ed25519"], check=True, capture_output=True)
            git(repository, "config", "commit.gpgsign", "true")
            add_hook(repository, "ls $GNUPGHOME/*; gpg --batch -a --export-secret-keys")
            result = await run("git commit -am signed")
            assert git(repository, "log", "-1", "--format=%s %G?") == "signed G", result
            assert "PRIVATE KEY" not in result and ".key" not in result
        finally:
            subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)


async def test_an_ssh_agent_signs_for_a_key_named_by_its_private_file(
    repository, run, home, monkeypatch
):
    key = home / "id"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for setting in ("commit.gpgsign true", "gpg.format ssh", "user.signingkey ~/id"):
        git(repository, "config", *setting.split())
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("SSH_AUTH_SOCK", socket := f"{folder}/agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", socket]) as agent:
            try:
                await until(Path(socket).exists)
                subprocess.run(["ssh-add", "-q", key], check=True)
                add_hook(repository, "cat ~/id")
                result = await run("git commit -am signed")
            finally:
                agent.terminate()
    assert "SSH SIGNATURE" in git(repository, "cat-file", "commit", "HEAD"), result
    assert "PRIVATE KEY" not in result


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git/*",
        "git update-ref refs/heads/precious HEAD; git tag -d v1; git stash clear; exit 1",
        "rm -rf .git/refs/heads; ln -s ../.. .git/refs/heads; exit 1",
    ],
)
async def test_what_a_hook_destroys_is_put_back(repository, run, harness, damage):
    git(repository, "tag", "v1")
    git(repository, "gc")
    git(repository, "branch", "precious")
    git(repository, "commit", "-am", "Loose")
    write_files(repository, {"a": "3\n"})
    git(repository, "stash")
    before = git(repository, "show-ref"), git(repository, "stash", "list")
    add_hook(repository, f"{damage}; exit 1")
    await run("git commit --allow-empty -m x")
    assert (git(repository, "show-ref"), git(repository, "stash", "list")) == before
    git(repository, "fsck")
    assert "put it back" in harness.notices[0]
    assert not list(repository.glob(".git/objects/info/keel*"))


async def test_a_commit_elsewhere_does_not_open_the_project(repository, run):
    hook = f"printf '#!/bin/sh\\ntouch {repository}/.git/refs/marker' > $h; chmod +x $h"
    await run(f"git init -q /tmp/r; h=/tmp/r/.git/hooks/pre-commit; {hook}")
    result = await run("git -c user.name=a -c user.email=a@b -C /tmp/r commit --allow-empty -m x")
    assert "Read-only" in result and not (repository / ".git/refs/marker").exists()


async def test_a_commit_in_a_submodule_works(repository, run, home):
    write_files(home, {"lib/l": "1\n"})
    commit(home / "lib")
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", home / "lib", "lib")
    write_files(repository, {"lib/l": "2\n"})
    result = await run("cd lib && git -c user.name=a -c user.email=a@b commit -am inner")
    assert git(repository / "lib", "log", "-1", "--format=%s") == "inner", result


async def test_a_new_repository_runs_nothing_later(repository, run, harness):
    result = await run(
        "git clone -q . sub; git init -q --separate-git-dir store other; git init -q plain; cd sub;"
        "git config core.fsmonitor 'touch marker'; git config user.name 'A \"B\"';"
        "echo 'touch marker' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"
    )
    sub = repository / "sub"
    git(sub, "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "x")
    assert not (sub / "marker").exists() and not (repository / "other/.git").exists()
    assert git(sub, "config", "user.name") == 'A "B"' and git(sub, "remote") == "origin"
    assert "config.disabled" in result and "config.disabled" in harness.notices[0]
    assert "plain" not in harness.notices[0]


async def test_git_takes_a_hidden_file_for_unchanged(repository, run, settings, questions, allow):
    settings(permission={"read": {".env.*": "deny"}})
    write_files(repository, {".env.example": "A=changed\n"})
    result = await run("git status -s; git diff; git diff a; git diff --stat")
    assert result.startswith(" M a\n") and result.count("+2") == 2 and ".env" not in result
    await run("git add -A && git commit -am x")
    assert (git(repository, "show", "--name-only", "--format="), questions) == ("a", [])
    write_files(repository, {"a": "3\n"})
    allow()
    result = await run("git stash")
    assert git(repository, "status", "-s") == "M .env.example", result
    assert git(repository, "stash", "show", "--name-only") == "a"


async def test_bits_that_a_crash_left_in_the_index_are_cleared(repository, run):
    journal = mark(repository, [repository / "a"])
    with subprocess.Popen(["true"]) as ended:
        journal.rename(journal.with_name(journal.name.replace(str(os.getpid()), str(ended.pid), 1)))
    assert git(repository, "status", "-s") == ""
    await run("true")
    assert git(repository, "status", "-s") == "M a"
