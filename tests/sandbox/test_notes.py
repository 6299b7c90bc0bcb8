"""What the model is told after the sandbox has blocked something."""

import asyncio
import shutil

import pytest

from keel.app.doctor.sandbox import check_sandbox
from keel.config.loading import LoadedSettings
from keel.config.ruleset import Ruleset
from keel.config.settings import Settings
from tests.support.changes import bash, commit, git
from tests.support.harness import write_files

pytestmark = pytest.mark.usefixtures("sandbox_on")


async def test_a_sibling_project_is_offered(run, project):
    sibling = project.parent / "lib"
    write_files(sibling, {"x.py": ""})
    write_files(project, {".venv/lib/python3.12/site-packages/x.pth": f"{sibling}\n"})
    assert f'"read:{sibling}/x.py"' in await run("cat ../lib/x.py")
    assert f'"read:{sibling}"' in await run("/usr/bin/python3 -c 'import x'")


async def test_plan_mode_offers_nothing_that_it_would_refuse(harness, model):
    model.script([bash("touch a"), bash("touch a; echo passed")], "Ok.")
    await harness.run_turn(agent="plan")
    failed, passed = model.requests[-1].results
    assert "cannot be lifted" in failed and "run it again" not in failed
    assert "[Sandbox]" not in passed


async def test_a_deny_is_named_and_no_way_around_it(run, settings, project):
    rules = {"read": {".env": "deny", "node_modules/**": "deny"}}
    settings(permission=rules)
    write_files(project, {".env": "A=1", "node_modules/x/index.js": ""})
    result = await run("cat .env")
    assert "Do not try" in result and "secrets" not in result and "run it again" not in result
    assert "rule `node_modules/**`" in await run("echo \"Cannot find module 'x'\"")
    loaded = LoadedSettings(Settings(), (Ruleset(rules, "keel.json"),))
    check = await asyncio.to_thread(check_sandbox, loaded, project)
    assert check.state == "warn" and "node_modules/**" in check.message


async def test_git_mv_out_of_a_folder_with_a_secret_is_given_a_way_that_works(run, project):
    write_files(project, {"api/app.py": "pass\n"})
    commit(project)
    write_files(project, {"api/.env": "A=1\n"})
    assert "with `mv`" in await run("git mv api/app.py app.py")
    await run("mv api/app.py app.py")
    await run("git add app.py api/app.py")
    assert "R  api/app.py -> app.py" in git(project, "status", "--short")


async def test_the_first_note_about_writing_an_env_file_is_enough(run, allow, project):
    write_files(project, {".env": "A=1\n"})
    result = await run("echo B=2 >> .env")
    assert f'"write:{project}/.env"' in result and "secrets" not in result
    allow()
    await run("echo B=2 >> .env", access=["write:.env"])
    assert (project / ".env").read_text() == "A=1\nB=2\n"


async def test_no_note_offers_a_private_key(run, project, home):
    write_files(project, {"a": ""})
    commit(project)
    write_files(home, {"keys/deploy": "-----BEGIN OPENSSH PRIVATE KEY-----"})
    git(project, "config", "gpg.format", "ssh")
    git(project, "config", "user.signingkey", str(home / "keys/deploy"))
    result = await run("cat ~/keys/deploy")
    assert "read:" not in result and "Private keys" in result
    if shutil.which("ssh-keygen"):
        result = await run("git commit -S --allow-empty -m x")
        assert "read:" not in result and "ssh-agent" in result


async def test_an_environment_whose_python_is_hidden_does_not_fall_back_silently(
    run, project, home
):
    write_files(home, {"odd/python": ""})
    write_files(project, {".venv/bin/activate": ""})
    (project / ".venv/bin/python").symlink_to(home / "odd/python")
    assert f'"read:{home}/odd/python"' in await run(". .venv/bin/activate; true")


async def test_a_programs_new_folder_in_the_home_folder_is_offered(run, home):
    result = await run(f"/usr/bin/python3 -c \"import os; os.mkdir('{home}/.app')\"")
    assert f'"write:{home}/.app"' in result
