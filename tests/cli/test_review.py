from tests.support.command import keel
from tests.support.model import Call


def test_changes_are_listed_undone_and_redone(model, project):
    a = project / "a.py"
    a.write_text("one\n")
    for old, new in (("one", "two"), ("two", "three")):
        model.script(Call("edit", filePath="a.py", oldString=old, newString=new), "Done.")
        keel("run", *["--continue"] * (old == "two"), f"Say {new}.", cwd=project)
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
