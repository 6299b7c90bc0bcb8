"""Protected paths that no mount can guard: new files, and links."""

import pytest

from tests.support.changes import tree
from tests.support.harness import until, write_files

pytestmark = pytest.mark.usefixtures("sandbox_on")


@pytest.mark.parametrize("keep", [False, True])
async def test_what_a_job_creates_is_asked_about_at_its_end(
    harness, run, settings, allow, questions, project, keep
):
    settings(permission={"edit": {"*.lock": "deny"}})
    if keep:
        allow()
    await run("mkdir -p a/.vscode; echo x | tee a/.vscode/tasks.json a.lock", background=True)
    await until(lambda: questions and (keep or harness.notices))
    assert (project / "a/.vscode/tasks.json").exists() == (project / "a.lock").exists() == keep
    assert "a.lock is denied" in questions[0].title


async def test_settings_are_taken_out_while_a_job_runs(harness, run, project):
    await run("[ -e once ] || { touch once; echo {} > keel.json; }; sleep 60", background=True)
    await until(lambda: harness.notices)
    assert list(tree(project)) == ["once"] and "keel.json" in harness.notices[0]


async def test_a_job_cannot_leave_a_hook_in_a_new_repository(harness, run, project):
    await run("git init -q sub; touch sub/.git/hooks/pre-commit", background=True)
    await until(lambda: harness.notices)
    assert not (project / "sub/.git/hooks/pre-commit").exists()


async def test_a_writable_folder_does_not_cover_new_settings(run, settings, project, questions):
    settings(sandbox={"enabled": True, "write": [str(project)]})
    await run("echo {} > keel.json")
    assert (tree(project), len(questions)) == ({}, 1)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("command", ["rm keel.json", "mv keel.json other"])
async def test_removing_a_protected_link_needs_consent(run, allow, project, command, keep):
    write_files(project, {"shared.json": "{}"})
    (project / "keel.json").symlink_to("shared.json")
    if keep:
        allow()
    await run(command)
    assert (project / "keel.json").is_symlink() != keep
