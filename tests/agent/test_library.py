import asyncio
import json
from functools import partial

import pytest

from keel.api import Submission
from keel.conversation.entries import Epoch, Prompt, ToolResult
from keel.conversation.errors import KeelError
from keel.locations import data_folder
from keel.store.outputs import OutputFiles
from tests.support.command import keel
from tests.support.harness import until
from tests.support.model import Call, Hang


async def title_of(harness):
    return (await harness.runtime.store()).session(harness.session_id).title


async def search_ids(harness, text):
    return [match.session.id for match in await harness.keel.sessions.search(text, None)]


async def test_the_small_model_titles_the_first_prompt_only(model, harness, configure):
    configure(titles=True)
    model.title = '<think>Hm.</think>\n"Parser repair"\nMore.'
    model.script("One.", "Two.")
    await harness.run_turn("Fix the parser. " * 2000)
    store = await harness.runtime.store()
    await until(lambda: store.session(harness.session_id).title == "Parser repair")
    await harness.run_turn()
    await harness.restart()
    [request] = model.titles
    assert (request.body["model"], request.tools) == ("claude-haiku-5-5", [])
    assert request.tokens < 1000


async def test_a_failed_title_keeps_the_first_words(model, harness, configure):
    configure(titles=True)
    model.script("One.")
    await harness.run_turn("Fix the parser")
    await until(lambda: model.titles)
    await harness.restart()
    assert await title_of(harness) == "Fix the parser"


async def test_a_late_title_gives_way_to_a_rename(model, harness, configure):
    configure(titles=True)
    model.title = Hang("Late")
    model.script("One.")
    await harness.run_turn()
    await until(model.title.reached.is_set)
    await harness.keel.sessions.rename(harness.session_id, "Mine")
    model.title.released.set()
    await harness.restart()
    assert await title_of(harness) == "Mine"


async def test_a_local_model_is_not_asked_for_a_title(model, harness, configure):
    configure(titles=True)
    model.script("One.")
    await harness.run_turn(model="local/scripted")
    await harness.restart()
    assert not model.titles


async def test_search_follows_turns_and_renames_and_takes_no_syntax(model, harness):
    model.script("A walrus.", "A heron.")
    await harness.run_turn("Name an animal")
    assert await search_ids(harness, "WALR") == [harness.session_id]
    await harness.run_turn()
    await harness.keel.sessions.rename(harness.session_id, "Zoo")
    for text in ("heron", "zoo", "animal name", '"heron\0 ('):
        assert await search_ids(harness, text) == [harness.session_id]
    for text in ("heron OR yak", "text:heron", '"', "*", "\0", "NEAR(", "\ud800"):
        assert await search_ids(harness, text) == []


async def test_a_fork_of_a_running_session_keeps_the_prefix(model, harness, open_harness):
    hang = Hang("Half")
    model.script("One.", hang, "Forked.")
    await harness.run_turn("First")
    await harness.send("Second")
    await until(hang.reached.is_set)
    other = open_harness()
    with pytest.raises(KeelError, match="another window"):
        await other.keel.sessions.delete(harness.session_id)
    other.session_id = (await other.keel.sessions.fork(harness.session_id)).id
    await other.run_turn("Third")
    assert [prompt.text for prompt in await other.entries(Prompt)] == ["First", "Second", "Third"]
    assert len(await other.entries(Epoch)) == 1
    second = (await harness.entries(Prompt))[1].position
    other.session_id = (await other.keel.sessions.fork(harness.session_id, second)).id
    assert [prompt.text for prompt in await other.entries(Prompt)] == ["First"]


async def test_a_fork_has_its_own_outputs_and_no_changes(model, harness, project):
    await harness.new_session()
    await harness.session.set_auto_approve(True)
    write = Call("write", filePath="a.txt", content="a\n")
    model.script(write, Call("bash", command="seq 100000"), "Done, walrus.")
    await harness.run_turn()
    name = (await harness.entries(ToolResult))[-1].output
    fork = (await harness.keel.sessions.fork(harness.session_id)).id
    await (await harness.keel.sessions.get(fork)).undo()
    assert (project / "a.txt").exists()
    assert len(await search_ids(harness, "walrus")) == 2
    await harness.keel.sessions.delete(harness.session_id)
    assert await search_ids(harness, "walrus") == [fork]
    assert (OutputFiles(fork).folder / name).exists()
    assert not list(data_folder().rglob(f"{harness.session_id}*"))


async def test_a_relinked_session_undoes_in_the_renamed_folder(
    model, harness, open_harness, project
):
    model.script(Call("write", filePath="a.txt", content="a\n"), "Done.")
    await harness.run_turn()
    renamed = project.rename(project.with_name("renamed"))
    other = open_harness(renamed)
    assert await other.keel.sessions.relink(project, renamed) == [harness.session_id]
    with pytest.raises(KeelError, match="has been moved"):
        await harness.session.undo()
    await (await other.keel.sessions.get(harness.session_id)).undo()
    assert not (renamed / "a.txt").exists()


async def test_the_command_line_finds_and_exports(model, harness, project):
    model.script("A walrus.")
    await harness.run_turn("Name an animal")
    assert harness.session_id in keel("session", "search", "walrus", cwd=project).stdout
    exported = keel("session", "export", "--json", harness.session_id, cwd=project).stdout
    assert json.loads(exported)["title"] == "Name an animal"


async def test_a_prompt_waits_for_a_window_that_only_looks_at_the_session(
    model, harness, open_harness
):
    model.script("One.", "Two.", "Three.")
    await harness.run_turn("First")
    session = await harness.keel.sessions.get(harness.session_id)
    looking = (await open_harness().runtime.session(harness.session_id)).log
    for send in (session.prompt, partial(harness.keel.turns.send, session)):
        looking.lock()
        sending = asyncio.create_task(send(Submission("Next")))
        await asyncio.sleep(0.03)  # The prompt has to meet the lock.
        looking.unlock()
        await sending
        assert (await session.wait()).outcome == "done"
    assert len(await harness.entries(Prompt)) == 3 and harness.editor.questions == []
