"""The model is shown exactly what others changed, however that interleaves with its own work."""

import pytest

from tests.support.editor import Answer, labels
from tests.support.harness import write_files
from tests.support.model import Call

TEXT = "".join(f"line {n}\n" for n in range(20))
READ = Call("read", filePath="a")
USERS_CHANGE = ["-line 5", "+user"]


def edit(old, new, path="a"):
    return Call("edit", filePath=path, oldString=f"{old}\n", newString=f"{new}\n")


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(f"{old}\n", f"{new}\n"))


def changed_lines(message):
    return [line for line in message.splitlines() if line.startswith(("+", "-"))]


@pytest.fixture
def a(project):
    write_files(project, {"a": TEXT})
    return project / "a"


@pytest.fixture
def turn(harness, model):
    """Runs one step of calls, and returns what the model is told after it."""

    async def turn(*calls, while_thinking=lambda: None, text="Go on.", **options):
        def reply(request):
            while_thinking()
            return list(calls)

        model.script(*([reply] if calls else []), "Ok.")
        await harness.run_turn(text, **options)
        return model.requests[-1].latest

    return turn


@pytest.fixture
def save(a):
    return lambda: replace_in(a, "line 5", "user")


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("in_buffer", [False, True])
async def test_a_change_before_the_models_edits(harness, turn, a, save, in_buffer, restart):
    await turn(READ)
    if restart:
        await harness.restart()

    def type_line():
        harness.editor.type(a, TEXT.replace("line 5", "user"))

    edits = edit("line 6", "own"), edit("line 15", "own too")
    message = await turn(*edits, while_thinking=type_line if in_buffer else save)
    assert changed_lines(message) == USERS_CHANGE and "Keep the change" in message
    assert await turn() == "Go on."


async def test_a_change_before_a_patch(harness, turn, save):
    patch = "*** Begin Patch\n*** Update File: a\n@@\n-line 9\n+own\n*** End Patch"
    await turn(READ)
    message = await turn(Call("apply_patch", patchText=patch), while_thinking=save)
    assert changed_lines(message) == USERS_CHANGE and "Updated" in message


async def test_an_edit_of_the_very_line_that_the_user_changed(turn, a):
    await turn(READ)
    own = Call("edit", filePath="a", oldString="line 5", newString="own")
    message = await turn(own, while_thinking=lambda: replace_in(a, "line 5", "line 5 user"))
    assert changed_lines(message) == ["-line 5", "+line 5 user"]


@pytest.mark.parametrize("name", ["a", "new"])
async def test_a_formatter_that_runs_right_after_the_models_change(turn, a, name):
    await turn(READ)
    own = edit("line 9", "own") if name == "a" else Call("write", filePath=name, content=TEXT)
    formatter = Call("bash", command=f"sed -i.bak 's/line 2/formatted/' {name}")
    assert changed_lines(await turn(own, formatter)) == ["-line 2", "+formatted"]


async def test_format_on_save(harness, turn, a):
    editor, plain_save = harness.editor, harness.editor.save

    async def format_and_save(path):
        editor.type(path, editor.text(path).replace("line 2\n", "formatted\n"))
        await plain_save(path)

    editor.can_save, editor.save = True, format_and_save
    assert changed_lines(await turn(READ, edit("line 9", "own"))) == ["-line 2", "+formatted"]


async def test_a_change_between_a_read_and_the_next_step(turn, a):
    message = await turn(READ, Call("bash", command="sed -i.bak 's/line 5/user/' a"))
    assert changed_lines(message) == USERS_CHANGE


async def test_a_page_does_not_hide_a_change_elsewhere(turn, a, save):
    await turn(READ)
    message = await turn(Call("read", filePath="a", limit=2), while_thinking=save)
    assert changed_lines(message) == USERS_CHANGE
    replace_in(a, "line 15", "again")
    assert changed_lines(await turn(text="See @a:1-2")) == ["-line 15", "+again"]
    message = await turn(READ, while_thinking=lambda: replace_in(a, "user", "whole"))
    assert "whole" in message and "was changed" not in message


async def test_a_moved_file_stays_known(turn, project, save):
    await turn(READ)
    message = await turn(Call("remove", filePath="a", moveTo="b"), while_thinking=save)
    assert changed_lines(message) == USERS_CHANGE
    replace_in(project / "b", "line 15", "again")
    assert changed_lines(await turn()) == ["-line 15", "+again"]


async def test_write_waits_until_the_model_has_read_the_diff(turn, a, save):
    await turn(READ)
    write = Call("write", filePath="a", content="new\n")
    await turn(edit("line 9", "own"), write, while_thinking=save)
    assert a.read_text() == TEXT.replace("line 5", "user").replace("line 9", "own")
    await turn(write)
    assert a.read_text() == "new\n"


@pytest.mark.parametrize("name", [".env", "../outside"])
async def test_a_private_file_is_only_named(turn, project, name):
    write_files(project, {name: TEXT})
    await turn(Call("read", filePath=name))
    message = await turn(
        edit("line 9", "own", name),
        while_thinking=lambda: replace_in(project / name, "line 5", "hunter2"),
    )
    assert "Read them again" in message and "hunter2" not in message


async def test_a_commands_change_is_told_apart_from_the_users(harness, turn, a, save):
    await turn(READ)

    def approve(question):
        save()
        return Answer(labels(question)[0])

    harness.editor.answer = approve
    command = Call("bash", command="sed -i.bak 's/line 15/command/' a")
    message = await turn(command, edit("line 9", "own"))
    users, commands = message.split("Your own command changed a.")
    assert changed_lines(users) == USERS_CHANGE and "Keep the change" in users
    assert changed_lines(commands) == ["-line 15", "+command"] and "Keep" not in commands
    replace_in(a, "line 1", "later")
    assert "Keep the change" in await turn()
    assert "Your own command changed or deleted" in await turn(Call("bash", command="rm a"))


async def test_an_inline_edit_still_takes_one_step(harness, model, turn, save):
    await turn(READ)
    model.script(lambda request: save() or edit("line 9", "own"))
    await harness.run_turn(inline=True)
    assert changed_lines(await turn()) == USERS_CHANGE
