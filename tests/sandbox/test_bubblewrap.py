"""What a command can do to files and processes under bubblewrap."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from keel.execution.executor import ProcessResult
from keel.execution.sandbox.backend import system_program
from tests.support.harness import until
from tests.support.sandbox import PYTHON_FOLDER, open_runner, require_bubblewrap

in_both_modes = pytest.mark.parametrize("is_open", [False, True], ids=["confined", "open"])
GIT = "git -c user.name=Test -c user.email=test@example.com"


@pytest.fixture
async def runner(project):
    require_bubblewrap()
    async with open_runner(project) as runner:
        yield runner


def write(path, text="marker"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def command_lines():
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            lines.append(path.read_bytes().decode(errors="replace"))
    return "\n".join(lines)


def before_first_start(runner, monkeypatch, action):
    """Run `action` after the mounts were planned, and before bubblewrap makes them."""
    actions, run = [action], runner.executor.run

    async def run_after_action(spec, on_output):
        while actions:
            actions.pop()()
        return await run(spec, on_output)

    monkeypatch.setattr(runner.executor, "run", run_after_action)


async def test_only_writable_folders_change(runner, project, tmp_path):
    reference = write(tmp_path / "reference/file").parent
    run = await runner.shell(
        f"echo new >made; cat {reference}/file; echo >{reference}/file; chmod 0 {reference}/file;"
        "test -w /usr || test -w /etc || echo system",
        readable=(reference,),
    )
    assert (project / "made").read_text() == "new\n"
    assert (reference / "file").read_text() == "marker"
    assert run.output.startswith("marker") and run.output.endswith("system\n")
    assert run.output.count("Read-only file system") == 2


async def test_home_and_temp_are_private_and_persistent(runner, home, tmp_path):
    secret, other = write(home / ".ssh/key"), write(tmp_path / "other")
    cache, tool = write(home / ".cache/real"), write(home / ".local/bin/tool", "tool ")
    await runner.shell("printf 'cache ' >~/.cache/real; printf temp >$TMPDIR/a")
    run = await runner.shell(
        f"cat {secret} {other} {tool} ~/.cache/real /var/tmp/a 2>/dev/null", readable=(tool.parent,)
    )
    assert run.output == "tool cache temp"
    assert cache.read_text() == "marker"


async def test_a_linked_home_with_the_workspace_in_it(home, tmp_path, monkeypatch):
    require_bubblewrap()
    (tmp_path / "link").symlink_to(home)
    monkeypatch.setenv("HOME", str(tmp_path / "link"))
    write(home / "secret")
    project = write(home / "code/app/file").parent
    async with open_runner(project) as runner:
        run = await runner.shell(
            "cat ~/code/app/file; touch ~/go/own; test -e ~/secret || echo ' no'"
        )
    assert run.output == "marker no\n"
    assert (runner.private / "home/go/own").exists()


async def test_the_runtime_folder_is_empty_even_in_a_readable_one(runner, tmp_path, monkeypatch):
    runtime = write(tmp_path / "shared/runtime/bus").parent
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(runtime))
    run = await runner.shell(f"ls -A {runtime}", readable=(runtime.parent,))
    assert (run.output, run.result.exit_code) == ("", 0)


@in_both_modes
async def test_restrictions_cannot_be_removed(runner, project, is_open):
    secret, folder = write(project / ".env"), write(project / "keys/key").parent
    settings = write(project / "tool/keel.json", "{}")
    restrictions = {"hidden": (secret, folder), "readable": (settings,), "is_open": is_open}
    run = await runner.shell(
        "umount .env keys 2>/dev/null; cat .env keys/key; ls keys", **restrictions
    )
    assert run.output.count("Permission denied") == len(run.output.splitlines()) == 3
    await runner.shell(
        "echo >tool/keel.json; rm -rf .env keys tool/keel.json; mv tool moved; touch tool/new",
        pinned=(settings.parent,),
        **restrictions,
    )
    assert [path.read_text() for path in (secret, folder / "key")] == ["marker", "marker"]
    assert settings.read_text() == "{}"
    assert (project / "tool/new").exists()


async def test_the_deeper_path_decides(runner, project):
    write(project / "closed/secret")
    shown = write(project / "closed/deep/shown", "shown")
    build = write(project / "fixed/build/old").parent
    run = await runner.shell(
        "exec 2>/dev/null; cat closed/secret closed/deep/shown; ls closed;"
        "touch fixed/new fixed/build/new",
        hidden=(project / "closed",),
        readable=(shown, build.parent),
        writable=(project, build),
    )
    assert run.output == "shown"
    assert list(project.rglob("new")) == [build / "new"]


async def test_pinning_a_folder_grants_nothing(runner, project, home):
    unlisted, fixed = write(home / "notes/file").parent, write(project / "a/b/file").parent
    run = await runner.shell(
        "exec 2>/dev/null; cat ~/notes/file; touch a/b/new",
        pinned=(unlisted, fixed),
        readable=(fixed.parent,),
    )
    assert run.output == "" and not (fixed / "new").exists()


@in_both_modes
async def test_git_never_stages_a_hidden_file_as_changed(runner, project, is_open):
    hidden = (write(project / ".npmrc"), write(project / "keys/key").parent)
    subprocess.run(f"git init -q; git add -A; {GIT} commit -qm a", shell=True, cwd=project)
    await runner.shell("git add -A; git add -u", hidden=hidden, is_open=is_open)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=project) == b""


async def test_absent_paths_leave_no_placeholder(runner, project):
    absent = (project / "a", project / "b/c")
    run = await runner.shell("ls -A", hidden=absent, readable=absent, pinned=absent)
    assert run.output == "" and list(project.iterdir()) == []


@pytest.mark.parametrize("access", ["writable", "readable"])
async def test_a_path_may_vanish_just_before_the_start(runner, project, monkeypatch, access):
    file, folder, settings = write(project / ".env"), project / "keys", write(project / "settings")
    folder.mkdir()
    before_first_start(
        runner, monkeypatch, lambda: (file.unlink(), folder.rmdir(), settings.unlink())
    )
    paths = {"writable": (), "readable": (settings,)}
    paths[access] += (project,)
    run = await runner.shell("echo ran", hidden=(file, folder), **paths)
    assert (run.output, run.result.exit_code) == ("ran\n", 0)
    assert list(project.iterdir()) == []


async def test_what_a_command_left_in_its_home_does_not_redirect_a_mount(runner, home, project):
    tools = [write(home / name, f"{name} ") for name in ("a/tool", "b", "c", "d/tool", "e/tool")]
    await runner.shell(
        f"cd; chmod u+w .; ln -s {project} a; ln -s {project}/b b; "
        "mkdir -p c/x d; chmod 0 d; touch e"
    )
    run = await runner.shell("cd; cat a/tool b c d/tool e/tool", readable=tuple(tools))
    assert run.output == "a/tool b c d/tool e/tool "
    assert list(project.iterdir()) == []


async def test_a_named_socket_is_reachable_only_if_it_is_listed(runner):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        path = Path(folder).resolve() / "my socket"
        server.bind(str(path))
        server.listen()
        code = f"import socket; print(socket.socket(socket.AF_UNIX).connect_ex({str(path)!r}) == 0)"
        assert (await runner.python(code, readable=(path.parent,))).output == "False\n"
        assert (await runner.python(code, readable=(path,))).output == "True\n"


async def test_a_command_has_no_privileges_and_sees_no_other_process(runner):
    run = await runner.shell(
        "grep CapEff /proc/self/status; test -r /etc/shadow && echo shadow;"
        f"test -e /proc/{os.getpid()}/fd/2 && echo keel"
    )
    assert run.output == "CapEff:\t0000000000000000\n"


async def test_a_command_cannot_make_a_user_namespace(runner):
    if b"--disable-userns" not in subprocess.check_output([system_program("bwrap"), "--help"]):
        pytest.skip("This bubblewrap cannot forbid it.")
    assert (await runner.shell("unshare --user true")).output.startswith("unshare: unshare failed")


async def test_multiprocessing_and_loopback_work(runner):
    run = await runner.python(
        "import multiprocessing, socket\n"
        "server = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(server.getsockname())\n"
        "with multiprocessing.get_context('forkserver').Pool(1) as pool:\n"
        "    print(pool.apply(abs, [-3]))"
    )
    assert run.output == "3\n"


async def test_full_access_reaches_the_rest_of_the_system(runner, home):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = f"touch ~/made && : <>/dev/tcp/127.0.0.1/{port} && kill -0 {os.getpid()}"
        run = await runner.shell(script, is_open=True)
    assert run.result.exit_code == 0 and (home / "made").exists()


@in_both_modes
async def test_exit_codes_and_left_jobs(runner, is_open):
    for script, expected in [
        ("exit 1", ProcessResult(1, left_jobs=False)),
        ("echo bwrap: mine; exit 1", ProcessResult(1, left_jobs=False)),
        ("kill -KILL $$", ProcessResult(137, left_jobs=False)),
        ("sleep 100 >/dev/null 2>&1 &", ProcessResult(0, left_jobs=True)),
    ]:
        run = await runner.shell(script, is_open=is_open)
        assert run.result == expected
        assert run.output == ("bwrap: mine\n" if "bwrap" in script else "")


async def test_a_missing_program_is_an_error(runner):
    with pytest.raises(OSError, match="no-such-program"):
        await runner.start(["no-such-program"])


@in_both_modes
async def test_stop_runs_a_trap_and_nothing_survives(runner, project, monkeypatch, is_open):
    monkeypatch.setattr("keel.execution.local._CANCEL_GRACE_SECONDS", 30)
    name = os.urandom(8).hex()
    run = runner.shell(
        f"trap 'touch cleaned; exit' TERM; setsid bash -c 'echo; exec -a {name} sleep 100' & wait",
        is_open=is_open,
    )
    await run.first_line()
    await run.stop()
    assert (project / "cleaned").exists()
    assert name not in command_lines()


async def test_a_command_that_ignores_term_is_killed(runner):
    name = os.urandom(8).hex()
    run = runner.shell(f"trap '' TERM; echo; exec -a {name} sleep 100")
    await run.first_line()
    await run.stop()
    await until(lambda: name not in command_lines())


async def test_nothing_outlives_a_killed_keel(project):
    require_bubblewrap()
    name = os.urandom(8).hex()
    code = """
import asyncio, os, pathlib
from keel.execution.executor import ProcessSpec
from keel.execution.local import LocalExecutor
from keel.execution.sandbox.policy import SandboxPolicy
from keel.execution.sandbox.sandbox import Sandbox
sandbox, project = Sandbox(LocalExecutor()), pathlib.Path.cwd()
spec = ProcessSpec(["/bin/bash", "-c", f"echo; exec -a {input()} /bin/sleep 100"], project, {})
def die(output):
    print(sandbox._backend._network.namespace.pid, flush=True)
    os.kill(os.getpid(), 9)
policy = SandboxPolicy(project.parent / "private", writable=(project,))
asyncio.run(sandbox.run(spec, policy, die, print, print))
"""
    keel = subprocess.run(
        [sys.executable, "-c", code], cwd=project, input=name.encode(), stdout=subprocess.PIPE
    )
    holder = Path(f"/proc/{int(keel.stdout)}")
    await until(lambda: not holder.exists() and name not in command_lines())


async def test_variables_reach_only_the_command(runner, project):
    value = os.urandom(8).hex()
    run = runner.shell("echo $TOKEN; sleep 100", variables={"TOKEN": value})
    assert await run.first_line() == value
    assert value not in command_lines()
    # The loader complains once in each program that gets the variable.
    run = await runner.start(["/bin/true"], variables={"LD_PRELOAD": str(project / "absent.so")})
    assert run.output.count("absent.so") == 1


async def test_commands_share_a_supervisor(runner):
    await runner.shell("true", variables={"A": "1"})
    supervisor = runner.executor._launcher._idle
    await runner.shell("true", variables={"A": "2"})
    assert supervisor and runner.executor._launcher._idle is supervisor


def test_the_same_holds_for_an_ordinary_user():
    require_bubblewrap()
    if os.geteuid() != 0:
        pytest.skip("The other tests already run as an ordinary user.")
    repository = Path(__file__).resolve().parents[2]
    needed = sorted({PYTHON_FOLDER, Path(sys.prefix).resolve(), repository})
    # Python may lie in root's home. This run sees such a folder with nothing else in it.
    closed = {up for path in needed for up in path.parents if not up.stat().st_mode & 0o001}
    command = [system_program("bwrap"), "--dev-bind", "/", "/", "--perms", "1777"]
    command += ["--tmpfs", "/tmp", *(word for up in sorted(closed) for word in ("--tmpfs", up))]
    for path in needed:
        command += ["--dir", path, "--ro-bind", path, path]
    command += ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", sys.executable]
    command += ["-m", "pytest", "-xq", "-p", "no:cacheprovider", "--basetemp=/tmp/ordinary"]
    command += [__file__, Path(__file__).with_name("test_network.py"), "-k", "not proxy_"]
    environment = os.environ | {"CI": "true", "TMPDIR": "/tmp"}
    result = subprocess.run(
        command, cwd=repository, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


async def test_a_readable_folder_inside_another_costs_no_mount(runner, project):
    outer = project.parent / "toolchain"
    inner = write(outer / "bin" / "tool", "found").parent
    run = await runner.shell(
        f"cat {inner}/tool; touch {inner}/new; grep -c {outer} /proc/self/mountinfo",
        readable=(outer, inner),
    )
    assert run.output.startswith("found") and run.output.endswith("Read-only file system\n1\n")
