"""`edit`, `write` and `remove`, and saving before a command."""

import ast
import asyncio
import re

import pytest

from tests.support.calls import edit
from tests.support.editor import Answer, labels
from tests.support.harness import until, write_files
from tests.support.model import Call, Reply


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\r\nc\n", b"A\nB\r\nc\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nc", b"\xef\xbb\xbfA\r\nB\r\nc"),
        (b"a\nb\ncaf\xe9\n", b"A\nB\ncaf\xe9\n"),
        ("a\r\nb\r\n".encode("utf-16"), "A\r\nB\r\n".encode("utf-16")),
    ],
)
@pytest.mark.parametrize("can_save", [False, True])
async def test_an_edit_keeps_every_other_byte(
    open_harness, run_calls, project, before, after, can_save
):
    write_files(project, {"a": before})
    message = await run_calls(edit("a\nb", "A\nB"), harness=open_harness(can_save=can_save))
    assert message.startswith("Edited a.")
    assert (project / "a").read_bytes() == after


async def test_an_edit_keeps_the_mode_and_links(run_calls, project):
    write_files(project, {"real": "old", "first": "old"})
    (project / "real").chmod(0o750)
    (project / "a").symlink_to("real")
    (project / "second").hardlink_to(project / "first")
    await run_calls(edit("old", "new"), edit("old", "new", "first"))
    assert (project / "a").is_symlink()
    assert (project / "real").stat().st_mode & 0o777 == 0o750
    assert {path.read_text() for path in project.iterdir()} == {"new"}


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (edit("absent", "x"), "not found"),
        (edit("same", "x"), "matches 2 places in a"),
        (edit("", "x"), "oldString is empty"),
        (edit("x", "y", "missing"), "does not exist"),
        (Call("write", filePath="a", content="x"), "have not read it"),
        (Reply([Call("write", filePath="b", content="x")], stop="length"), "output limit"),
        (Call("remove", filePath="missing"), "does not exist"),
        (Call("remove", filePath="a", moveTo="a"), "already exists"),
        (Call("remove", filePath="a", destination="b"), "unknown field"),
        (Call("remove", filePath="a", moveTo=""), "file"),
        (Call("remove", filePath="."), "file"),
    ],
)
async def test_an_invalid_or_ambiguous_change_changes_nothing(run_calls, project, attempt, message):
    write_files(project, {"a": "same\nsame\n"})
    assert message in await run_calls(attempt)
    assert [path.read_text() for path in project.iterdir()] == ["same\nsame\n"]


async def test_a_block_quoted_with_too_little_indent_still_parses(run_calls, project):
    head = "class A:\n    def f(self):\n"
    write_files(project, {"a": f"{head}        x = 1\n        return x\n"})
    message = await run_calls(edit("    x = 1\n    return x", "    if self:\n        return 1"))
    assert "loose (indentation)" in message
    assert (project / "a").read_text() == f"{head}        if self:\n            return 1\n"
    ast.parse((project / "a").read_text())


async def test_a_line_with_stray_bytes_can_be_quoted_as_it_was_read(run_calls, project):
    def quote(request):
        line = re.search("caf.*1", request.results[-1])[0]
        return edit(line, line.replace("1", "2"))

    write_files(project, {"a": b"caf\xe9 = 1\n"})
    await run_calls(Call("read", filePath="a"), quote)
    assert (project / "a").read_bytes() == b"caf\xe9 = 2\n"


@pytest.mark.parametrize("data", [b"", bytes(range(256)), "a\r\n".encode("utf-16")])
@pytest.mark.parametrize("move", [{}, {"moveTo": "b"}])
async def test_a_deletion_or_a_move_keeps_bytes_and_mode_and_can_be_undone(
    harness, run_calls, project, data, move
):
    def files():
        return {p.name: (p.read_bytes(), p.stat().st_mode & 0o777) for p in project.iterdir()}

    write_files(project, {"a": data})
    (project / "a").chmod(0o750)
    await run_calls(Call("remove", filePath="a", **move))
    assert files() == ({"b": (data, 0o750)} if move else {})
    await harness.session.undo()
    assert files() == {"a": (data, 0o750)}


@pytest.mark.parametrize(
    ("source", "target"), [("link", None), ("link", "new"), ("a", "b"), ("a", "dangling")]
)
async def test_remove_spares_links_and_existing_files(run_calls, project, source, target):
    write_files(project, {"a": "a", "b": "b"})
    (project / "link").symlink_to("a")
    (project / "dangling").symlink_to("nowhere")
    message = await run_calls(Call("remove", filePath=source, moveTo=target))
    assert ("is a symlink" if source == "link" else "already exists") in message
    assert {path.name for path in project.iterdir()} == {"a", "b", "link", "dangling"}
    assert [(project / name).read_text() for name in "ab"] == ["a", "b"]


async def test_moving_a_file_does_not_count_as_reading_it(run_calls, project):
    write_files(project, {"a": "unread"})
    move = Call("remove", filePath="a", moveTo="b")
    assert "have not read it" in await run_calls(move, Call("write", filePath="b", content="x"))


async def test_replace_all(run_calls, project):
    write_files(project, {"a": "x x\nx\n"})
    assert await run_calls(edit("x", "y", replaceAll=True)) == "Replaced 3 places in a."
    assert (project / "a").read_text() == "y y\ny\n"


async def test_write_replaces_a_file_that_was_read_in_its_own_style(run_calls, project):
    write_files(project, {"a": "\ufeffold\r\n"})
    await run_calls(Call("read", filePath="a"), Call("write", filePath="a", content="new\nlines\n"))
    assert (project / "a").read_bytes().decode() == "\ufeffnew\r\nlines\r\n"


async def test_write_spares_what_was_typed_since_the_read(harness, run_calls, project):
    write_files(project, {"a": "one\n"})

    def type_and_edit(request):
        harness.editor.type(project / "a", "one\ntyped\n")
        return [edit("one", "two"), Call("write", filePath="a", content="three\n")]

    assert "have not read it" in await run_calls(Call("read", filePath="a"), type_and_edit)
    assert harness.editor.text(project / "a") == "two\ntyped\n"


@pytest.mark.parametrize(("typed", "on_disk"), [(None, "new\n"), ("old\nmine\n", "old\n")])
async def test_a_buffer_is_saved_only_if_it_held_no_work_of_the_users(
    open_harness, run_calls, project, typed, on_disk
):
    write_files(project, {"a": "old\n"})
    harness = open_harness(can_save=True)
    harness.editor.type(project / "a", typed or "old\n")
    await run_calls(edit("old", "new"), harness=harness)
    assert harness.editor.text(project / "a").startswith("new\n")
    assert (project / "a").read_text() == on_disk


@pytest.mark.parametrize("rest", [b"# caf\xe9\n", b"mixed\r\nends\n"])
async def test_a_buffer_that_has_lost_bytes_is_not_saved_over_them(
    open_harness, run_calls, project, rest
):
    (project / "a").write_bytes(b"old\n" + rest)
    harness = open_harness(can_save=True)
    shown = (b"old\n" + rest).decode(errors="replace").replace("\r", "")
    harness.editor.buffers.opened(project / "a", shown, 0)
    await run_calls(edit("old", "new"), edit("new", "newer"), harness=harness)
    assert (project / "a").read_bytes() == b"newer\n" + rest


async def test_a_stale_buffer_is_left_alone_and_a_conflict_is_reported(harness, run_calls, project):
    write_files(project, {"a": "old\n"})
    harness.editor.open(project / "a")
    write_files(project, {"a": "outside\n"})
    await run_calls(edit("outside", "new"))
    assert (harness.editor.changes, (project / "a").read_text()) == ([], "new\n")
    harness.editor.type(project / "a", "typed\n")
    assert "also changed on disk" in await run_calls(edit("new", "newer"))


async def test_an_edit_that_the_editor_only_claims_is_not_sent_again(
    harness, run_calls, project, monkeypatch
):
    async def claim(change):
        harness.editor.changes.append(change)

    monkeypatch.setattr("keel.workspace.files.CONFIRM_SECONDS", 0.05)
    write_files(project, {"a": "old\n"})
    harness.editor.open(project / "a")
    harness.editor.apply = claim
    assert "did not confirm" in await run_calls(edit("old", "new"))
    assert (len(harness.editor.changes), (project / "a").read_text()) == (1, "old\n")


@pytest.mark.parametrize(
    ("choice", "message"),
    [("Save and run", "new"), ("Run without saving", "saw the old text"), ("Refuse", "not run")],
)
async def test_a_command_after_an_unsaved_edit_asks_to_save(
    open_harness, run_calls, project, choice, message
):
    write_files(project, {"a": "old\n"})
    harness = open_harness(can_save=True)
    harness.editor.type(project / "a", "old\nmine\n")
    harness.editor.answer = lambda q: Answer(choice if q.kind == "save" else labels(q)[0])
    assert message in await run_calls(
        edit("old", "new"), Call("bash", command="sh -c 'cat a'"), harness=harness
    )


async def test_with_a_client_that_cannot_save_the_command_goes_on_at_the_save(
    harness, model, project
):
    write_files(project, {"a": "old\n"})
    editor = harness.editor
    editor.open(project / "a")
    editor.answer = lambda q: asyncio.Event().wait() if q.kind == "save" else Answer(labels(q)[0])
    model.script(edit("old", "new"), Call("bash", command="sh -c 'cat a'"), "Ok.")
    await harness.send("Go.")
    await until(lambda: any(question.kind == "save" for question in editor.questions))
    await editor.save(project / "a")
    await harness.wait()
    assert model.requests[-1].results[0].strip() == "new"


async def test_saving_for_a_command_never_overwrites_a_newer_file(open_harness, run_calls, project):
    def pull_then_run(request):
        write_files(project, {"a": "pulled\n"})
        return Call("bash", command="make")

    write_files(project, {"a": "old\n"})
    harness = open_harness(can_save=True)
    harness.editor.type(project / "a", "old\nmine\n")
    assert "also changed on disk" in await run_calls(
        edit("old", "new"), pull_then_run, harness=harness
    )
    assert (project / "a").read_text() == "pulled\n"
