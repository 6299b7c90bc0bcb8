"""A deny rule does not refuse everyday commands that it was not written for."""

import json

from tests.support.harness import write_files
from tests.support.model import Call

FILES = {"node_modules/a/index.js": "hunter2", "src/a": "", "other/index.js": ""}


async def assert_outcomes(attempt, expected):
    outcomes = {command: await attempt(Call("bash", command=command)) for command in expected}
    assert outcomes == expected


def deny_in_claude_settings(project, *rules):
    settings = json.dumps({"permissions": {"deny": rules}})
    write_files(project, FILES | {".claude/settings.json": settings})


async def test_deleting_what_may_not_be_read_asks(attempt, harness, project):
    deny_in_claude_settings(project, "Read(./node_modules/**)")
    commands = ["rm -rf node_modules", "rm -rf node_modules/*", "rm node_modules/a/index.js"]
    await assert_outcomes(attempt, dict.fromkeys(commands, "asked"))
    assert "a rule denies reading" in harness.editor.questions[-1].title


async def test_auto_approve_does_not_delete_what_may_not_be_read(
    attempt, harness, configure, project
):
    write_files(project, FILES)
    configure(permission={"bash": "allow", "read": {"node_modules/a/*.js": "deny"}})
    await attempt(Call("bash", command="ls"))
    await harness.session.set_auto_approve(True)
    await assert_outcomes(attempt, {"rm -rf node_modules": "asked", "rm -rf src": "ran"})


async def test_a_read_deny_still_refuses_everything_but_deleting(attempt, project):
    deny_in_claude_settings(project, "Read(./node_modules/**)")
    commands = ["mv node_modules moved", "cp -r other/. node_modules/a", "./rm -r node_modules"]
    commands += ["rm src/a < node_modules/a/index.js", "rm src/a; cat node_modules/a/index.js"]
    await assert_outcomes(attempt, dict.fromkeys(commands, "denied"))


async def test_an_edit_deny_still_refuses_deleting(attempt, project):
    deny_in_claude_settings(project, "Read(./node_modules/**)", "Edit(./node_modules/a/**)")
    await assert_outcomes(attempt, {"rm -rf node_modules": "denied"})


async def test_cd_needs_no_rule_of_its_own_before_an_allowed_command(attempt, configure, project):
    write_files(project, FILES)
    rules = {"*": "deny", "ls *": "allow"}
    configure(permission={"bash": rules, "read": {"node_modules": "deny"}})
    expected = {"cd src && ls": "ran", "cd .. && ls": "asked"}
    denied = ["cd src", "cd src && cat a", "cd src > out && ls", "cd $DIR && ls"]
    denied += ["cd node_modules && ls", "cd $(touch a) && ls"]
    await assert_outcomes(attempt, expected | dict.fromkeys(denied, "denied"))
    configure(permission={"bash": rules | {"*": "ask"}})
    await assert_outcomes(attempt, {"cd src && ls": "ran", "cd src && cat a": "asked"})


async def test_a_rule_that_names_cd_still_applies(attempt, configure, project):
    write_files(project, FILES)
    configure(permission={"bash": {"cd src": "deny", "*": "deny", "ls *": "allow"}})
    await assert_outcomes(attempt, {"cd src && ls": "denied", "cd other && ls": "ran"})
