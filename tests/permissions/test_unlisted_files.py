"""A command whose files cannot be listed asks if a rule covers one of them, and only then."""

import pytest

from tests.support.changes import commit
from tests.support.harness import write_files
from tests.support.model import Call


async def outcomes(attempt, commands):
    return {command: await attempt(Call("bash", command=command)) for command in commands}


@pytest.mark.parametrize(("pattern", "name"), [("*.env", "prod.env"), ("vault/*", "vault/key")])
async def test_no_unusual_option_prints_a_denied_file(attempt, configure, project, pattern, name):
    write_files(project, {name: "old", "src/a": ""})
    commit(project)
    write_files(project, {name: "hunter2"})
    configure(permission={"bash": "allow", "read": {pattern: "deny"}})
    commands = ["git diff -W", "cd src && git diff --patience", "git grep --heading hunter"]
    commands += ["git status -vv", "git commit -av --dry-run", "git add -p", "git archive HEAD"]
    commands += ["rg --engine auto hunter", "grep -r --exclude=x --devices=skip hunter"]
    commands += ["tar cf - --exclude=.git ."]
    assert await outcomes(attempt, commands) == dict.fromkeys(commands, "asked")


async def test_a_rule_for_one_folder_asks_nothing_about_another(attempt, configure, project):
    write_files(project, {"vault/key": "", "locked/a": "", "src/a": "", "out/a.pyc": "", "b": ""})
    commit(project)
    read = {"**/vault/**": "deny"}
    configure(permission={"bash": "allow", "read": read, "edit": {"locked/*": "deny"}})
    commands = ["cp b src/", "cp src/a .", "mkdir -p src", "git restore src"]
    commands += ["find out -name '*.pyc' -delete", "tar cf out/a.tar --exclude=x src"]
    assert await outcomes(attempt, commands) == dict.fromkeys(commands, "ran")
    commands = ["git restore .", "git restore locked", "find . -name a -delete"]
    assert await outcomes(attempt, commands) == dict.fromkeys(commands, "asked")


async def test_git_does_not_ask_about_a_secret_file_that_it_ignores(attempt, configure, project):
    write_files(project, {".gitignore": ".env\n"})
    commit(project)
    write_files(project, {".env": "hunter2"})
    configure(permission={"bash": "allow", "read": {"*.env": "deny"}})
    assert await attempt(Call("bash", command="git diff -W")) == "ran"
