"""The probe passes only for a sandbox that works, and otherwise names the cause and the fix."""

import asyncio
import os
import sys
from dataclasses import replace

import pytest

from keel.execution.sandbox import backend
from keel.execution.sandbox.probe import probe
from tests.support.sandbox import open_runner, require_bubblewrap

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These tests use bubblewrap.")
BUBBLEWRAP = "keel.execution.sandbox.bubblewrap"


@pytest.fixture
async def runner(project):
    async with open_runner(project) as runner:
        yield runner


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """An empty folder that stands for the system's."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setattr(backend, "SYSTEM_FOLDERS", (str(folder),))
    return folder


def install_failing(folder):
    for name in ("bwrap", "nsenter"):
        (folder / name).write_text("#!/bin/sh\necho 'bwrap: no permission' >&2; exit 1")
        (folder / name).chmod(0o755)


def problem(runner):
    return runner.sandbox.problem(runner.project, runner.private)


async def test_it_runs_once_and_leaves_nothing(runner, project, monkeypatch):
    require_bubblewrap()
    specs, run, before = [], runner.executor.run, project.stat()
    monkeypatch.setattr(runner.executor, "run", lambda *args: specs.append(args) or run(*args))
    cancelled = asyncio.create_task(problem(runner))
    await asyncio.sleep(0)
    cancelled.cancel()
    assert await asyncio.gather(problem(runner), problem(runner)) == [None, None]
    assert len(specs) == 1
    assert list(runner.private.iterdir()) == []
    assert project.stat().st_ctime_ns == before.st_ctime_ns


async def test_a_missing_bubblewrap_is_not_looked_for_on_path(
    runner, programs, project, monkeypatch
):
    install_failing(project)
    monkeypatch.setenv("PATH", str(project))
    assert "apt install bubblewrap" in await problem(runner)
    with pytest.raises(OSError, match="not installed"):
        await runner.shell("touch ran")
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("marker", "fix"),
    [("apparmor", "bwrap-userns-restrict"), ("container", "--security-opt"), ("x", "max_user_")],
)
async def test_a_failing_bubblewrap(runner, programs, tmp_path, monkeypatch, marker, fix):
    install_failing(programs)
    (tmp_path / marker).write_text("1\n")
    monkeypatch.setattr(f"{BUBBLEWRAP}._APPARMOR_SETTING", tmp_path / "apparmor")
    monkeypatch.setattr(f"{BUBBLEWRAP}._CONTAINER_MARKERS", [tmp_path / "container"])
    message = await problem(runner)
    assert "bwrap: no permission" in message and fix in message


@pytest.mark.parametrize(
    ("weaken", "cause"),
    [
        (lambda policy: {"hidden": ()}, "could read a hidden file"),
        (
            lambda policy: {"readable": (), "writable": policy.writable + policy.readable},
            "could write outside",
        ),
        (lambda policy: {"is_open": True}, "could reach a port"),
        (
            lambda policy: {"writable": (), "readable": policy.writable + policy.readable},
            "could not write in the workspace",
        ),
    ],
)
async def test_a_faulty_sandbox_fails(runner, project, tmp_path, monkeypatch, weaken, cause):
    require_bubblewrap()
    real = runner.sandbox._backend
    run = real.run

    def run_weakened(spec, policy, callbacks):
        spec = replace(spec, environment={**spec.environment, "TMPDIR": str(tmp_path)})
        return run(spec, replace(policy, **weaken(policy)), callbacks)

    monkeypatch.setattr(real, "run", run_weakened)
    assert cause in await probe(real, project, runner.private)


async def test_root_in_another_users_folder(runner, project):
    require_bubblewrap()
    if os.geteuid() != 0:
        pytest.skip("Only root can give a folder away.")
    os.chown(project, 65534, 65534)
    assert "Run Keel as the folder's owner" in await problem(runner)


async def test_windows_has_no_sandbox(runner, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        sandbox = type(runner.sandbox)(runner.executor)
        assert "WSL" in await sandbox.problem(runner.project, runner.private)
