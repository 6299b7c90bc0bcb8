import json

import pytest

from keel.conversation.entries import Epoch, Prompt, ToolResult
from keel.conversation.errors import KeelError
from keel.locations import data_folder
from keel.store.outputs import Outputs
from tests.support.command import keel
from tests.support.model import Call, Hang
from tests.support.window import until


async def title_of(window):
    return (await window.runtime.store()).session(window.session_id).title


async def found(window, text):
    return [each.session.id for each in await window.keel.sessions.search(text, None)]


async def test_the_small_model_titles_the_first_prompt_only(model, window, configure):
    configure(titles=True)
    model.title = '<think>Hm.</think>\n"Parser repair"\nMore.'
    model.script("One.", "Two.")
    await window.say("Fix the parser. " * 2000)
    store = await window.runtime.store()
    await until(lambda: store.session(window.session_id).title == "Parser repair")
    await window.say()
    await window.restart()
    [request] = model.titles
    assert (request.body["model"], request.tools) == ("claude-haiku-5-5", [])
    assert request.tokens < 1000


async def test_a_failed_title_keeps_the_first_words(model, window, configure):
    configure(titles=True)
    model.script("One.")
    await window.say("Fix the parser")
    await until(lambda: model.titles)
    await window.restart()
    assert await title_of(window) == "Fix the parser"


async def test_a_late_title_gives_way_to_a_rename(model, window, configure):
    configure(titles=True)
    model.title = Hang("Late")
    model.script("One.")
    await window.say()
    await until(model.title.reached.is_set)
    await window.keel.sessions.rename(window.session_id, "Mine")
    model.title.released.set()
    await window.restart()
    assert await title_of(window) == "Mine"


async def test_a_local_model_is_not_asked_for_a_title(model, window, configure):
    configure(titles=True)
    model.script("One.")
    await window.say(model="local/scripted")
    await window.restart()
    assert not model.titles


async def test_search_follows_turns_and_renames_and_takes_no_syntax(model, window):
    model.script("A walrus.", "A heron.")
    await window.say("Name an animal")
    assert await found(window, "WALR") == [window.session_id]
    await window.say()
    await window.keel.sessions.rename(window.session_id, "Zoo")
    for text in ("heron", "zoo", "animal name", '"heron\0 ('):
        assert await found(window, text) == [window.session_id]
    for text in ("heron OR yak", "text:heron", '"', "*", "\0", "NEAR(", "\ud800"):
        assert await found(window, text) == []


async def test_a_fork_of_a_running_session_keeps_the_prefix(model, window, open_window):
    hang = Hang("Half")
    model.script("One.", hang, "Forked.")
    await window.say("First")
    await window.send("Second")
    await until(hang.reached.is_set)
    other = open_window()
    with pytest.raises(KeelError, match="another window"):
        await other.keel.sessions.delete(window.session_id)
    other.session_id = (await other.keel.sessions.fork(window.session_id)).id
    await other.say("Third")
    assert [each.text for each in await other.entries(Prompt)] == ["First", "Second", "Third"]
    assert len(await other.entries(Epoch)) == 1
    second = (await window.entries(Prompt))[1].position
    other.session_id = (await other.keel.sessions.fork(window.session_id, second)).id
    assert [each.text for each in await other.entries(Prompt)] == ["First"]


async def test_a_fork_has_its_own_outputs_and_no_journal(model, window, project):
    await window.new_session()
    await window.session.set_auto_approve(True)
    write = Call("write", filePath="a.txt", content="a\n")
    model.script(write, Call("bash", command="seq 100000"), "Done, walrus.")
    await window.say()
    name = (await window.entries(ToolResult))[-1].output
    fork = (await window.keel.sessions.fork(window.session_id)).id
    await (await window.keel.sessions.get(fork)).undo()
    assert (project / "a.txt").exists()
    assert len(await found(window, "walrus")) == 2
    await window.keel.sessions.delete(window.session_id)
    assert await found(window, "walrus") == [fork]
    assert (Outputs(fork).folder / name).exists()
    assert not list(data_folder().rglob(f"{window.session_id}*"))


async def test_a_relinked_session_undoes_in_the_renamed_folder(model, window, open_window, project):
    model.script(Call("write", filePath="a.txt", content="a\n"), "Done.")
    await window.say()
    renamed = project.rename(project.with_name("renamed"))
    other = open_window(renamed)
    assert await other.keel.sessions.relink(project, renamed) == [window.session_id]
    with pytest.raises(KeelError, match="has been moved"):
        await window.session.undo()
    await (await other.keel.sessions.get(window.session_id)).undo()
    assert not (renamed / "a.txt").exists()


async def test_the_command_line_finds_and_exports(model, window, project):
    model.script("A walrus.")
    await window.say("Name an animal")
    assert window.session_id in keel("session", "search", "walrus", cwd=project).stdout
    exported = keel("session", "export", "--json", window.session_id, cwd=project).stdout
    assert json.loads(exported)["title"] == "Name an animal"
