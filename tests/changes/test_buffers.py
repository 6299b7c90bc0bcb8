"""Saves during a command, and changes that are only in a buffer."""

import pytest

from keel.api import KeelError
from keel.changes import writing
from tests.support.changes import TEXT, bash, edit, tree
from tests.support.harness import until, write_files

EDITED = TEXT.replace("line 1\n", "agent\n")
HUNK = {"a": [("line 1\n", "agent\n")]}


@pytest.fixture
def editor(harness):
    return harness.editor


@pytest.mark.parametrize("is_reported_late", [False, True])
@pytest.mark.parametrize("is_scanned_first", [False, True])
async def test_a_save_after_a_reload_is_the_users_and_the_rest_the_commands(
    harness, editor, model, undo, a, gate, is_reported_late, is_scanned_first
):
    editor.open(a)
    model.script(bash(f"sed -i 's/line 1$/agent/' a; {gate.wait}"), "Ok.")
    await harness.send("Go.")
    await until(gate.reached.exists)
    checkpoints = (await harness.runtime.changes()).checkpoints
    editor.type(a, EDITED)
    await checkpoints.catch_up([])
    if not is_reported_late:
        editor.type(a, EDITED + "mine\n")
        await checkpoints.catch_up([])
    a.write_text(EDITED + "mine\n")
    editor.type(a, EDITED + "mine\n")
    if is_scanned_first:
        await checkpoints.catch_up([a.parent])
    editor.buffers.saved(a)
    gate.opened.touch()
    await harness.wait()
    await undo()
    assert editor.text(a) == TEXT + "mine\n"


async def test_a_save_that_the_command_writes_over_at_once(harness, editor, model, undo, a, gate):
    editor.open(a)
    model.script(bash(gate.wait), "Ok.")
    await harness.send("Go.")
    await until(gate.reached.exists)
    editor.type(a, TEXT + "mine\n")
    a.write_text(EDITED + "mine\n")
    editor.buffers.saved(a)
    gate.opened.touch()
    await harness.wait()
    await undo()
    assert a.read_text() == TEXT + "mine\n"


@pytest.mark.parametrize("how", ["undo", "revert", "by hand"])
async def test_a_discarded_undo_leaves_the_change_pending(
    harness, editor, turn, undo, pending, a, how
):
    await turn(edit("line 1", "agent"))
    editor.type(a, (TEXT if how == "by hand" else EDITED) + "mine\n")
    result = await (harness.keel.changes.revert() if how == "revert" else undo())
    assert "not saved" in str(result)
    editor.buffers.closed(a)
    editor.buffers.opened(a, TEXT + "mine\n", 0)
    assert await pending() == {}
    editor.buffers.closed(a)
    assert await pending() == HUNK


async def test_an_unsaved_undo_ends_with_its_editor(
    harness, open_harness, editor, turn, pending, undo, a
):
    await turn(edit("line 1", "agent"))
    editor.type(a, EDITED + "mine\n")
    await undo()
    other = open_harness()
    assert await pending(on=other) == {}
    await harness.keel.close()
    assert await pending(on=other) == HUNK


@pytest.mark.parametrize("is_discarded", [False, True])
async def test_an_unsaved_edit_lasts_as_long_as_its_text(editor, turn, pending, a, is_discarded):
    editor.type(a, TEXT + "mine\n")
    await turn(edit("line 1", "agent"))
    editor.buffers.closed(a)
    editor.buffers.opened(a, TEXT if is_discarded else EDITED + "mine\n", 0)
    editor.type(a, editor.text(a).replace("line 1\n", "my line\n") + "more\n")
    await editor.save(a)
    assert await pending() == ({} if is_discarded else HUNK)


async def test_an_edit_in_another_windows_buffer_is_a_conflict(
    harness, open_harness, editor, turn, a
):
    editor.type(a, TEXT + "mine\n")
    await turn(edit("line 1", "agent"))
    session = await open_harness().keel.sessions.get(harness.keel.sessions.current_id)
    assert "in an editor, not saved" in str(result := await session.undo())
    assert result.is_blocked
    editor.buffers.closed(a)
    assert not (await session.undo()).is_blocked


async def test_a_file_moves_back_under_a_buffer_that_was_typed_in(editor, turn, undo, a, project):
    before = tree(project)
    editor.open(a)
    await turn(bash("mv a b"))
    editor.type(a, TEXT + "mine\n")
    await undo()
    assert (tree(project), editor.text(a)) == (before, TEXT + "mine\n")


async def test_a_failed_undo_names_what_it_could_not_put_back(turn, undo, a, project, monkeypatch):
    write_files(project, {"b": TEXT})
    await turn(bash("echo agent > a; echo agent > b"))
    write = writing.write_atomically

    def fail_at_b(path, *arguments):
        if path.name == "b":
            a.write_text("someone else\n")
            raise OSError("No space")
        write(path, *arguments)

    monkeypatch.setattr(writing, "write_atomically", fail_at_b)
    with pytest.raises(KeelError, match=r"could not be put back: .*a\."):
        await undo()


async def test_undo_writes_in_a_read_only_folder(turn, undo, project, monkeypatch):
    write_files(project, {"locked/old": TEXT})
    (project / "locked").chmod(0o555)
    before = tree(project)
    await turn(bash("chmod u+w locked; touch locked/new; rm locked/old; chmod u-w locked"))
    write = writing.write_atomically

    def write_unprivileged(path, *arguments):
        assert path.parent.stat().st_mode & 0o200  # Root would write there anyway.
        write(path, *arguments)

    monkeypatch.setattr(writing, "write_atomically", write_unprivileged)
    await undo()
    assert tree(project) == before
