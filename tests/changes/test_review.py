"""Review belongs to the workspace, and undo takes back what the user last asked for."""

import pytest

from keel.api import HunkFilter, KeelError
from keel.conversation.entries import Prompt
from tests.support.changes import TEXT, bash, edit, replace_in, tree
from tests.support.harness import write_files
from tests.support.model import Call


async def test_two_sessions_in_one_file_are_reviewed_together(harness, turn, pending, a):
    await turn(edit("line 2", "first"), edit("line 9", "draft"))
    await harness.new_session()
    await turn(edit("line 15", "second"), edit("draft", "final"))
    await harness.restart()
    hunks = [("line 2\n", "first\n"), ("line 9\n", "final\n"), ("line 15\n", "second\n")]
    assert await pending() == {"a": hunks}
    assert (await harness.keel.changes.revert(HunkFilter(path=a))).conflicts == ()
    assert a.read_text() == TEXT


async def test_a_session_can_be_undone_beneath_a_later_one(harness, turn, undo, pending, a):
    await turn(edit("line 2", "first"))
    first = harness.session_id
    await harness.new_session()
    await turn(edit("line 3", "second"))
    harness.session_id = first
    await undo()
    assert await pending() == {"a": [("line 3\n", "second\n")]}


async def test_hunks_are_pending_in_any_window_on_the_folder(
    open_harness, turn, pending, a, project, tmp_path
):
    await turn(edit("line 2", "agent"))
    (other := tmp_path / "other").mkdir()
    assert list(await pending(open_harness(other, project))) == ["a"]
    assert await pending(open_harness(other)) == {}


async def test_size_does_not_matter(harness, turn, undo, a):
    text = "".join(f"line {n}\n" for n in range(30_000))
    a.write_text(text)
    await turn(edit("line 15000", "agent"))
    a.write_text(f"first\n{a.read_text()}last\n")
    assert [(file.added, file.removed) for file in await harness.session.changed_files()] == [
        (1, 1)
    ]
    await undo()
    assert a.read_text() == f"first\n{text}last\n"


async def test_a_rewound_prompts_edit_is_not_undone_with_another_prompt(turn, undo, a):
    await turn(text="Nothing.")
    await turn(edit("line 2", "agent"))
    await undo(files=False)
    assert (await undo()).files == ()
    assert "agent" in a.read_text()


async def test_a_deleted_file_is_viewed_and_restored_alone(harness, turn, pending, a, project):
    write_files(project, {"b": "b\n"})
    await turn(Call("remove", filePath="a"), bash("rm b"))
    [file] = await harness.keel.changes.pending(a)
    assert (file.kind, file.before, file.after) == ("deleted", TEXT, "")
    await harness.keel.changes.revert(HunkFilter(path=a))
    assert (a.read_text(), list(await pending())) == (TEXT, ["b"])


async def test_a_new_file_that_was_kept_has_ordinary_hunks(harness, turn, undo, pending, project):
    await turn(Call("write", filePath="dir/a", content=TEXT))
    await harness.keel.changes.keep()
    await turn(edit("line 2", "first", "dir/a"), edit("line 9", "second", "dir/a"))
    assert len((await pending())["dir/a"]) == 2
    await harness.keel.changes.revert(HunkFilter(path="dir/a", line=9))
    await undo(to=0)
    assert tree(project) == {}


async def test_a_move_is_reverted_apart_from_the_edits(harness, turn, undo, pending, a, project):
    await turn(edit("line 2", "first"), bash("mv a b"), edit("line 9", "second", "b"))
    move = (await harness.keel.changes.hunks(project / "b"))[0]
    await harness.keel.changes.revert(HunkFilter(path="b", hunk=move.id))
    assert await pending() == {"a": [("line 2\n", "first\n"), ("line 9\n", "second\n")]}
    await undo()
    assert (sorted(tree(project)), a.read_text()) == (["a"], TEXT)


async def test_keeping_a_hunk_also_keeps_an_earlier_attempt_at_it(harness, turn, pending, a):
    await turn(edit("line 2", "agent"))
    a.write_text(TEXT)
    await turn(edit("line 2", "agent"))
    await harness.keel.changes.keep(HunkFilter(path=a, line=2))
    assert await pending() == {}


async def test_a_file_that_the_user_moved_is_followed(turn, undo, a, project):
    await turn(edit("line 2", "agent"))
    a.rename(project / "mine")
    await undo()
    assert (sorted(tree(project)), (project / "mine").read_text()) == (["mine"], TEXT)


@pytest.mark.parametrize("by_user", ["deleted", "moved and edited"])
async def test_a_file_that_is_gone_is_a_conflict(harness, turn, undo, a, project, by_user):
    await turn(edit("line 2", "agent"))
    if by_user == "moved and edited":
        write_files(project, {"mine": f"{a.read_text()}mine\n"})
    a.unlink()
    before = tree(project)
    assert "a has been moved or deleted since" in str(await undo())
    assert (tree(project), len(await harness.entries(Prompt))) == (before, 1)


async def test_a_new_file_that_the_user_added_to_is_a_conflict(turn, undo, project):
    await turn(Call("write", filePath="new", content="agent\n"))
    write_files(project, {"new": "agent\nmine\n"})
    assert (await undo()).is_blocked


async def test_a_new_folder_stays_for_the_users_file(turn, undo, project):
    await turn(Call("write", filePath="dir/sub/new", content="agent\n"))
    write_files(project, {"dir/mine": "mine", "dir/sub/__pycache__/new.pyc": ""})
    assert (await undo()).conflicts == ()
    assert sorted(tree(project)) == ["dir", "dir/mine"]


async def test_nothing_is_written_through_a_link_that_replaced_a_folder(
    turn, undo, project, tmp_path
):
    write_files(project, {"dir/a": TEXT})
    await turn(bash("rm dir/a"))
    (project / "dir").rmdir()
    (outside := tmp_path / "outside").mkdir()
    (project / "dir").symlink_to(outside)
    assert (await undo(force=True)).is_blocked
    assert tree(outside) == {}


async def test_force_overwrites_only_the_conflicting_lines(turn, undo, a):
    await turn(edit("line 2", "agent"))
    replace_in(a, "agent", "mine")
    replace_in(a, "line 9", "also mine")
    await undo(force=True)
    assert a.read_text() == TEXT.replace("line 9", "also mine")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("latin-1"),
        lambda text: f"{text}\n".encode("latin-1"),
        lambda text: text.encode("utf-8"),
    ],
    ids=["line endings", "final newline", "encoding"],
)
async def test_undo_follows_what_the_user_did_to_the_whole_file(turn, undo, a, save):
    text = "le café est prêt\nà bientôt, chère amie\ndéjà vu"
    a.write_bytes(text.encode("latin-1"))
    await turn(Call("edit", filePath="a", oldString="déjà vu", newString="jamais"))
    a.write_bytes(save(a.read_bytes().decode("latin-1")))
    assert (await undo()).conflicts == ()
    assert a.read_bytes() == save(text)


async def test_an_edit_to_a_discarded_buffer_is_dropped(harness, turn, undo, pending, a):
    harness.editor.type(a, TEXT.replace("line 2\n", "typed\n"))
    await turn(edit("typed", "agent"))
    assert await pending() == {"a": [("typed\n", "agent\n")]}
    harness.editor.buffers.closed(a)
    assert await pending() == {}
    assert (await undo(force=True)).files == ()
    assert a.read_text() == TEXT


async def test_restore_names_a_path_with_nothing_to_restore(harness, turn, a):
    await turn(edit("line 2", "agent"))
    with pytest.raises(KeelError, match="left no change"):
        await harness.session.restore(a)


async def test_redo_refills_the_buffer_that_a_forced_undo_emptied(harness, turn, undo, project):
    await turn(Call("write", filePath="new", content="agent\n"))
    harness.editor.type(new := project / "new", "agent\nmine\n")
    await undo(force=True)
    assert (new.exists(), harness.editor.text(new)) == (False, "")
    await harness.session.redo()
    assert new.read_text() == harness.editor.text(new) == "agent\nmine\n"
