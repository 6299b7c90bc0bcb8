import json

import pytest
from pygls.exceptions import JsonRpcException

from tests.support.lsp import until
from tests.support.model import Fail, Hang


async def test_a_session_is_found_renamed_forked_moved_and_deleted(model, start, project):
    second = project.with_name("second")
    second.mkdir()
    editor = await start((project, second))
    model.script("A walrus.", "Moved.", "Anew.")
    first = (await editor.prompt("Name an animal"))["session"]

    await editor.run("keel.renameSession", {"title": "Zoo"})
    [match] = await editor.run("keel.searchSessions", {"text": "walrus"})
    assert (match["session"], match["title"], match["excerpt"]) == (first, "Zoo", "A walrus.")
    assert "A walrus." in (await editor.run("keel.exportSession"))["text"]

    fork = (await editor.run("keel.forkSession"))["session"]
    listed = [(info["title"], info["current"]) for info in await editor.run("keel.sessions")]
    assert listed == [("Zoo (fork)", True), ("Zoo", False)]

    with pytest.raises(JsonRpcException, match="not a folder of this workspace"):
        await editor.run("keel.moveSession", {"to": project.parent.as_uri()})
    await editor.run("keel.moveSession", {"to": second.as_uri()})
    model.allow_new_prefix(None)
    assert (await editor.prompt())["session"] == fork
    log = json.loads((await editor.run("keel.exportSession", {"format": "json"}))["text"])
    folders = [entry["folder"] for entry in log["entries"] if entry["type"] == "epoch"]
    assert folders == [str(project), str(second)]

    await editor.run("keel.deleteSession", {"session": fork})
    assert [info["session"] for info in await editor.run("keel.sessions", {"all": True})] == [first]
    assert (await editor.prompt())["session"] not in (first, fork)


async def test_a_session_is_relinked_opened_retried_and_a_prompt_withdrawn(
    open_harness, editor, model, project
):
    (old := project.with_name("old")).mkdir()
    earlier = open_harness(old)
    model.script(Fail(401, "Bad key."), hang := Hang("Back."))
    await earlier.run_failing_turn()
    session = earlier.session_id
    move = {"old": old.as_uri(), "to": project.as_uri()}
    assert await editor.run("keel.relinkSessions", move) == {"sessions": [session]}
    assert (await editor.run("keel.openSession", {"session": session}))["session"] == session

    model.allow_new_prefix(None)
    await editor.run("keel.retry")
    await until(hang.reached.is_set)
    await editor.prompt("Later.", wait=False, delivery="queue")
    (queued,) = await earlier.session.queued()
    assert (await editor.run("keel.withdraw", {"id": queued.id}))["text"] == "Later."
    hang.release()
    await editor.wait_for_turns()
    assert len(model.requests) == 2
