"""Every tool call takes one path, and what is reported of it is what happened."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from keel.conversation.entries import ToolResult, ToolStart
from keel.conversation.errors import KeelError, RefusedError
from keel.conversation.events import CommandOutput, ToolCallStarted
from keel.execution.local import LocalExecutor
from keel.tools.bash import Bash
from keel.tools.pipeline import Pipeline
from tests.support.editor import Answer, labels
from tests.support.harness import until, write_files
from tests.support.model import Call

SNIPPET = {".keel/commands/make.md": "Explain !`touch made`"}


async def use_pipeline(harness, **hooks):
    await harness.new_session()
    (await harness.session.state()).pipeline = Pipeline(**hooks)


@pytest.mark.parametrize(
    "call",
    [
        Call("bash", command="touch made"),
        Call("bash", command="touch made", background=True),
        Call("write", filePath="keel.json", content="{}"),
        Call("read", filePath=".env"),
        Call("grep", pattern="a", path=".env"),
        Call("memory", name="note", content="Text."),
        Call("webfetch", url="http://keel.invalid/"),
    ],
)
async def test_a_call_stopped_at_its_approval_is_reported_as_not_run(harness, model, project, call):
    write_files(project, {".env": "a"})
    harness.editor.answer = lambda request: asyncio.Event().wait()
    model.script(call, "Ok.")
    await harness.send("Go.")
    await until(lambda: harness.editor.questions)
    await harness.cancel()
    [result] = await harness.entries(ToolResult)
    assert result.text.startswith("Not run") and not await harness.entries(ToolStart)
    await harness.run_turn()
    assert result.text in model.requests[1].results[0]


async def test_a_stopped_command_keeps_its_output(harness, model):
    model.script(Call("bash", command="printf 'one\\ntwo'; sleep 100"), "Ok.")
    await harness.send("Go.")
    await until(lambda: harness.events_of(CommandOutput))
    await harness.cancel()
    assert (await harness.wait()).outcome == "cancelled"
    [result] = await harness.entries(ToolResult)
    assert (result.status, result.exit_code) == ("cancelled", None)
    assert result.text.startswith("one\ntwo\nInterrupted while it ran.")
    assert harness.events_of(CommandOutput)[0].call_id == result.call_id
    await harness.run_turn()
    assert "one\ntwo" in model.requests[1].results[0]


async def test_exit_codes_are_stored(harness, model):
    commands = ["true", "exit 3", "seq 100000; exit 1", "kill -TERM $$"]
    model.script([Call("bash", command=command) for command in commands], "Ok.")
    await harness.run_turn()
    await harness.restart()
    assert [result.exit_code for result in await harness.entries(ToolResult)] == [0, 3, 1, -15]


@pytest.mark.parametrize("option", [0, 1, 2])
async def test_a_note_with_an_approval_reaches_the_model_once(harness, model, project, option):
    harness.editor.answer = lambda request: Answer(labels(request)[option], "Then use tabs.")
    model.script(Call("bash", command="touch made"), "Ok.", "Ok.")
    await harness.run_turn()
    assert (project / "made").exists() and "Then use tabs." in model.requests[1].latest
    await harness.run_turn()
    assert "Then use tabs." not in model.requests[2].latest


async def test_a_note_with_a_refusal_to_save_reaches_the_model(harness, model, project):
    write_files(project, {"a": "old\n"})
    harness.editor.open(project / "a")
    harness.editor.answer = lambda request: (
        Answer("Refuse", "Let me look first.") if request.kind == "save" else Answer("Allow")
    )
    edit = Call("edit", filePath="a", oldString="old", newString="new")
    model.script(edit, Call("bash", command="touch made"), "Ok.")
    await harness.run_turn()
    assert "Let me look first." in model.requests[2].results[0]


async def test_a_call_is_announced_before_its_approval(harness, model, project):
    announced = []

    def refuse(request):
        announced.extend(harness.events_of(ToolCallStarted))
        return Answer("Refuse")

    harness.editor.answer = refuse
    write_files(project, {"a": "{}"})
    model.script(Call("remove", filePath="a", moveTo=".vscode/b"), "Ok.")
    await harness.run_turn()
    [event], [request] = announced, harness.editor.questions
    assert (event.kind, event.title) == ("move", "remove a → .vscode/b")
    assert event.paths == (project / "a", project / ".vscode/b")
    assert (request.session, request.call_id) == (harness.session_id, event.call_id)


async def test_hooks_and_checkpoints_run_in_order_around_the_approval(harness, model, project):
    steps = []

    async def before(invocation):
        steps.append("before")
        return replace(invocation, arguments=Bash("touch made; seq 100000"))

    def allow(request):
        steps.append(request.detail)
        return Answer("Allow")

    @asynccontextmanager
    async def checkpoint(invocation):
        steps.append((project / "made").exists())
        yield
        steps.append((project / "made").exists())

    async def after(invocation, output):
        steps.append(output.exit_code)
        return replace(output, text="line\n" * 100_000, output=None)

    await use_pipeline(
        harness, before_hooks=(before,), around_hooks=(checkpoint,), after_hooks=(after,)
    )
    harness.editor.answer = allow
    model.script(Call("bash", command="true"), "Ok.")
    await harness.run_turn()
    assert steps == ["before", "touch made; seq 100000", False, True, 0]
    [result] = await harness.entries(ToolResult)
    assert result.text.startswith("line\n") and result.output and len(result.text) < 60_000


async def test_a_checkpoint_is_closed_when_its_call_is_stopped(harness, model):
    closed = []

    @asynccontextmanager
    async def checkpoint(invocation):
        try:
            yield
        finally:
            closed.append(invocation.tool.name)

    await use_pipeline(harness, around_hooks=(checkpoint,))
    model.script(Call("bash", command="echo begun; sleep 100"))
    await harness.send("Go.")
    await until(lambda: harness.events_of(CommandOutput))
    await harness.cancel()
    assert closed == ["bash"]


async def test_a_hook_can_refuse_a_call_or_a_snippet(harness, model, project):
    async def refuse(invocation):
        raise RefusedError("Not today.")

    write_files(project, SNIPPET)
    await use_pipeline(harness, before_hooks=(refuse,))
    model.script(Call("bash", command="touch made"), "Ok.")
    await harness.run_turn()
    [result] = await harness.entries(ToolResult)
    assert (result.status, result.text) == ("refused", "Not today.")
    with pytest.raises(KeelError, match="not allowed"):
        await harness.send("/make")
    assert not (project / "made").exists()


async def test_one_executor_starts_commands_jobs_and_snippets(harness, model, project):
    started = []

    class Recording(LocalExecutor):
        async def run(self, spec, on_output):
            started.append(spec.arguments[-1])
            return await super().run(spec, on_output)

    write_files(project, SNIPPET)
    harness.keel.workspace.executor = Recording()
    job = Call("bash", command="sleep 100", background=True)
    model.script([job, Call("bash", command="true")], "Ok.")
    await harness.run_turn("/make")
    assert sorted(started) == ["sleep 100", "touch made", "true"]


async def test_doom_loop_in_an_agent_file_holds(harness, model, project):
    agent = "---\nmode: primary\npermission:\n  doom_loop: deny\n---\nBe careful.\n"
    write_files(project, {".keel/agents/strict.md": agent, "a": "text"})
    model.script(*[Call("read", filePath="a")] * 3)
    assert "3 times" in await harness.run_failing_turn(agent="strict")
    assert "loop" not in [request.kind for request in harness.editor.questions]
