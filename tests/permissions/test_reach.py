"""Files that a command reaches without naming them are checked like those that it names."""

import pytest

from tests.support.changes import commit, git
from tests.support.harness import write_files
from tests.support.model import Call


@pytest.mark.parametrize(
    "command",
    [
        "grep -r hunter .",
        "git log -wp",
        "git log --unified=3",
        "cat <<EOF > mig/a\nx\nEOF",
        "cat <<'EOF' > ../out\nx\nEOF",
        "rm -r mig",
        "cp -r private pub && cat pub/a",
    ],
)
async def test_auto_approved_commands_obey_the_rules(harness, model, project, configure, command):
    write_files(project, {"private/a": "hunter2", "mig/a": "kept"})
    commit(project)
    write_files(project, {".env": "hunter2"})
    configure(
        permission={"read": {"private/*": "deny"}, "edit": {"mig/*": "deny"}, "bash": "allow"}
    )
    harness.editor.refuse()
    model.script(Call("bash", command=command), "Ok.")
    await harness.run_turn()
    assert "hunter2" not in model.requests[1].latest
    assert (project / "mig/a").read_text() == "kept" and not (project.parent / "out").exists()


@pytest.mark.parametrize("folder", ["pkg", ".claude/worktrees/f"])
async def test_everyday_work_in_a_subfolder_or_worktree_does_not_ask(
    open_harness, model, project, folder
):
    write_files(project, {"pkg/a": "old\n", "a": "old\n"})
    commit(project)
    if folder != "pkg":
        git(project, "worktree", "add", folder)
    harness = open_harness(project / folder)
    edit = Call("edit", filePath="a", oldString="old", newString="new")
    model.script([edit, Call("bash", command="git status && git diff -- a")], "Ok.")
    await harness.run_turn()
    assert harness.editor.questions == [] and "+new" in model.requests[1].results[1]
