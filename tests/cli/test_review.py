import os
import subprocess
from contextlib import chdir

import pytest
from click.testing import CliRunner

from keel.cli import commands
from keel.conversation.errors import KeelError
from tests.support.command import KEEL
from tests.support.command import keel_in_process as keel
from tests.support.harness import write_files
from tests.support.model import Call
from tests.support.processes import Process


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
        assert keel_here("revert").output == "Deleted d.py.\n"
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
    assert undone.stdout == 'Took back the prompt "Say two."\nRestored a.py.\n'
    assert a.read_text() == "one\n"
    assert (keel("redo", cwd=project).returncode, a.read_text()) == (0, "three\n")
    a.write_text("thr-mine-ee\n")
    refused = keel("undo", "--files", cwd=project)
    assert (refused.returncode, a.read_text()) == (1, "thr-mine-ee\n")
    assert "Conflict:" in refused.stdout
    assert keel("undo", "--files", "--conversation", cwd=project).returncode == 2
    assert keel("approvals", "--remove", "7", cwd=project).returncode == 1


def run_command(model, project, command, prompt="Go."):
    model.script(Call("bash", command=command), "Done.")
    return keel("run", "--yes", prompt, cwd=project)


def git(project, *arguments, **options):
    return subprocess.run(["git", *arguments], cwd=project, check=True, **options)


def snapshot(project):
    paths = (path for path in project.iterdir() if path.name != ".git")
    return {
        path.name: (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.read_bytes(),
        )
        for path in paths
    }


def test_a_piped_diff_is_reversed_by_git(model, project):
    git(project, "init", "-q")
    files = {
        "crlf": b"a\r\nb\r\n",
        "no end": b"caf\xe9",
        "gone": b"x\n",
        "é\t": b"1\n2\n",
        "run": b"r\n",
    }
    for name, data in (files | {"old": b"moved\n", "void": b"", "emptied": b"e\n"}).items():
        (project / name).write_bytes(data)
    before = snapshot(project)
    ran = run_command(
        model,
        project,
        "sed -i s/b/B/ crlf; printf '\\033[2J' >> 'no end'; rm gone void; sed -i 1i0 é*; "
        "chmod +x run; mv old new; ln -s run link; echo made > made; touch empty; : > emptied",
    )
    assert "  changed crlf, emptied, empty, gone, link, made, " in ran.stderr
    with chdir(project):
        patch = CliRunner().invoke(commands.keel, ["diff"]).stdout_bytes
    for line in (b"rename from old", b"new mode 100755", b"new file mode 120000", b"+B\r"):
        assert line + b"\n" in patch
    assert keel("diff", "made", cwd=project).stdout == (
        "diff --git a/made b/made\nnew file mode 100644\n--- /dev/null\n+++ b/made\n"
        "@@ -0,0 +1,1 @@\n+made\n"
    )
    git(project, "apply", "-R", input=patch)
    assert snapshot(project) == before


def test_a_diff_on_a_terminal_is_coloured_and_escaped(model, project, monkeypatch):
    run_command(model, project, "printf '\\033[2J\\n' > a; printf 'x\\0' > b; mkdir empty")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    main, terminal = os.openpty()
    with Process([*KEEL, "diff"], cwd=project, stdout=terminal, stderr=terminal) as process:
        assert process.wait() == 0
    shown = b""
    while b"folder)." not in shown:
        shown += os.read(main, 4096)
    os.close(main)
    os.close(terminal)
    assert b"\x1b[32m+\\x1b[2J" in shown and b"\x1b[2J" not in shown
    assert b"Binary files /dev/null and b/b differ" in shown


def test_changes_are_chosen_by_hunk_prompt_and_session(model, project):
    write_files(project, {"a": "1\n2\n3\n4\n5\n"})
    run_command(model, project, "echo other > other")
    run_command(model, project, "sed -i -e '1a one' -e 's/3/three/' -e 's/5/five/' a; touch b")
    assert "Other sessions have pending changes in 1 file" in keel("changes", cwd=project).stderr
    assert "`other` created, 1 to review" in keel("changes", "--all", cwd=project).stdout
    assert "add --all" in keel("keep", "other", cwd=project).stderr
    assert "+other" in keel("diff", "--all", cwd=project).stdout
    assert "+other" not in keel("diff", cwd=project).stdout

    assert "Line 3 of a has no changes" in keel("revert", "a:2", "a:3", cwd=project).stderr
    assert keel("revert", "a:2", "a:6", "a:2", cwd=project).stdout == "Restored a.\n"
    assert (project / "a").read_text() == "1\n2\nthree\n4\n5\n"
    assert keel("keep", "a:3", cwd=project).stdout == "Kept a.\n"
    assert "No prompt at position 999" in keel("keep", "--prompt", "999", cwd=project).stderr
    position = keel("prompts", cwd=project).stdout.split()[0]
    assert keel("revert", "--prompt", position, cwd=project).stdout == "Deleted b.\n"
    assert keel("revert", "--all", cwd=project).stdout == "Deleted other.\n"


@pytest.mark.parametrize(("option", "text"), [("--skip-conflicts", "mine\n"), ("--force", "a\n")])
def test_a_blocked_undo_names_both_ways_on(model, project, option, text):
    write_files(project, {"a": "a\n"})
    run_command(model, project, "echo new > a; touch b")
    write_files(project, {"a": "mine\n"})
    blocked = keel("undo", cwd=project)
    assert blocked.returncode == 1 and (project / "b").exists()
    assert "--skip-conflicts" in (last := blocked.stdout.splitlines()[-1]) and "--force" in last
    assert keel("undo", option, cwd=project).returncode == 0
    assert (project / "a").read_text() == text and not (project / "b").exists()


def test_what_undo_left_is_restored_on_request(model, project):
    git(project, "init", "-q")
    write_files(project, {".gitignore": "*.log\n", "my app.log": "old\n"})
    run_command(model, project, "echo new >> 'my app.log'")
    assert keel("undo", cwd=project).stdout.endswith("keel restore 'my app.log'\n")
    assert keel("restore", "my app.log", cwd=project).stdout == "Restored my app.log.\n"
    assert (project / "my app.log").read_text() == "old\n"
    assert "left no change in typo" in keel("restore", "typo", cwd=project).stderr


def test_undo_and_redo_walk_through_the_sessions_in_order(model, project):
    chat = run_command(model, project, "touch 1", "First.").stderr.split("Session ")[1][:12]
    run_command(model, project, "touch 2", "Second.")
    model.script(Call("bash", command="touch 3"), "Done.")
    printed = keel("run", "--yes", "--json", "--session", chat, "Third.", cwd=project).stdout
    assert f'"changed":["{project / "3"}"]' in printed
    for prompt, name in (("Third", 3), ("Second", 2), ("First", 1)):
        assert (
            keel("undo", cwd=project).stdout
            == f'Took back the prompt "{prompt}."\nDeleted {name}.\n'
        )
    assert "nothing to undo" in keel("undo", cwd=project).stderr
    for name in (1, 2, 3):
        assert keel("redo", cwd=project).stdout.endswith(f"Recreated {name}.\n")
    assert "nothing to redo" in keel("redo", cwd=project).stderr


def test_review_names_the_uncertain_files_that_it_leaves_out(model, project):
    (project / "script").write_text("touch made\n")
    job = Call("bash", command="sleep 600", background=True)
    model.script(job, Call("bash", command="sh script"), "Done.")
    keel("run", "--yes", "Go.", cwd=project)
    for command in ("diff", "diff --all", "keep", "revert", "revert made"):
        assert "may not be the agent's: made." in keel(*command.split(), cwd=project).stderr
    assert (project / "made").exists()
