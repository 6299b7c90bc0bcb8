import pytest

from keel.conversation.entries import ContextUpdate, ToolResult
from keel.conversation.errors import KeelError
from keel.conversation.redaction import redact
from tests.support.harness import write_files
from tests.support.model import Call

KEY = "sk-in-use-0123456789abcdefghij"


@pytest.fixture(autouse=True)
def key_in_use(model, monkeypatch, project):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write_files(project, {"conf.py": f"a = '{KEY}'\n"})


async def test_a_change_to_a_keys_line_is_redone_after_a_restart(model, harness, project):
    model.script(
        Call("read", filePath="conf.py"),
        Call("remove", filePath="conf.py"),
        Call("write", filePath="conf.py", content="a = 0\n"),
        "Done.",
    )
    await harness.run_turn()
    await harness.session.undo()
    assert KEY in (project / "conf.py").read_text()
    await harness.restart()
    assert not (await harness.session.redo()).conflicts
    assert (project / "conf.py").read_text() == "a = 0\n"


async def test_the_mask_is_not_copied_to_another_file(model, harness, project):
    model.script(lambda _: Call("write", filePath="keys.py", content=redact(KEY)), "Done.")
    await harness.run_turn()
    assert [result.status for result in await harness.entries(ToolResult)] == ["failed"]
    assert not (project / "keys.py").exists()


async def test_a_key_in_a_rule_file_is_not_sent_and_keeps_the_prefix(model, harness, project):
    write_files(project, {"AGENTS.md": f"The key is {KEY}."})
    model.script("One.", "Two.")
    await harness.run_turn()
    await harness.restart()
    await harness.run_turn()
    assert not await harness.entries(ContextUpdate) and KEY not in model.requests[0].system


async def test_a_damaged_search_index_costs_no_session(model, harness):
    model.script("Hi.")
    await harness.run_turn("Hello there.")
    search, store = harness.keel.sessions.search, await harness.runtime.store()
    await search("hello", None)
    store.database.execute_sql(
        "UPDATE passage_index_data SET block = x'ffffffffffff' WHERE id > 10"
    )
    with pytest.raises(KeelError, match="Try once more"):
        await search("hello", None)
    assert [match.session.id for match in await search("hello", None)] == [harness.session_id]
