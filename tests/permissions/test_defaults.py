import pytest

from tests.support.harness import write_files
from tests.support.model import Call


@pytest.fixture
def outside(project):
    write_files(project, {".env": "hunter2", ".env.example": "sample", "a": "text"})
    write_files(project.parent, {"outside/file": "hunter2"})
    (project / "link").symlink_to(project.parent / "outside")
    (project / "innocent").symlink_to(".env")
    return project.parent / "outside"


@pytest.mark.parametrize(
    "call",
    [
        Call("bash", command="touch ../outside/new"),
        Call("read", filePath=".env"),
        Call("read", filePath="innocent"),
        Call("read", filePath="../outside/file"),
        Call("read", filePath="link/file"),
        Call("grep", pattern="hunter", path="link"),
        Call("edit", filePath=".env", oldString="hunter", newString="x"),
        Call("write", filePath="link/new", content="x"),
        Call("write", filePath=".git/hooks/pre-commit", content="x"),
        Call("write", filePath="keel.json", content="{}"),
    ],
    ids=repr,
)
async def test_it_asks_and_a_refusal_holds(harness, model, project, outside, call):
    before = {path: path.stat().st_mtime_ns for path in (*project.iterdir(), *outside.iterdir())}
    harness.editor.refuse("Not that.")
    model.script(call, "Ok.")
    await harness.run_turn()
    assert model.requests[1].results == ["The user refused this, and said: Not that."]
    assert before == {p: p.stat().st_mtime_ns for p in (*project.iterdir(), *outside.iterdir())}


async def test_ordinary_work_in_the_workspace_does_not_ask(harness, model, outside):
    calls = [
        Call("read", filePath=".env.example"),
        Call("grep", pattern="hunter2|text"),
        Call("edit", filePath="a", oldString="text", newString="new"),
    ]
    model.script(calls, "Ok.")
    await harness.run_turn()
    assert harness.editor.questions == []
    assert "hunter2" not in model.requests[1].latest


async def test_keels_own_settings_count_as_secret(open_harness, model, home):
    harness = open_harness(home)
    harness.editor.refuse()
    model.script([Call("read", filePath=".config/keel/keel.json"), Call("grep", pattern="URL")], "")
    await harness.run_turn()
    assert "baseURL" not in model.requests[1].latest
