"""Nothing that a command or a job started survives it, and nothing else is ended."""

import asyncio
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from keel.execution import local, posix_launcher
from keel.execution.executor import ProcessSpec
from keel.tools.bash import BASH
from tests.support.harness import until, write_files
from tests.support.tools import call, recording_context

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's programs.")

# It holds the pipe `lifeline` open for as long as it lives, and only KILL ends it.
STUBBORN = "trap '' TERM HUP; exec 9>lifeline; echo $$ >>started; exec sleep 100"
IN_THE_SESSION = [
    "timeout 200 sh stubborn | tail &",
    "nohup sh stubborn >/dev/null 2>&1 &",
    "(set -m; (sh stubborn >/dev/null 2>&1 &) &);",
]
DAEMONS = ["setsid sh stubborn &", "(env -i setsid /bin/sh stubborn >/dev/null 2>&1 &);"]
KEEL = """
import asyncio, os, pathlib, sys
from keel.execution.executor import ProcessSpec
from keel.execution.local import LocalExecutor
spec = ProcessSpec(["bash", "-c", sys.argv[1]], pathlib.Path(), os.environ)
asyncio.run(LocalExecutor().run(spec, print))
"""


class Escapees:
    def __init__(self, project):
        write_files(project, {"stubborn": STUBBORN, "started": ""})
        os.mkfifo(project / "lifeline")
        self._started = project / "started"
        self.lifeline = os.open(project / "lifeline", os.O_RDONLY | os.O_NONBLOCK)

    def command(self, then, ways=(*IN_THE_SESSION, *DAEMONS)):
        self._count = len(ways)
        all_started = f"until [ $(wc -l <started) = {len(ways)} ]; do sleep 0.01; done"
        return f"{' '.join(ways)} {all_started}; {then}"

    @property
    def ids(self):
        return list(map(int, self._started.read_text().split()))

    async def started(self):
        await until(lambda: len(self.ids) == self._count)

    def are_gone(self, seconds=0):
        assert self.ids
        return bool(select.select([self.lifeline], [], [], seconds)[0])


@pytest.fixture
def escapees(project):
    made = Escapees(project)
    yield made
    if not made.are_gone():
        for pid in made.ids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    os.close(made.lifeline)


@pytest.fixture
async def context(project):
    async with recording_context(project) as context:
        yield context


async def test_leftovers_end_at_a_normal_end(context, escapees):
    output = await call(BASH, context, command=escapees.command("echo done"))
    assert escapees.are_gone()
    assert output.text == "done\n[Its background jobs were ended]"


async def test_leftovers_end_at_a_timeout(context, escapees):
    output = await call(BASH, context, command=escapees.command("sleep 100"), timeout=1000)
    assert escapees.are_gone() and "Timed out" in output.text


async def test_leftovers_end_at_a_cancel(context, escapees):
    running = asyncio.create_task(call(BASH, context, command=escapees.command("sleep 100")))
    await escapees.started()
    running.cancel()
    await asyncio.wait([running])
    assert escapees.are_gone()


@pytest.mark.parametrize("ending", ["stopped", "Keel closed"])
async def test_a_jobs_processes_end_with_the_job_and_not_with_a_command(context, escapees, ending):
    await call(BASH, context, command=escapees.command("sleep 100"), background=True)
    await escapees.started()
    await call(BASH, context, command="setsid sleep 100 &")
    assert not escapees.are_gone()
    [job] = context.jobs.by_id.values()
    await (job.stop() if ending == "stopped" else context.jobs.close())
    assert escapees.are_gone()


async def test_leftovers_end_when_keel_is_killed(project, escapees):
    command = [sys.executable, "-c", KEEL, escapees.command("sleep 100")]
    with subprocess.Popen(command, cwd=project) as keel:
        await escapees.started()
        keel.kill()
    assert escapees.are_gone(seconds=20)


async def test_without_a_subreaper_the_commands_session_is_ended(context, escapees, monkeypatch):
    """This is the code path that macOS takes."""
    *python, script = posix_launcher._SUPERVISOR
    as_macos = (
        f"import runpy, subprocess, sys; sys.platform = 'darwin'; "
        f"runpy.run_path({script!r}, run_name='__main__')"
    )
    monkeypatch.setattr(posix_launcher, "_SUPERVISOR", (*python, "-c", as_macos))
    await call(BASH, context, command=escapees.command("true", IN_THE_SESSION))
    assert escapees.are_gone()


async def test_a_process_that_another_program_starts_for_the_command_is_left(context, project):
    """A terminal multiplexer starts processes this way, even with the command's environment."""
    os.mkfifo(project / "request")
    serve = ". ./request; echo >served; exec cat"
    with subprocess.Popen(["bash", "-c", serve], cwd=project, stdin=subprocess.PIPE) as server:
        ask = "export -p >request; until [ -e served ]; do sleep 0.01; done; sleep 100 &"
        await call(BASH, context, command=ask)
        assert server.poll() is None


async def test_a_command_that_kills_its_supervisor_is_still_ended(context, escapees):
    kill = "grep -q keel-supervisor /proc/$PPID/comm && kill -KILL $PPID && sleep 100"
    command = escapees.command(kill, ["sh stubborn &"])
    assert "SIGKILL" in (await call(BASH, context, command=command)).text
    assert escapees.are_gone(seconds=20)


async def test_a_command_gets_its_exact_environment_and_default_signals(project):
    printed, executor = [], local.LocalExecutor()
    environment = {"LARGE": "x" * 100_000, "ALSO": "y" * 100_000, "LAST": "z" * 100_000}
    await executor.run(ProcessSpec(["/usr/bin/env"], project, environment), printed.append)
    assert b"".join(printed).decode().split() == [f"{k}={v}" for k, v in environment.items()]
    command = ["/bin/sh", "-c", "kill -PIPE $$"]
    assert (
        await executor.run(ProcessSpec(command, project, {}), print)
    ).exit_code == -signal.SIGPIPE
    with pytest.raises(FileNotFoundError):
        await executor.run(ProcessSpec([str(project / "absent")], project, {}), print)


async def test_an_idle_supervisor_is_reused_until_it_dies_or_is_closed(project):
    executor = local.LocalExecutor()

    async def supervisor_of(command, folder=project, **environment):
        printed = []
        spec = ProcessSpec(["/bin/sh", "-c", f"echo $PPID; pwd; {command}"], folder, environment)
        await executor.run(spec, printed.append)
        pid, working_folder = b"".join(printed).decode().split()
        assert working_folder == str(folder)
        return Path("/proc", pid)

    first = await supervisor_of("/bin/sleep 100 &")
    assert await supervisor_of("exit 3", project.parent) == first
    os.kill(int(first.name), signal.SIGKILL)
    await until(lambda: not first.exists())
    second = await supervisor_of("", SECRET="x")
    third = await supervisor_of("")  # It must not be able to read SECRET from its parent.
    assert len({first, second, third}) == 3
    executor.close()
    await until(lambda: not (second.exists() or third.exists()))
