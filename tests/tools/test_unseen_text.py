"""`write` replaces a file only if the model has been shown all of it."""

import pytest

from keel.conversation.entries import Prune, ToolResult
from tests.support.calls import edit, overwrite, patch, read
from tests.support.harness import write_files
from tests.support.model import Call

LONG = "".join(f"line {number}\n" for number in range(1, 3001))
REFUSED = "have not read it whole"


@pytest.mark.parametrize(
    ("content", "steps"),
    [
        (LONG, [read(limit=20)]),
        (LONG, [read()]),
        (LONG, [read(offset=2001)]),
        (LONG, [read(limit=1000), read(offset=1002)]),
        (LONG, [read(limit=20), edit("line 1\n", "first\n")]),
        (LONG, [Call("grep", pattern="line 1$")]),
        ("x" * 2500 + "\n", [read()]),
        ("é à ü ñ\n".encode() + b"\xff\n", [read()]),
        ("KEY=scripted-anthropic-key\n", [read()]),
    ],
    ids=["limit", "page", "tail", "gap", "edited", "grep", "cut line", "stray byte", "hidden key"],
)
@pytest.mark.parametrize(
    "replace", [overwrite("gone\n"), patch("*** Delete File: a", "*** Add File: a", "+gone")]
)
async def test_text_that_was_not_shown_is_not_replaced(run_calls, project, content, steps, replace):
    write_files(project, {"a": content})
    assert REFUSED in await run_calls(*steps, replace)
    assert b"gone" not in (project / "a").read_bytes()


@pytest.mark.parametrize(
    "steps",
    [
        [read(limit=1500), read(offset=1501)],
        [read(offset=1400), read(limit=1500)],
        [read(limit=1500), read(offset=1501), edit("line 1\n", "first\n")],
    ],
)
async def test_pages_add_up_to_the_whole_file(harness, run_calls, project, steps):
    write_files(project, {"a": LONG})
    await run_calls(*steps)
    await harness.restart()
    assert await run_calls(overwrite("new\n")) == "Wrote a."


async def test_a_read_in_the_same_reply_has_not_been_seen_yet(run_calls, project):
    write_files(project, {"a": "precious\n"})
    assert REFUSED in await run_calls([read(), overwrite("gone\n")])
    assert await run_calls(overwrite("new\n")) == "Wrote a."
    assert await run_calls([overwrite("one\n", "b"), overwrite("two\n", "b")]) == "Wrote b."


async def test_pages_of_two_versions_do_not_add_up(run_calls, project):
    def change_then_read_on(request):
        write_files(project, {"a": LONG.replace("line 7\n", "x" * 3000 + "\n")})
        return read(offset=1501)

    write_files(project, {"a": LONG})
    assert REFUSED in await run_calls(read(limit=1500), change_then_read_on, overwrite("gone\n"))


async def test_a_pruned_page_no_longer_counts(harness, model, run_calls, project):
    write_files(project, {"a": LONG})
    await run_calls(read(limit=1500), read(offset=1501))
    first, _ = await harness.entries(ToolResult)
    runner = await harness.runtime.runner(harness.session_id)
    async with runner.locked():
        runner.session.log.append(Prune((first.position,), 1, "window"))
    model.allow_new_prefix()
    assert REFUSED in await run_calls(overwrite("gone\n"))


@pytest.mark.parametrize(("mention", "is_whole"), [("@a", True), ("@a#1-2", False)])
async def test_a_mention_counts_for_the_lines_it_attaches(
    harness, model, project, mention, is_whole
):
    write_files(project, {"a": "one\ntwo\nthree\n"})
    model.script(overwrite("new\n"), "Ok.")
    await harness.run_turn(f"Rewrite {mention}")
    assert "1: one" in model.requests[0].text
    assert (project / "a").read_text() == ("new\n" if is_whole else "one\ntwo\nthree\n")


@pytest.mark.parametrize(("first", "result"), [(read(limit=1), REFUSED), (read(), "Wrote b.")])
async def test_a_move_carries_what_was_seen(run_calls, project, first, result):
    write_files(project, {"a": "one\ntwo\n"})
    move = Call("remove", filePath="a", moveTo="b")
    assert result in await run_calls(first, move, overwrite("new\n", "b"))


async def test_unchanged_lines_keep_their_line_ends(run_calls, project):
    write_files(project, {"a": "one\ntwo\r\nthree\nfour\r\n"})
    await run_calls(read(), overwrite("one\ntwo\n3\nfour\n"))
    assert (project / "a").read_bytes() == b"one\ntwo\r\n3\nfour\r\n"
