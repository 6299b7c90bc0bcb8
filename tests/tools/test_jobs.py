import asyncio
import os
from dataclasses import replace

import click
import pytest

from keel.cli.printing import TextPrinter
from keel.conversation.entries import ChildEnded, ChildStarted, Reminder, Reply
from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.events import CommandOutput
from keel.conversation.usage import UsageTotal
from keel.tools.bash import BASH
from keel.tools.job import JOB
from keel.tools.jobs import MAX_LOG_BYTES, MAX_RUNNING_JOBS
from tests.support.command import keel
from tests.support.harness import until
from tests.support.model import Call
from tests.support.tools import call, recording_context

UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"


@pytest.fixture
async def context(project):
    async with recording_context(project) as context:
        yield context


async def start(context, command):
    await call(BASH, context, command=command, background=True)
    return list(context.jobs.by_id.values())[-1]


async def test_a_job_outlives_the_turn_and_its_exit_is_reported_once(harness, model, project):
    model.script(Call("bash", command=f"{UNTIL_GO}; seq 50; exit 3", background=True), "Begun.")
    await harness.run_turn()
    (job,) = (await harness.session.state()).jobs.by_id.values()
    assert job.running and str(job.log) in model.requests[1].results[0]
    (project / "go").touch()
    await until(lambda: not job.running)
    model.script(Call("read", filePath=str(job.log)), "It failed.")
    await harness.run_turn()
    news = model.requests[2].latest
    assert "exited with code 3" in news and "\n50" in news and "\n40" not in news
    assert "40" in model.requests[3].results[-1]
    assert [entry.kind for entry in await harness.entries(Reminder)].count("jobs") == 1
    assert harness.editor.questions == []


async def test_a_refused_command_starts_no_job(context):
    context.files.editor.refuse()
    with pytest.raises(RefusedError):
        await start(context, "touch a")
    assert (await call(JOB, context)).text.startswith("No jobs")


async def test_stopping_ends_the_process_and_is_not_reported_again(context):
    job = await start(context, "echo $$; exec sleep 600")
    await until(job.log.read_text)
    assert "running" in (await call(JOB, context)).text
    assert "): stopped" in (await call(JOB, context, stop=job.id)).text
    with pytest.raises(ProcessLookupError):
        os.kill(int(job.log.read_text()), 0)
    assert context.jobs.pending_updates() is None
    with pytest.raises(ToolError, match="no such job"):
        await call(JOB, context, stop="other")


async def test_a_log_is_bounded_and_keeps_its_end(context):
    job = await start(context, "seq 500000")
    await until(lambda: not job.running)
    text = job.log.read_text()
    assert len(text) <= MAX_LOG_BYTES
    assert text.startswith("[Earlier output") and text.endswith("\n500000\n")


async def test_jobs_are_limited_in_number_and_leave_room_for_other_work(context):
    jobs = [await start(context, "sleep 600") for _ in range(MAX_RUNNING_JOBS)]
    with pytest.raises(ToolError, match="Stop one first"):
        await start(context, "true")
    assert (await call(BASH, context, command="echo here")).text == "here\n"
    await context.jobs.close()
    assert not any(job.running for job in jobs)


async def test_a_foreground_command_shows_its_newest_output_while_it_runs(context, project):
    shown = []
    context = replace(context, stream_output=shown.append)
    running = asyncio.create_task(call(BASH, context, command=f"seq 9000; {UNTIL_GO}"))
    await until(lambda: shown and shown[-1].endswith("\n9000\n"))
    assert max(map(len, shown)) <= 2000
    (project / "go").touch()
    await running


def test_run_says_which_jobs_it_ends(model, project):
    model.script(Call("bash", command="sleep 600", background=True), "Begun.")
    done = keel("run", "--yes", "Go.", cwd=project)
    assert (done.returncode, done.stdout) == (0, "Begun.\n")
    assert "ended the background job 'sleep 600'" in done.stderr


@pytest.mark.parametrize(("is_terminal", "expected"), [(True, "  a\\x1b\n"), (False, "")])
def test_live_output_is_printed_only_on_a_terminal(is_terminal, expected, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    TextPrinter()(CommandOutput("session", "a\x1b\n", "call"))
    assert click.unstyle(capsys.readouterr().err) == expected


async def test_only_a_sub_agents_calls_are_printed(harness, model, capsys):
    harness.keel.events.subscribe(TextPrinter())
    task = Call("task", subagent_type="explore", description="Look around", prompt="Look.")
    model.script(task, Call("glob", pattern="*.py"), "The child's words.", "The answer.")
    await harness.run_turn()
    out, err = capsys.readouterr()
    (child,) = await harness.entries(ChildStarted)
    assert out == "The answer.\n"
    assert f"(session {child.session}): Look around\n    > glob *.py\n" in err
    assert err.count("Session ") == 1
    (ended,) = await harness.entries(ChildEnded)
    spent = UsageTotal()
    for finish in (*(reply.finish for reply in await harness.entries(Reply)), *ended.calls):
        spent.add(finish.usage, finish.cost)
    assert f"Session {harness.session_id}: {spent}" in err
