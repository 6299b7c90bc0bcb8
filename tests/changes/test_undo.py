"""Review, undo, redo, and what the model is told about changes made outside Keel."""

import asyncio

import pytest

from keel.api import Conflict, Draft, HunkFilter, RestoredFile
from keel.conversation.entries import Prompt
from keel.conversation.errors import KeelError
from tests.support.changes import TEXT, commit, edit, git, replace_in
from tests.support.harness import until, write_files
from tests.support.model import Call, Hang


async def test_undo_takes_only_the_agents_change(turn, undo, a, project):
    await turn(edit("line 2", "agent"), text="Change it.")
    write_files(project, {"b": "mine"})
    replace_in(a, "line 3\n", "user\n")
    reversal = await undo()
    assert (a.read_text(), (project / "b").read_text()) == (TEXT.replace("line 3", "user"), "mine")
    assert (reversal.files, reversal.prompt) == (
        (RestoredFile(a, "restored"),),
        Draft("Change it."),
    )
    assert str(reversal) == 'Took back the prompt "Change it."\nRestored a.'
    assert "Change it." not in (await turn()).text


async def test_an_overlap_is_a_conflict_and_nothing_is_undone(harness, turn, undo, a):
    await turn(edit("line 2", "agent"), edit("line 15", "other"))
    replace_in(a, "agent", "agent, and mine")
    before, reversal = a.read_text(), await undo()
    assert reversal.conflicts == (Conflict(a, "has been edited since", 2),)
    assert reversal.is_blocked and a.read_text() == before
    assert len(await harness.entries(Prompt)) == 1


async def test_undo_and_redo_give_the_exact_bytes_after_a_restart(harness, turn, undo, project):
    def files():
        return {path.name: path.read_bytes() for path in project.iterdir()}

    write_files(
        project, {"a": b"\xef\xbb\xbfone\r\ncaf\xe9\ntwo", "wide": "one\n".encode("utf-16")}
    )
    before = files()
    created = Call("write", filePath="new", content="")
    await turn(edit("one", "1"), edit("one", "1", "wide"), created, Call("bash", command="make"))
    after = files()
    for _ in range(2):
        await harness.restart()
        assert (await undo()).commands == []
        assert files() == before
        await harness.restart()
        await harness.session.redo()
        assert files() == after != before
    with pytest.raises(KeelError, match="nothing to redo"):
        await harness.session.redo()
    assert len((await turn()).turns) == 2


async def test_rewind_to_an_earlier_prompt_and_redo_step_by_step(harness, turn, undo, a):
    texts = [TEXT]
    for old, new in (("line 2", "one"), ("one", "two"), ("line 9", "three")):
        await turn(edit(old, new))
        texts.append(a.read_text())
    await undo()
    await undo(to=(await harness.entries(Prompt))[0].position)
    assert (a.read_text(), await harness.entries()) == (TEXT, [])
    for expected in texts[2:]:
        await harness.session.redo()
        assert a.read_text() == expected


async def test_a_redo_spares_what_was_typed_after_the_undo(harness, turn, undo, a):
    await turn(edit("line 2", "agent"))
    await undo()
    replace_in(a, "line 9", "user")
    await harness.session.redo()
    assert a.read_text() == TEXT.replace("line 2\n", "agent\n").replace("line 9", "user")
    await undo()
    replace_in(a, "line 2\n", "mine\n")
    assert (await harness.session.redo()).conflicts
    assert "mine" in a.read_text() and "agent" not in a.read_text()


async def test_only_the_files_or_only_the_conversation(turn, undo, a):
    await turn(edit("line 2", "agent"), text="First.")
    await turn(text="Second.")
    await undo(conversation=False)
    assert a.read_text() == TEXT
    assert "undid your changes to these files: a" in (await turn()).latest
    await turn(edit("line 2", "again"), text="Third.")
    await undo(files=False)
    assert "again" in a.read_text() and "Third." not in (await turn()).text


async def test_a_running_session_is_not_undone(harness, model, undo):
    hang = Hang()
    model.script(hang)
    await harness.send("Go.")
    await until(hang.reached.is_set)
    with pytest.raises(KeelError, match="running"):
        await undo()


async def test_undo_never_touches_git(turn, undo, a, project):
    def repositories():
        return {p: p.read_bytes() for p in project.rglob("*") if ".git" in p.parts and p.is_file()}

    write_files(project, {"nested/b": TEXT})
    commit(project / "nested")
    await turn(edit("line 2", "agent"), edit("line 2", "agent", "nested/b"))
    commit(project)
    before = repositories()
    assert (await undo()).conflicts == ()
    assert a.read_text() == (project / "nested/b").read_text() == TEXT
    assert repositories() == before


async def test_hunks_follow_the_typing_and_are_kept_or_reverted(harness, turn, a):
    harness.editor.open(a)
    await turn(edit("line 2", "first"), edit("line 8", "draft"), edit("draft", "second"))
    harness.editor.type(a, f"typed\n{harness.editor.text(a)}")
    first, second = await harness.keel.changes.hunks(a)
    assert (first.line, second.line, second.old, second.new) == (3, 9, "line 8\n", "second\n")
    assert (await harness.keel.changes.pending(a))[0].before == f"typed\n{TEXT}"
    await harness.keel.changes.keep(HunkFilter(path=a, hunk=first.id))
    await harness.keel.changes.revert(HunkFilter(path=a, hunk=second.id), "Too clever.")
    await harness.restart()
    assert harness.editor.text(a) == f"typed\n{TEXT}".replace("line 2\n", "first\n")
    assert (await harness.keel.changes.hunks(a), a.read_text()) == ([], TEXT)
    assert "reverted your change to a:10, and said: Too clever." in (await turn()).latest


async def test_one_turns_hunks_can_be_reverted_alone(harness, turn, a):
    await turn(edit("line 2", "first"))
    await turn(edit("line 8", "second"))
    await harness.keel.changes.revert(
        HunkFilter(turn=(await harness.keel.changes.hunks(a))[0].turn)
    )
    assert a.read_text() == TEXT.replace("line 8", "second")


async def test_the_list_has_line_counts_and_what_commands_changed(harness, turn, a, project):
    created = Call("write", filePath="new", content="1\n2\n")
    await turn(edit("line 2", "x\ny"), created, Call("bash", command="sleep 0.05; touch built"))
    listed = [
        (f.path.name, f.kind, f.added, f.removed) for f in await harness.session.changed_files()
    ]
    assert listed == [("a", "changed", 2, 1), ("built", "created", 0, 0), ("new", "created", 2, 0)]


async def test_committed_hunks_count_as_kept(harness, turn, a, project):
    commit(project)
    await turn(
        edit("line 2", "agent"), Call("edit", filePath="a", oldString="line 9\n", newString="")
    )
    git(project, "commit", "--allow-empty", "-m", "Nothing")
    assert len(await harness.keel.changes.hunks(a)) == 2
    commit(project)
    assert await harness.keel.changes.hunks(a) == []


async def test_another_branch_is_one_list_and_is_never_written_over(
    harness, turn, undo, a, project
):
    commit(project)
    git(project, "checkout", "-b", "other")
    write_files(project, {"a": TEXT.replace("line 2\n", "agent\n") + "other\n"})
    commit(project)
    git(project, "checkout", "main")
    await turn(Call("read", filePath="a"), edit("line 2", "agent"))
    commit(project)
    harness.editor.open(a)
    git(project, "checkout", "other")
    theirs = a.read_text()
    message = (await turn()).latest
    assert "branch changed, and with it these files" in message and "@@" not in message
    assert await harness.keel.changes.hunks(a) == []
    assert "another git branch" in (await undo(conversation=False)).conflicts[0].message
    assert (a.read_text(), harness.editor.changes) == (theirs, [])
    git(project, "checkout", "main")
    await undo(conversation=False)
    assert harness.editor.text(a) == TEXT


async def test_the_model_is_told_once_of_an_external_change(harness, turn, a, project):
    write_files(project, {"b": TEXT, "c": TEXT, ".env": "KEY=old\n"})
    await turn(*(Call("read", filePath=name) for name in ("a", "b", "c", ".env")))
    await harness.restart()
    harness.editor.type(a, TEXT.replace("line 5", "typed"))
    write_files(project, {"b": "rewritten\n" * 1000, ".env": "KEY=hunter2\n"})
    (project / "c").unlink()
    message = (await turn()).latest
    assert "-line 5\n+typed" in message and "line 12" not in message
    assert all(name in message.rpartition("on them: ")[2] for name in ("b", "c", ".env"))
    assert "hunter2" not in message and "rewritten" not in message
    assert (await turn()).latest == "Go on."
    assert (await turn(edit("typed", "own"))).latest == "Edited a."


async def test_after_a_restart_a_command_still_waits_for_unsaved_edits(harness, turn, a):
    harness.editor.open(a)
    await turn(edit("line 2", "agent"))
    await harness.restart()
    assert "saw the old text" in (await turn(Call("bash", command="make"))).latest


@pytest.mark.parametrize(
    ("before", "deleted", "by_user", "after"),
    [("a\nb\nc\n", "b\n", "a\nb\nc\n", "a\nb\nc\n"), ("a\nb", "b", "a\nmine\n", "a\nmine\n")],
)
async def test_undoing_a_deletion_neither_doubles_nor_joins_lines(
    turn, undo, a, before, deleted, by_user, after
):
    a.write_text(before)
    await turn(Call("edit", filePath="a", oldString=deleted, newString=""))
    a.write_text(by_user)
    await undo()
    assert a.read_text() == after


async def test_a_commit_stays_kept_under_later_changes(harness, turn, a, project):
    await turn(edit("line 2", "committed"))
    commit(project)
    committed = a.read_text()
    await turn(edit("committed", "later"), edit("line 9", "later"))
    await harness.keel.changes.revert(HunkFilter())
    assert a.read_text() == committed


async def test_text_from_the_editors_decoding_is_not_written_as_utf8(harness, turn, undo, a):
    a.write_bytes(b"caf\xe9\nna\xefve\n")
    harness.editor.buffers.opened(a, "café\nnaïve\n", 0)
    await turn(edit("café", "tea"))
    a.write_bytes(harness.editor.text(a).encode("latin-1"))
    harness.editor.buffers.closed(a)
    assert (await undo()).conflicts == ()
    assert a.read_bytes() == b"caf\xe9\nna\xefve\n"


async def test_undo_restores_the_encoding_where_no_line_shows_it(harness, turn, undo, a):
    a.write_bytes(b"caf\xe9\n")
    harness.editor.buffers.opened(a, "café\n", 0)
    await turn(edit("café", "tea"))
    a.write_bytes(b"tea\n")
    harness.editor.buffers.closed(a)
    await undo()
    assert a.read_bytes() == b"caf\xe9\n"


async def test_undo_finds_its_place_where_a_character_takes_two_bytes(harness, turn, undo, a):
    text = "ファイルを開いてください\n設定\nx\n"
    a.write_bytes(text.encode("cp932"))
    harness.editor.buffers.opened(a, text, 0)
    await turn(edit("設定", "初期化"), edit("初期化", "終了する"))
    a.write_bytes(harness.editor.text(a).encode("cp932"))
    harness.editor.buffers.closed(a)
    assert (await undo()).conflicts == ()
    assert a.read_bytes() == text.encode("cp932")


@pytest.mark.parametrize("lands", [True, False])
async def test_an_edit_in_flight_at_a_cancel_is_tracked_if_it_lands(harness, model, a, lands):
    async def in_flight(change):
        sent.append(change)
        await asyncio.Event().wait()

    sent = []
    harness.editor.open(a)
    harness.editor.apply = in_flight
    model.script(edit("line 2", "agent"))
    await harness.send("Go.")
    await until(lambda: sent)
    await harness.cancel()
    if lands:
        harness.editor.type(a, sent[0].after)
    assert len(await harness.keel.changes.hunks(a)) == lands


async def test_another_process_sees_each_change(open_harness, harness, turn, a):
    await turn(edit("line 2", "first"))
    other = open_harness().keel.changes
    assert len(await other.hunks(a)) == 1
    await turn(edit("line 9", "second"))
    assert len(await other.hunks(a)) == 2


async def test_changes_come_along_to_a_new_branch(turn, undo, a, project):
    commit(project)
    await turn(edit("line 2", "agent"))
    git(project, "checkout", "-b", "feature")
    replace_in(a, "line 9", "user")
    await undo()
    assert a.read_text() == TEXT.replace("line 9", "user")


async def test_an_old_hunk_id_never_names_a_new_change(harness, turn, a):
    await turn(edit("line 2", "first"))
    old = HunkFilter(path=a, hunk=(await harness.keel.changes.hunks(a))[0].id)
    await harness.keel.changes.revert(old)
    await turn(edit("line 9", "second"))
    with pytest.raises(KeelError, match="no longer pending"):
        await harness.keel.changes.revert(old)


async def test_an_open_file_that_was_deleted_comes_back_byte_for_byte(harness, turn, undo, a):
    a.write_bytes(b"caf\xe9\n")
    harness.editor.buffers.opened(a, "café\n", 0)
    await turn(Call("remove", filePath="a"))
    assert not a.exists()
    await undo()
    assert a.read_bytes() == b"caf\xe9\n"


async def test_a_file_that_was_denied_since_its_read_is_only_named(turn, a, configure):
    await turn(Call("read", filePath="a"))
    configure(permission={"read": {"a": "deny"}})
    replace_in(a, "line 5", "hunter2")
    message = (await turn()).latest
    assert "on them: a" in message and "hunter2" not in message
