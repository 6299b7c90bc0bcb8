"""Runs commands in the real sandbox, without the rest of Keel."""

import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pytest

from keel.execution.executor import ProcessResult, ProcessSpec
from keel.execution.local import LocalExecutor
from keel.execution.sandbox.backend import system_program
from keel.execution.sandbox.policy import SandboxPolicy
from keel.execution.sandbox.sandbox import Sandbox

PYTHON = Path(sys.executable).resolve()
PYTHON_FOLDER = Path(sys.base_prefix).resolve()


@cache
def has_bubblewrap():
    """This does not use Keel's probe, so that a fault in Keel cannot turn into skipped tests."""
    if not (bwrap := system_program("bwrap")):
        return False
    command = [bwrap, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return subprocess.run(command, capture_output=True).returncode == 0


def require_bubblewrap():
    if sys.platform != "linux" or not (os.environ.get("CI") or has_bubblewrap()):
        pytest.skip("There is no working bubblewrap.")


@dataclass
class Run:
    """A command that is running or has ended. Awaiting it waits for its end."""

    task: asyncio.Task = None
    result: ProcessResult = None
    output: str = ""
    blocked: list = field(default_factory=list)
    notices: list = field(default_factory=list)

    def __await__(self):
        self.result = yield from self.task.__await__()
        return self

    def receive(self, data):
        self.output += data.decode()

    async def first_line(self):
        while "\n" not in self.output:
            assert not self.task.done(), self.task.result()
            await asyncio.sleep(0.01)
        return self.output.partition("\n")[0]

    async def stop(self):
        self.task.cancel()
        await asyncio.wait([self.task])


class Runner:
    def __init__(self, project):
        self.project, self.private = project, project.parent / "private"
        self.executor = LocalExecutor()
        self.sandbox = Sandbox(self.executor)
        self.runs = []

    def shell(self, script, **options):
        return self.start(["/bin/bash", "-c", script], **options)

    def python(self, code, readable=(), **options):
        command = [str(PYTHON), "-I", "-S", "-u", "-c", code]
        return self.start(command, readable=(PYTHON_FOLDER, *readable), **options)

    def start(self, arguments, timeout=None, variables=(), **policy):
        environment = {"PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"], **dict(variables)}
        spec = ProcessSpec(arguments, self.project, environment, timeout)
        policy = SandboxPolicy(self.private, **{"writable": (self.project,), **policy})
        run = Run()
        callbacks = run.receive, run.blocked.append, run.notices.append
        run.task = asyncio.create_task(self.sandbox.run(spec, policy, *callbacks))
        self.runs.append(run)
        return run


@asynccontextmanager
async def open_runner(project):
    runner = Runner(project)
    try:
        yield runner
    finally:
        for run in runner.runs:
            await run.stop()
        await runner.sandbox.close()
        runner.executor.close()
