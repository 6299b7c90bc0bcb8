"""What Keel decides on macOS and Windows, tried here by giving it the platform's name.

Calls into Windows itself cannot be made here. `mypy --platform win32` checks their signatures.
"""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import PureWindowsPath
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from keel.conversation.errors import RefusedError, ToolError
from keel.execution.watchdog import Watchdog
from keel.locations import find_program
from keel.lsp import editor_process
from keel.permissions.commands import is_read_only
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import PermissionRule, PermissionRules
from keel.permissions.shell.analysis import analyse_command
from keel.tools.shell import shell_invocation
from keel.workspace.folders import is_on_another_host
from tests.support.harness import write_files


@pytest.fixture
def pretend(monkeypatch):
    """Fakes `sys.platform` in Keel's modules only, since the standard library would act on it."""

    def pretend(platform):
        for name, module in list(sys.modules.items()):
            if name.startswith("keel.") and vars(module).get("sys") is sys:
                monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform))

    return pretend


@pytest.fixture
def system(pretend, monkeypatch):
    """Stands in for pywin32, and records the calls to it."""
    system = MagicMock(error=OSError, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE=0x2000)
    for name in ("pywintypes", "win32api", "win32con", "win32event", "win32job"):
        monkeypatch.setitem(sys.modules, name, system)
    windows = import_module("keel.execution.win32")
    monkeypatch.delattr(os, "kill")
    monkeypatch.delattr(os, "killpg")
    pretend("win32")
    yield system
    del sys.modules[windows.__name__]


def test_on_windows_a_job_holds_the_command_and_ends_with_keel(system):
    state = {"BasicLimitInformation": {"LimitFlags": 0}, "ActiveProcesses": 2}
    system.QueryInformationJobObject.return_value = state
    job = system.CreateJobObject.return_value
    with Watchdog() as watchdog:
        watchdog.watch(-42)
        assert system.OpenProcess.call_args.args[2] == 42
        system.AssignProcessToJobObject.assert_called_once_with(job, system.OpenProcess())
        assert watchdog.signal_group(42, "SIGTERM")
        system.TerminateJobObject.assert_called_once_with(job, 1)
        state["ActiveProcesses"] = 0
        assert not watchdog.signal_group(42, None)
    limits = system.SetInformationJobObject.call_args.args[2]
    assert limits["BasicLimitInformation"]["LimitFlags"] == 0x2000
    system.CloseHandle.assert_called_once_with(job)


async def test_on_windows_the_editor_is_watched_without_a_signal(system):
    gone = MagicMock()
    system.WaitForSingleObject.side_effect = [system.WAIT_TIMEOUT, system.WAIT_OBJECT_0]
    editor_process.watch_editor(42, gone)
    gone.assert_called_once()


@pytest.mark.parametrize("git", ["Git/cmd", "Git/bin", "Git/mingw64/bin", "shims"])
def test_on_windows_the_shell_is_gits_bash_and_not_that_of_wsl(pretend, home, monkeypatch, git):
    write_files(home, {"System32/bash.exe": "", f"{git}/git.exe": "", "Git/bin/bash.exe": ""})
    monkeypatch.setenv("PATH", f"{home / 'System32'}{os.pathsep}{home / git}")
    pretend("win32")
    environment = {"PROGRAMFILES": str(home)} if git == "shims" else {}
    assert shell_invocation("ls", None, environment)[0][0] == str(home / "Git/bin/bash.exe")
    (home / "Git/bin/bash.exe").unlink()
    with pytest.raises(ToolError, match="Git for Windows"):
        shell_invocation("ls", "bash", environment)


def test_on_windows_a_command_reaches_bash_unchanged(pretend, home):
    write_files(home, {"Git/bin/bash.exe": ""})
    pretend("win32")
    command = "printf %s 'a\\\\b \"*\"'\nexit 3"
    arguments, environment = shell_invocation(command, None, {"PROGRAMFILES": str(home)})
    done = subprocess.run(["/bin/sh", *arguments[1:]], env=environment, capture_output=True)
    assert (done.returncode, done.stdout) == (3, b'a\\\\b "*"')


def test_on_windows_a_program_is_not_taken_from_the_project(pretend, project, monkeypatch):
    write_files(project, {"git.exe": ""})
    monkeypatch.chdir(project)
    monkeypatch.setenv("PATH", f".{os.pathsep}")
    pretend("win32")
    with pytest.raises(FileNotFoundError):
        find_program("git")


@pytest.mark.parametrize("command", ["cat /c/a", "cat < /tmp/a", "grep --file=/c/a b", "ls /c/*"])
def test_on_windows_a_path_from_bashs_own_root_is_not_proven(pretend, project, command):
    pretend("win32")
    assert is_read_only(analyse_command("cat src/a 2>/dev/null", project))
    assert not all(part.understood for part in analyse_command(command, project).parts)


def policy(project, *rules):
    rules = tuple(PermissionRule("read", pattern, action, ("", None)) for pattern, action in rules)
    return PathPolicy(PermissionRules(rules), [project], [project], list, project / "plan.md")


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_another_spelling_gets_past_no_deny_and_gains_no_allow(pretend, project, platform):
    pretend(platform)
    strict = policy(project, ("*", "ask"), ("caf\u00e9/*", "deny"), ("open/*", "allow"))
    for name in ("CAF\u00c9/a", "cafe\u0301/a"):
        with pytest.raises(RefusedError):
            strict.check_read(project / name)
    assert strict.check_read(project / "OPEN/a") and not strict.check_read(project / "open/a")


@pytest.mark.parametrize("name", [".ENV", ".SSH/config", ".env::$DATA", "keel.json::$DATA"])
def test_a_guarded_file_is_known_by_its_other_names(project, name):
    assert policy(project).check_edit(project / name)


def test_a_share_is_another_host_unless_it_is_open():
    share, folders = PureWindowsPath("//host/share/a/b"), [PureWindowsPath("C:/work")]
    assert is_on_another_host(share, folders)
    assert not is_on_another_host(share, [*folders, PureWindowsPath("//HOST/share/a")])
    assert not is_on_another_host(PureWindowsPath("D:/a"), folders)
