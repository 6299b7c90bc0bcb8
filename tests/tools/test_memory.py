from dataclasses import replace

import pytest

from keel.context.sources.memory import MAX_LISTED_NOTES, MemoryFinder
from keel.conversation.errors import RefusedError, ToolError
from keel.tools.memory import MAX_NOTE_BYTES, MEMORY
from tests.support.command import keel
from tests.support.editor import Answer, labels
from tests.support.harness import write_files
from tests.support.model import Call
from tests.support.tools import call, tool_context


@pytest.fixture
def folder(project):
    return MemoryFinder(project).folder


@pytest.fixture
def context(project):
    return replace(tool_context(project), memory=MemoryFinder(project))


async def test_a_note_is_asked_for_and_a_later_session_can_read_it(open_harness, model, folder):
    first, second = open_harness(), open_harness()
    model.script(Call("memory", name="build", content="# Use ninja\nMake is broken."), "Noted.")
    await first.run_turn()
    assert str(folder) not in model.requests[0].text
    (question,) = first.editor.questions
    assert "+Make is broken." in question.detail and labels(question) == ("Allow", "Refuse")
    assert folder.stat().st_mode & 0o077 == 0

    read = Call("read", filePath=str(folder / "build.md"))
    model.script([read, Call("grep", pattern="broken", path=str(folder))], "Ninja.")
    await second.run_turn()
    assert "- build.md: Use ninja" in model.requests[2].text
    assert "Make is broken" not in model.requests[2].text
    assert ["Make is broken" in text for text in model.requests[3].results] == [True, True]
    assert not second.editor.questions


async def test_an_update_names_only_what_the_user_changed(harness, model, folder):
    write_files(folder, {"a.md": "One", "b.md": "Two", "c.md": "Three"})
    model.script("Yes.", "Yes.")
    await harness.run_turn()
    write_files(folder, {"a.md": "Uno"})
    (folder / "b.md").unlink()
    await harness.run_turn()
    news = model.requests[1].latest
    assert "a.md: Uno" in news and "b.md is no longer" in news and "c.md" not in news


async def test_the_index_is_bounded_and_says_so(harness, model, folder):
    write_files(folder, {f"{number:03}.md": "x" * 500 for number in range(MAX_LISTED_NOTES + 3)})
    model.script("Yes.")
    await harness.run_turn()
    text = model.requests[0].text
    assert "Notes not listed: 3." in text and "x" * 121 not in text


async def test_disabled_memory_is_neither_listed_nor_written(harness, model, folder, configure):
    configure(memory=False)
    write_files(folder, {"a.md": "Use ninja"})
    model.script(Call("memory", name="a", content=""), "Oh.")
    await harness.run_turn()
    assert "ninja" not in model.requests[1].text and (folder / "a.md").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [("../a", "x"), ("/a", "x"), ("", "x"), ("a\n", "x"), ("a", "x" * (MAX_NOTE_BYTES + 1))],
    ids=["parent", "absolute", "empty", "line end", "too long"],
)
async def test_a_bad_note_is_refused_before_any_question(context, folder, name, content):
    with pytest.raises(ToolError):
        await call(MEMORY, context, name=name, content=content)
    assert not context.files.editor.questions and not folder.exists()


async def test_nothing_is_written_when_refused_or_read_only(context, project, folder):
    context.files.editor.refuse()
    planning = replace(tool_context(project, read_only=True), memory=context.memory)
    for refused_context in (context, planning):
        with pytest.raises(RefusedError):
            await call(MEMORY, refused_context, name="a", content="x")
    assert not folder.exists()


@pytest.mark.parametrize("content", ["The agent's", ""])
@pytest.mark.parametrize("saves", [True, False])
async def test_what_the_user_writes_during_the_question_stays(context, folder, content, saves):
    write_files(folder, {"a.md": "Old"})
    path, editor = folder / "a.md", context.files.editor

    def answer(question):
        path.write_text("Mine") if saves else editor.type(path, "Mine")
        return Answer("Allow")

    editor.answer = answer
    with pytest.raises(ToolError, match="Not done"):
        await call(MEMORY, context, name="a", content=content)
    assert path.read_text() == ("Mine" if saves else "Old")


async def test_empty_content_deletes_a_note(context, folder):
    write_files(folder, {"a.md": "Old\n"})
    await call(MEMORY, context, name="a.md", content="")
    assert "-Old" in context.files.editor.questions[0].detail and not context.memory.notes()


def test_the_command_lists_the_notes_of_the_whole_repository(project, folder):
    write_files(project, {".git/HEAD": "", "src/a.py": ""})
    write_files(folder, {"a.md": "One"})
    (folder / "link.md").symlink_to(project / "src/a.py")
    assert keel("memory", cwd=project / "src").stdout == f"{folder / 'a.md'}\n"
