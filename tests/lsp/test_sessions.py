import json

import pytest
from pygls.exceptions import JsonRpcException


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
    listed = [(each["title"], each["current"]) for each in await editor.run("keel.sessions")]
    assert listed == [("Zoo (fork)", True), ("Zoo", False)]

    with pytest.raises(JsonRpcException, match="not a folder of this workspace"):
        await editor.run("keel.moveSession", {"to": project.parent.as_uri()})
    await editor.run("keel.moveSession", {"to": second.as_uri()})
    model.allow_new_prefix(None)
    assert (await editor.prompt())["session"] == fork
    log = json.loads((await editor.run("keel.exportSession", {"format": "json"}))["text"])
    folders = [each["folder"] for each in log["entries"] if each["type"] == "epoch"]
    assert folders == [str(project), str(second)]

    await editor.run("keel.deleteSession", {"session": fork})
    assert [each["session"] for each in await editor.run("keel.sessions", {"all": True})] == [first]
    assert (await editor.prompt())["session"] not in (first, fork)
