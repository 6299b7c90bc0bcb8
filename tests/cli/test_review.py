from contextlib import chdir

import pytest
from click.testing import CliRunner

from keel.cli import commands
from keel.conversation.errors import KeelError
from tests.support.command import keel_in_process as keel
from tests.support.model import Call


def test_files_and_folders_are_kept_and_reverted(model, project):
    def keel_here(*arguments):
        return CliRunner().invoke(commands.keel, arguments, catch_exceptions=False)

    names = ("a.py", "pkg/b.py", "pkg/c.py", "d.py")
    model.script([Call("write", filePath=name, content="new\n") for name in names], "Done.", "Oh.")
    with chdir(project):
        keel_here("run", "Write.")
        with pytest.raises(KeelError, match=r"no change in typo\.py"):
            keel_here("revert", "a.py", "typo.py")
        assert keel_here("keep", "a.py").output == "Kept a.py.\n"
        assert keel_here("revert", "--reason", "Too many.", "pkg").exit_code == 0
        assert sorted(path.name for path in project.rglob("*.py")) == ["a.py", "d.py"]
        assert keel_here("revert").output == "Restored d.py.\n"
        assert keel_here("keep").output == "No change waits for review.\n"
        keel_here("run", "--continue", "Well?")
    assert [path.name for path in project.rglob("*.py")] == ["a.py"]
    assert b"Too many." in model.requests[-1].raw


def test_changes_are_listed_undone_and_redone(model, project):
    a = project / "a.py"
    a.write_text("one\n")
    for old, new, options in (("one", "two", []), ("two", "three", ["--continue"])):
        model.script(Call("edit", filePath="a.py", oldString=old, newString=new), "Done.")
        keel("run", *options, f"Say {new}.", cwd=project)
    assert "- `a.py` changed, +1 -1" in keel("changes", cwd=project).stdout
    first, second = (row.split(None, 1) for row in keel("prompts", cwd=project).stdout.splitlines())
    assert (first[1], second[1]) == ("Say two.", "Say three.")

    undone = keel("undo", "--to", first[0], cwd=project)
    assert undone.stdout == "Restored a.py.\nTook back the prompt: Say two.\n"
    assert a.read_text() == "one\n"
    assert (keel("redo", cwd=project).returncode, a.read_text()) == (0, "three\n")
    a.write_text("thr-mine-ee\n")
    refused = keel("undo", "--files", cwd=project)
    assert (refused.returncode, a.read_text()) == (1, "thr-mine-ee\n")
    assert "Conflict:" in refused.stdout
    assert keel("undo", "--files", "--conversation", cwd=project).returncode == 2
    assert keel("approvals", "--remove", "7", cwd=project).returncode == 1
