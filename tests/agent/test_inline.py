import pytest

from keel.agent.prompting.submission import EditorFocus, Selection
from keel.conversation.entries import SourceComment
from keel.workspace.code_intelligence import CodeResult
from tests.support.harness import until, write_files
from tests.support.model import Call, Fail, Hang, Reply, Think

COMMENTED = "# keel: count on\nx = 1\n"


def edit(old, new, file="a.py"):
    return Call("edit", filePath=file, oldString=old, newString=new)


@pytest.fixture
def file(project):
    write_files(project, {"a.py": "x = 1\ny = 1\n"})
    return project / "a.py"


def inline(file, line=1):
    text = file.read_text().splitlines()[line - 1]
    return {"inline": True, "focus": EditorFocus(file, Selection(line, line, text))}


def from_comment(file):
    file.write_text(COMMENTED)
    return inline(file) | {"comment": SourceComment(str(file), 0, "count on")}


async def test_an_edit_and_each_refinement_take_one_call(harness, model, wire, file):
    rewrite = Call("write", filePath="a.py", content="x = 2\ny = 1\n")  # Only for a file once read.
    model.script(Reply([Think("Easy."), rewrite]), [edit("x = 2", "x = 3"), edit("y = 1", "y = 3")])
    await harness.run_turn("Count on.", **inline(file))
    assert len(model.requests) == 1 and "2: y = 1" in model.requests[0].latest
    await harness.restart()
    assert (await harness.session.state()).history.is_answered
    await harness.run_turn("Further.", **inline(file))
    assert len(model.requests) == 2 and file.read_text() == "x = 3\ny = 3\n"
    assert model.requests[1].results == ["Wrote a.py."]
    assert "2: y = 1" not in model.requests[1].latest

    model.script(edit("x = 3", "x = 4"), "An ordinary turn has the last word.")
    await harness.run_turn("And again.")
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    "other",
    [edit("missing", "z"), edit("1", "2", "sub/b.py"), Call("read", filePath="a.py")],
    ids=["failed", "held", "no change"],
)
async def test_anything_but_a_clean_change_goes_back_to_the_model(harness, model, file, other):
    write_files(file.parent, {"sub/AGENTS.md": "Be brief.", "sub/b.py": "1\n"})
    model.script([other, edit("x = 1", "x = 2")], edit("y = 1", "y = 2"))
    await harness.run_turn(**inline(file))
    assert file.read_text() == "x = 2\ny = 2\n"


async def test_new_errors_go_back_to_the_model(harness, model, file):
    async def errors(path, wait):
        return [CodeResult(path, 0, "Undefined name")] * ("oops" in path.read_text())

    harness.editor.has_code_intelligence, harness.editor.errors = True, errors
    model.script(edit("x = 1", "x = oops"), edit("oops", "2"))
    await harness.run_turn(**inline(file))
    assert "Undefined name" in model.requests[1].latest and len(model.requests) == 2


async def test_a_long_files_head_and_surrounding_lines_are_attached(harness, model, file):
    file.write_text("".join(f"line{n}\n" for n in range(1, 1001)))
    model.script("No change.")
    await harness.run_turn(**inline(file, 500))
    sent = model.requests[0].latest
    lines = [n for n in range(1, 1001) if f"\n{n}: line{n}" in sent]
    assert lines == [*range(1, 41), *range(420, 581)]


async def test_a_denied_file_is_not_attached(harness, model, configure, project, file):
    configure(permission={"read": {"a.py": "deny"}})
    write_files(project, {".env": "A=1\nKEY=hidden\n"})
    model.script("No.", "No.")
    await harness.run_turn(**inline(file))
    await harness.run_turn(**inline(project / ".env"))
    sent = model.requests[1].text
    assert "A=1" in sent and "hidden" not in sent and "y = 1" not in sent
    assert len(harness.editor.questions) == 1


async def test_the_turn_removes_the_comment_and_undo_restores_it(harness, model, file):
    model.script(edit("x = 1", "x = 2"))
    await harness.run_turn("count on", **from_comment(file))
    assert file.read_text() == "x = 2\n"
    await harness.session.undo()
    assert file.read_text() == COMMENTED


async def test_a_turn_that_stops_short_leaves_the_comment(harness, model, file):
    model.script(Fail(401, "Bad key"), Reply("I would", stop="length"), hang := Hang("Hm."))
    await harness.run_failing_turn(**from_comment(file))
    assert file.read_text() == COMMENTED
    await harness.run_turn(**from_comment(file))
    assert file.read_text() == COMMENTED
    await harness.send("count on", **from_comment(file))
    await until(hang.reached.is_set)
    await harness.cancel()
    assert file.read_text() == COMMENTED


async def test_a_turn_that_changes_nothing_leaves_the_comment(harness, model, file):
    model.script(edit("absent", "x"), "I could not.", "Which x do you mean?")
    for _ in range(2):
        await harness.run_turn(**from_comment(file))
        assert file.read_text() == COMMENTED


async def test_a_comment_that_was_reworded_meanwhile_stays(harness, model, file):
    model.script(
        [Call("write", filePath="b.py", content="b"), Call("glob", pattern="*")],
        hang := Hang("Done."),
    )
    await harness.send("count on", **from_comment(file))
    await until(hang.reached.is_set)
    file.write_text(reworded := COMMENTED.replace("on", "on twice"))
    hang.release()
    await harness.wait()
    assert file.read_text() == reworded


async def test_removing_the_comment_obeys_the_rules(harness, model, configure, file):
    configure(permission={"edit": {"a.py": "deny"}})
    model.script(Call("write", filePath="b.py", content="b"))
    await harness.run_turn(**from_comment(file))
    assert file.read_text() == COMMENTED and "was not removed" in harness.notices[-1]
