"""What commands, jobs, MCP calls and sub-agents change is reviewed and undone like edits."""

import errno
import os
import sys
from pathlib import Path

import pytest

from keel.api import HunkFilter, KeelError, ToolCallFinished
from keel.changes import current
from keel.changes.scanning import scanner
from keel.conversation.entries import Prompt
from tests.support.changes import TEXT, bash, commit, edit, replace_in, tree
from tests.support.harness import until, write_files
from tests.support.model import Call

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It concerns inotify.")


async def test_an_edit_and_its_formatter_are_undone_to_the_original_bytes(
    turn, undo, pending, project
):
    original = b"import os\r\n\r\n\r\ndef main():\r\n    pass\r\n"
    write_files(project, {"m.py": original})
    await turn(
        edit("import os", "import os\nimport sys", "m.py"),
        edit("    pass", "    sys.exit(1+1)", "m.py"),
        bash("sed -i 's/1+1/1 + 1/' m.py"),
    )
    assert await pending() == {
        "m.py": [("", "import sys\r\n"), ("    pass\r\n", "    sys.exit(1 + 1)\r\n")]
    }
    assert (await undo()).conflicts == ()
    assert (project / "m.py").read_bytes() == original


@pytest.mark.parametrize(
    ("command", "listed"),
    [
        ("sed -i s/one/1/ a", {"a": [("one\n", "1\n")]}),
        ("rm a", {"a": [("one\n", "")]}),
        ("echo new > b", {"b": [("", "new\n")]}),
        ("mv a b", {"b": ["moved from a"]}),
        ("chmod 755 a", {"a": ["mode 644 → 755"]}),
        ("printf '\\1' >> image", {"image": ["binary"]}),
        ("ln -sf image link", {"link": ["link to a → link to image"]}),
        ("mkdir empty", {"empty": ["folder"]}),
        ("mv dir other", {"other/c": ["moved from dir/c"]}),
        ("rm -r dir", {"dir/c": [("three\nfour\nfive\n", "")]}),
        ("mv dir/c d; sed -i s/five/5/ d", {"d": ["moved from dir/c", ("five\n", "5\n")]}),
        ("rm a; mkdir a; touch a/b", None),
        ("rm -r dir; ln -s . dir", None),
        ("mv a x; mv image a; mv x image", None),
        ("mv a x; mkdir a; mv x a/a", None),
        ("mv dir/c x; rmdir dir; mv x dir", None),
        ("chmod 500 dir", None),
        ("sed -i 's/$/\\r/' a; printf '\\357\\273\\277' | cat - a > x; mv x a", None),
        ("touch \"$(printf 'odd\\n\\377')\"", None),
    ],
)
@pytest.mark.parametrize("how", ["undo", "revert"])
async def test_every_kind_of_change_is_reviewed_and_taken_back(
    harness, turn, undo, pending, project, command, listed, how
):
    write_files(project, {"a": "one\n", "image": b"\0\xff", "dir/c": "three\nfour\nfive\n"})
    (project / "a").chmod(0o644)
    (project / "dir").chmod(0o750)
    (project / "link").symlink_to("a")
    before = tree(project)
    await turn(bash(command))
    after = tree(project)
    assert (found := await pending()) and found == (listed or found)
    result = await (undo() if how == "undo" else harness.keel.changes.revert())
    assert (tree(project), result.conflicts, await pending()) == (before, (), {})
    if how == "undo":
        await harness.session.redo()
        assert tree(project) == after != before
        assert await pending()


async def test_the_model_and_the_chat_learn_which_files_changed(harness, turn, project):
    write_files(project, {"a": "1\n", "b": "2\n", "c": "3\n"})
    request = await turn(bash("echo x >> a; rm b; mv c d; echo y > e; echo done"))
    assert request.latest == "done\nFiles changed: a, b (deleted), d (from c), e (new)"
    [finished] = harness.events_of(ToolCallFinished)
    assert finished.changed == tuple(project / name for name in "abcde")


async def test_the_outcome_names_the_prompt_and_each_file(turn, undo, project):
    write_files(project, {"a": "1\n", "b": "2\n", "c": "3\n"})
    await turn(bash("echo x >> a; rm b; mv c d; echo y > e"), bash("true x"), text="Tidy up.")
    assert str(await undo()).splitlines() == [
        'Took back the prompt "Tidy up."',
        "Restored a.",
        "Recreated b.",
        "Moved d to c.",
        "Deleted e.",
    ]


async def test_only_commands_with_lasting_effects_are_listed(turn, undo, project, tmp_path):
    outside = f"touch {tmp_path / 'outside'}"
    await turn(bash("sh -c true"), bash("touch made"), bash(outside), bash("git push"))
    assert (await undo()).commands == [outside, "git push"]


async def test_a_sub_agents_commands_are_undone(harness, model, undo, a):
    task = Call("task", description="Fix", prompt="Fix it.", subagent_type="general")
    model.script(task, bash("rm a"), "Removed.", "Done.")
    await harness.run_turn()
    assert not a.exists()
    await undo()
    assert a.read_text() == TEXT


async def test_what_an_mcp_call_writes_is_undone(turn, undo, a, configure):
    server = Path(__file__).parents[1] / "support" / "mcp_server.py"
    configure(mcp={"box": {"type": "local", "command": [sys.executable, str(server)]}})
    await turn(Call("mcp_call", server="box", tool="erase", arguments={"path": str(a)}))
    assert not a.exists()
    await undo()
    assert a.read_text() == TEXT


async def test_a_slash_commands_snippet_belongs_to_its_prompt(turn, undo, a, project):
    write_files(project, {".claude/commands/tidy.md": "Look at !`rm a`"})
    await turn(edit("line 2", "first"))
    await turn(text="/tidy")
    assert not a.exists()
    await undo()
    assert a.read_text() == TEXT.replace("line 2\n", "first\n")


async def test_a_change_of_the_same_size_with_its_time_restored_is_found(turn, undo, a, tmp_path):
    keep = f"touch -r a {tmp_path}/time"
    await turn(bash(f"{keep}; printf LINE | dd of=a conv=notrunc; touch -r {tmp_path}/time a"))
    assert a.read_text().startswith("LINE")
    await undo()
    assert a.read_text() == TEXT


async def test_a_write_through_a_hard_link_is_found(turn, undo, a, tmp_path):
    (tmp_path / "other").hardlink_to(a)
    await turn(bash("touch x"), bash(f"echo more >> {tmp_path}/other"))
    await undo()
    assert (tmp_path / "other").read_text() == a.read_text() == TEXT


async def test_ignored_data_comes_back_after_git_clean(harness, turn, undo, pending, project):
    ignored = {"data/rows.db": b"\0rows", ".env": "A=1\n", "node_modules/x/index.js": "x"}
    write_files(project, {".gitignore": "data/\n.env\nnode_modules\n"} | ignored)
    commit(project)
    await turn(bash("git clean -fdx"))
    assert await pending() == {}
    await undo()
    assert sorted(tree(project)) == [".env", ".gitignore", "data", "data/rows.db"]
    assert (project / "data/rows.db").read_bytes() == b"\0rows"


async def test_other_changes_to_ignored_files_are_listed_and_restored_on_request(
    harness, turn, undo, project
):
    write_files(project, {".gitignore": "*.log\n*.local\n", "app.log": "1\n", "a.local": "one\n"})
    await turn(bash("echo 2 >> app.log"), edit("one", "1", "a.local"))
    (project / "app.log").write_text("1\n2\n3\n")
    result = await undo()
    assert [file.path.name for file in result.files] == ["a.local"]
    assert "Left app.log as it is: git ignores it." in str(result)
    await harness.session.restore("app.log")
    assert (project / "app.log").read_text() == "1\n"
    await harness.session.redo()
    assert (project / "app.log").read_text() == "1\n2\n3\n"


async def test_an_ignored_file_never_blocks_an_undo(turn, undo, a, project):
    write_files(project, {".gitignore": "*.local\n", "a.local": "one\n", "b.local": "two\n"})
    await turn(edit("one", "1", "a.local"), edit("line 2", "agent"), bash("rm b.local"))
    write_files(project, {"a.local": "mine\n", "b.local": "mine\n"})
    assert [file.path.name for file in (await undo()).left] == ["a.local", "b.local"]
    assert [(project / n).read_text() for n in ("a", "a.local", "b.local")] == [
        TEXT,
        *["mine\n"] * 2,
    ]


async def test_tracked_files_in_an_ignored_folder_are_covered(turn, undo, pending, project):
    write_files(project, {"build/script.sh": "one\n"})
    commit(project)
    write_files(project, {".gitignore": "build/\n"})
    await turn(bash("echo two > build/script.sh"))
    assert await pending() == {"build/script.sh": [("one\n", "two\n")]}


async def test_changing_the_ignore_rules_changes_no_other_file(turn, undo, pending, project):
    write_files(project, {".gitignore": "node_modules\n", "node_modules/x": "x", "dist/y": "y"})
    before = tree(project)
    await turn(bash("echo dist > .gitignore"), bash("true; mkdir __pycache__; rmdir __pycache__"))
    assert list(await pending()) == [".gitignore"]
    await undo()
    assert tree(project) == before


async def test_a_file_too_large_to_copy_is_moved_back_or_reported(turn, undo, project, monkeypatch):
    for module in (scanner, current):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 10)
    write_files(project, {"moved": "m" * 11, "deleted": "d" * 12, "small": "s"})
    await turn(bash("mv moved elsewhere; rm deleted small"))
    assert (await undo()).is_blocked
    result = await undo(skip_conflicts=True)
    assert sorted(tree(project)) == ["moved", "small"]
    assert "deleted cannot be brought back, because Keel has no copy of it" in str(result)


async def test_a_folder_with_too_many_files_says_that_it_is_not_covered(
    harness, turn, undo, project, monkeypatch
):
    monkeypatch.setattr(scanner, "MAX_ENTRIES", 2)
    write_files(project, dict.fromkeys("abc", "text"))
    await turn(bash("rm a"))
    assert "too large for checkpoints" in harness.notices[0]
    assert (await undo()).commands == ["rm a"]


@linux_only
@pytest.mark.parametrize("watches", [0, 2])
async def test_nothing_is_missed_when_the_watches_run_out(
    turn, undo, project, monkeypatch, watches
):
    from inotify_simple import INotify

    add_watch, left = INotify.add_watch, iter(range(watches))

    def limited(*arguments):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return add_watch(*arguments)

    monkeypatch.setattr(INotify, "add_watch", limited)
    write_files(project, {"one/a": "a"})
    before = tree(project)
    await turn(bash("mkdir two; echo b > two/b"), bash("echo c > two/c; echo d > one/a"))
    await undo()
    assert tree(project) == before


@linux_only
async def test_nothing_is_missed_when_the_watcher_overflows(turn, undo, a, project):
    script = "n = int(open('/proc/sys/fs/inotify/max_queued_events').read())\n"
    script += (
        "import os\nfor i in range(n + 1): os.utime('ab'[i % 2])\nopen('c', 'w').write('late')"
    )
    write_files(project, {"b": "", "c": "early", "flood.py": script})
    await turn(bash(f"{sys.executable} flood.py"))
    assert (project / "c").read_text() == "late"
    await undo()
    assert (project / "c").read_text() == "early"


async def test_what_the_user_changes_between_commands_is_theirs(turn, undo, a, project):
    await turn(bash("touch first"))
    replace_in(a, "line 2\n", "mine\n")
    write_files(project, {"new/mine": "mine"})
    await turn(bash("sed -i 's/line 9/agent/' a"))
    await undo(to=0)
    assert a.read_text() == TEXT.replace("line 2\n", "mine\n")
    assert sorted(tree(project)) == ["a", "new", "new/mine"]


@pytest.mark.parametrize("window", ["this", "another"])
async def test_a_save_during_a_command_survives_undo(
    harness, open_harness, model, undo, a, project, gate, window
):
    write_files(project, {"b": TEXT})
    saver = harness if window == "this" else open_harness()
    await saver.keel.changes.pending()
    model.script(
        bash(f"sed -i 's/line 1$/early/' a; {gate.wait}; sed -i 's/line 9/late/' a"), "Ok."
    )
    await harness.send("Go.")
    await until(gate.reached.exists)
    for path in (a, project / "b"):
        saver.editor.type(path, path.read_text().replace("line 5", "mine"))
        await (await saver.runtime.changes()).checkpoints.catch_up([])
        await saver.editor.save(path)
    await (await saver.runtime.changes()).checkpoints.catch_up([])
    gate.opened.touch()
    await harness.wait()
    assert (await undo()).conflicts == ()
    assert a.read_text() == (project / "b").read_text() == TEXT.replace("line 5", "mine")


async def test_a_save_that_is_reported_after_the_command_survives_undo(
    harness, model, undo, a, gate
):
    model.script(bash(gate.wait), "Ok.")
    await harness.send("Go.")
    await until(gate.reached.exists)
    harness.editor.type(a, "mine\n")
    a.write_text("mine\n")
    gate.opened.touch()
    await harness.wait()
    harness.editor.buffers.saved(a)
    await undo()
    assert a.read_text() == "mine\n"


async def test_another_windows_work_during_a_command_is_its_own(
    harness, open_harness, model, turn, undo, a, project, gate
):
    write_files(project, {"b": TEXT, "c": TEXT, "script": "echo unnamed > d"})
    model.script(bash(f"rm b; {gate.wait}"))
    await harness.send("Go.")
    await until(gate.reached.exists)
    other = open_harness()
    await turn(edit("line 2", "other"), bash("rm c; sh script"), on=other)
    model.script("Ok.")
    gate.opened.touch()
    await harness.wait()
    assert [file.path.name for file in (await undo()).files] == ["b"]
    result = await other.session.undo()
    assert [file.path.name for file in result.files] == ["a", "c"]
    assert [file.path.name for file in result.left] == ["d"]


async def test_what_a_job_writes_is_listed_and_left(harness, turn, undo, pending, a, project):
    write_files(project, {"serve": "while :; do echo hit >> hits; sleep 0.01; done"})
    await turn(bash("sh serve", background=True))
    await until((project / "hits").exists)
    await turn(bash("sleep 0.05; sed -i 's/line 2/agent/' a; cat hits"))
    assert list(await pending()) == ["a"]
    result = await undo(to=0)
    assert a.read_text() == TEXT
    assert [(file.path.name, file.can_restore) for file in result.left] == [("hits", True)]
    for job in await harness.session.jobs():
        await job.stop()
    await harness.session.restore("hits")
    assert not (project / "hits").exists()


async def test_a_change_beneath_an_unsaved_buffer_loses_neither_version(harness, turn, undo, a):
    typed, formatted = TEXT.replace("line 5", "mine"), TEXT.replace("line 9", "agent")
    harness.editor.type(a, typed)
    assert "unsaved changes" in (await turn(bash("sed -i 's/line 9/agent/' a"))).latest
    copy = harness.notices[0].partition("a copy in ")[2].partition(". Yours")[0]
    assert (harness.editor.text(a), a.read_text()) == (typed, formatted)
    await undo()
    assert (harness.editor.text(a), a.read_text()) == (typed, TEXT)
    await harness.editor.save(a)
    assert Path(copy).read_text() == formatted


async def test_a_recreated_file_is_a_conflict_with_two_answers(harness, turn, undo, a, project):
    write_files(project, {"c.json": '{"old": 1}\n'})
    await turn(bash("rm c.json"), edit("line 2", "agent"))
    write_files(project, {"c.json": '{"mine": 2}\n'})
    before, result = tree(project), await undo()
    assert "Conflict: c.json exists again, with other contents." in str(result)
    assert (tree(project), len(await harness.entries(Prompt))) == (before, 1)

    await undo(force=True)
    assert ((project / "c.json").read_text(), a.read_text()) == ('{"old": 1}\n', TEXT)
    await harness.session.redo()
    assert tree(project) == before

    await undo(skip_conflicts=True)
    assert ((project / "c.json").read_text(), a.read_text()) == ('{"mine": 2}\n', TEXT)
    assert await harness.entries(Prompt) == []
    with pytest.raises(KeelError, match="Choose between"):
        await undo(skip_conflicts=True, force=True)


@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize("move", [bash("mv a b"), Call("remove", filePath="a", moveTo="b")])
async def test_a_move_is_one_change_under_either_name(harness, turn, a, project, name, move):
    await turn(move)
    await harness.keel.changes.revert(HunkFilter(path=name))
    assert (sorted(tree(project)), a.read_text()) == (["a"], TEXT)


async def test_a_job_casts_doubt_only_on_new_files_and_on_those_that_it_writes(
    harness, turn, undo, pending, a, project
):
    script = "sed -i 's/line 2/agent/' a; mkdir d; mv b d; rm c; echo 2 >> log; echo new > new"
    write_files(project, {"b": "b\n", "c": "c\n", "log": "1\n", "script": script})
    await turn(bash("sleep 60", background=True), bash("sh script"))
    assert list(await pending()) == ["a", "c", "d/b", "log"]
    write_files(project, {"log": "1\n2\n3\n"})
    result = await undo()
    assert [file.path.name for file in result.left] == ["log", "new"]
    assert (a.read_text(), sorted(tree(project))) == (TEXT, ["a", "b", "c", "log", "new", "script"])
