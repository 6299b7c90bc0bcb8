import pytest

from keel.conversation.entries import ToolResult, Update
from keel.conversation.errors import KeelError
from keel.conversation.hiding import hidden
from tests.support.model import Call
from tests.support.window import write

KEY = "sk-in-use-0123456789abcdefghij"


@pytest.fixture(autouse=True)
def key_in_use(model, monkeypatch, project):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write(project, {"conf.py": f"a = '{KEY}'\n"})


async def test_a_change_to_a_keys_line_is_redone_after_a_restart(model, window, project):
    model.script(
        Call("read", filePath="conf.py"),
        Call("remove", filePath="conf.py"),
        Call("write", filePath="conf.py", content="a = 0\n"),
        "Done.",
    )
    await window.say()
    await window.session.undo()
    assert KEY in (project / "conf.py").read_text()
    await window.restart()
    assert not (await window.session.redo()).conflicts
    assert (project / "conf.py").read_text() == "a = 0\n"


async def test_the_mask_is_not_copied_to_another_file(model, window, project):
    model.script(lambda _: Call("write", filePath="keys.py", content=hidden(KEY)), "Done.")
    await window.say()
    assert [each.status for each in await window.entries(ToolResult)] == ["failed"]
    assert not (project / "keys.py").exists()


async def test_a_key_in_a_rule_file_is_not_sent_and_keeps_the_prefix(model, window, project):
    write(project, {"AGENTS.md": f"The key is {KEY}."})
    model.script("One.", "Two.")
    await window.say()
    await window.restart()
    await window.say()
    assert not await window.entries(Update) and KEY not in model.requests[0].system


async def test_a_damaged_search_index_costs_no_session(model, window):
    model.script("Hi.")
    await window.say("Hello there.")
    search, store = window.keel.sessions.search, await window.runtime.store()
    await search("hello", None)
    store.database.execute_sql(
        "UPDATE passage_index_data SET block = x'ffffffffffff' WHERE id > 10"
    )
    with pytest.raises(KeelError, match="Try once more"):
        await search("hello", None)
    assert [each.session.id for each in await search("hello", None)] == [window.session_id]
