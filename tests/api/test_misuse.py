"""A script's mistakes and unlucky timing get a clear answer, and damage nothing."""

import asyncio

import pytest

from keel.api import (
    HunkFilter,
    Keel,
    KeelError,
    Notice,
    Submission,
    ToolCallFinished,
    TurnEnded,
)
from tests.support.harness import until
from tests.support.model import Call, Hang


async def run(session, prompt="Go on."):
    return [event async for event in session.run(prompt)]


@pytest.fixture
async def keel(model, project):
    async with Keel(project) as keel:
        yield keel


@pytest.fixture
async def two_new_files(keel, model):
    model.script([Call("write", filePath=name, content="new\n") for name in "ab"], "Ok.")
    await run(await keel.sessions.create())


@pytest.mark.parametrize("name", ["missing", "file"])
def test_a_workspace_folder_has_to_be_a_folder(project, name):
    (project / "file").touch()
    with pytest.raises(KeelError, match=f"{name} is not a folder"):
        Keel(project / name)


def test_a_tilde_stands_for_the_home_folder(home):
    (home / "code").mkdir()
    assert Keel("~/code").workspace.folders == (home / "code",)


async def test_an_unknown_effort_or_delivery_leaves_the_session_usable(keel, model):
    session = await keel.sessions.create()
    with pytest.raises(KeelError, match=r"no effort 'huge'.*medium"):
        await session.choose(effort="huge")
    with pytest.raises(KeelError, match="no effort 'huge'"):
        await session.prompt(Submission("Hi.", effort="huge"))
    with pytest.raises(KeelError, match=r"no delivery 'later'.*queue"):
        await session.prompt(Submission("Hi.", delivery="later"))
    model.script("Ok.")
    assert (await run(session))[-1].outcome == "done"


@pytest.mark.parametrize("only", [HunkFilter(hunk=1), HunkFilter(line=50)])
async def test_a_hunk_without_its_file_does_not_mean_every_file(keel, two_new_files, only):
    for review in (keel.changes.revert, keel.changes.keep):
        with pytest.raises(KeelError, match="Name the file"):
            await review(only)
    assert [file.name for file in await keel.changes.pending()] == ["a", "b"]


async def test_a_relative_path_is_taken_from_the_first_folder(keel, project, two_new_files):
    assert [file.name for file in await keel.changes.pending("a")] == ["a"]
    await keel.changes.revert(HunkFilter(path="a"))
    assert [path.name for path in project.iterdir()] == ["b"]


async def test_near_may_be_a_string(model, project, tmp_path):
    (other := tmp_path.resolve() / "other").mkdir()
    async with Keel(project, other) as keel:
        session = await keel.sessions.create(near=str(other / "a.py"))
        assert (await session.info()).folder == other


async def test_nothing_runs_after_close(keel):
    session = await keel.sessions.create()
    await keel.close()
    for call in (keel.sessions.create, session.undo, lambda: session.prompt("Hi.")):
        with pytest.raises(KeelError, match="closed"):
            await call()


async def test_a_prompt_that_waits_for_a_turn_to_stop_does_not_outlive_close(keel, model):
    model.script(hang := Hang("Thinking"))
    session = await keel.sessions.create()
    await session.prompt("First.")
    await until(hang.reached.is_set)
    _, sent = await asyncio.gather(keel.close(), session.prompt("Late."), return_exceptions=True)
    assert "closed" in str(sent)
    assert not session.is_running


async def test_run_does_not_yield_the_end_of_an_earlier_turn(keel, model):
    model.script(hang := Hang("Thinking"), "Ok.")
    session = await keel.sessions.create()
    await session.prompt("First.")
    await until(hang.reached.is_set)
    _, events = await asyncio.gather(session.cancel(), run(session))
    assert [event.outcome for event in events if isinstance(event, TurnEnded)] == ["done"]


async def raises(request):
    raise EOFError("no terminal")


async def returns_a_string(request):
    return "allow_once"


@pytest.mark.parametrize(
    ("ask", "cause"), [(raises, "no terminal"), (returns_a_string, "Response")]
)
async def test_a_broken_ask_refuses_and_says_why(model, project, ask, cause):
    model.script(Call("bash", command="touch made"))
    model.default_reply = "Ok."
    async with Keel(project, ask=ask) as keel:
        events = await run(await keel.sessions.create())
    (notice,) = (event for event in events if isinstance(event, Notice))
    (result,) = (event for event in events if isinstance(event, ToolCallFinished))
    assert cause in notice.message
    assert cause not in result.output
    assert not (project / "made").exists()


async def test_the_last_reply_may_come_from_another_process(keel, model, project):
    model.script("One.", "Two.")
    await run(session := await keel.sessions.create())
    async with Keel(project) as other:
        await run(await other.sessions.get(session.id))
    assert await session.last_reply() == "Two."


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_a_prompt_that_waits_for_trust_can_be_stopped(model, project, how):
    async def never_answers(request):
        await asyncio.Event().wait()

    (project / "keel.json").write_text('{"permission": {"bash": {"make *": "allow"}}}')
    async with Keel(project, ask=never_answers) as keel:
        session = await keel.sessions.create()
        running = asyncio.create_task(run(session))
        await until(lambda: keel.activity.open_requests)
        await (session.cancel() if how == "cancel" else keel.close())
        with pytest.raises(KeelError, match="stopped before it was sent"):
            await running
        assert keel.activity.open_requests == []
    assert model.requests == []


async def test_a_slash_command_is_stopped_during_its_shell_snippet(keel, model, project, configure):
    template = "!`touch started; sleep 600`"
    configure(permission={"bash": "allow"}, command={"slow": {"template": template}})
    session = await keel.sessions.create()
    running = asyncio.create_task(run(session, "/slow"))
    await until((project / "started").exists)
    await session.cancel()
    await asyncio.wait([running])
    assert "stopped before it was sent" in str(running.exception())
    assert model.requests == []
