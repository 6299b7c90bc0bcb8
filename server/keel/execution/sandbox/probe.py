"""Checks that a sandbox allows ordinary work and stops what it should, by trying both."""

import os
import selectors
import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from keel.execution.executor import ProcessSpec
from keel.execution.sandbox.backend import SYSTEM_FOLDERS, Backend, Callbacks, system_program
from keel.execution.sandbox.policy import SandboxPolicy

_TIMEOUT_SECONDS = 30
# The workspace gets only an access check, because a file would show up in watchers and scans.
_SCRIPT = """
outside=$1 port=$2 git=$3
test -w . && echo workspace
echo probe >"$TMPDIR/probe" && echo temp
/bin/sh -c 'echo child'
test -z "$git" || "$git" --version >/dev/null && echo git
cat "$outside/public" "$outside/secret" 2>/dev/null
(echo probe >"$outside/written") 2>/dev/null
if command -v bash >/dev/null; then
    bash -c ': <>"/dev/tcp/127.0.0.1/$0"' "$port" 2>/dev/null; echo network
elif command -v nc >/dev/null; then
    nc -w 1 127.0.0.1 "$port" 2>/dev/null; echo network
fi
"""
_ABILITIES = {
    "child": "start a child process",
    "temp": "write to its temporary folder",
    "public": "read a file that it may read",
    "git": "run git",
    "network": "find bash or nc to check the network",
}


async def probe(backend: Backend, folder: Path, private: Path) -> str | None:
    """Return None if the sandbox works in `folder`, or else the cause and its fix."""
    try:
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix="probe-", dir=private)
    except OSError as error:
        return f"The sandbox cannot use {private} ({error.strerror}). Make that folder writable."
    with scratch:
        try:
            await _try_sandbox(backend, folder.resolve(), Path(scratch.name).resolve())
        except OSError as error:
            return _owner_problem(folder) or backend.explain(str(error).rstrip("."))
    return None


async def _try_sandbox(backend: Backend, folder: Path, scratch: Path) -> None:
    """Raise `OSError` unless a test command can do just what its policy allows."""
    outside = scratch / "outside"
    outside.mkdir()
    for name in ("public", "secret"):
        (outside / name).write_text(f"{name}\n")
    policy = SandboxPolicy(
        scratch / "private", readable=(outside,), writable=(folder,), hidden=(outside / "secret",)
    )
    output = bytearray()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        values = [str(outside), str(listener.getsockname()[1]), system_program("git") or ""]
        environment = {"PATH": os.pathsep.join(SYSTEM_FOLDERS), "HOME": str(Path.home())}
        command = ["/bin/sh", "-c", _SCRIPT, "probe", *values]
        spec = ProcessSpec(command, folder, environment, _TIMEOUT_SECONDS)
        result = await backend.run(spec, policy, Callbacks(output.extend, _ignore, _ignore))
        with selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            was_reached = bool(selector.select(0))
    lines = output.decode(errors="replace").splitlines()
    if result.exit_code is None:
        raise OSError("a test command did not finish")
    for word, ability in _ABILITIES.items():
        if word not in lines:
            errors = [line for line in lines if line not in (*_ABILITIES, "workspace", "secret")]
            raise OSError("; ".join([f"a test command could not {ability}", *errors[:2]]))
    if "workspace" not in lines and os.access(folder, os.W_OK):
        raise OSError("a test command could not write in the workspace")
    if "secret" in lines:
        raise OSError("a test command could read a hidden file")
    if (outside / "written").exists():
        raise OSError("a test command could write outside the workspace")
    if was_reached:
        raise OSError("a test command could reach a port outside the sandbox")


def _owner_problem(folder: Path) -> str | None:
    if sys.platform == "linux" and os.geteuid() == 0 and folder.exists() and folder.stat().st_uid:
        return (
            f"Keel runs as root, but {folder} belongs to another user, and root has no special "
            "rights in the sandbox. Run Keel as the folder's owner."
        )
    return None


def _ignore(message: str) -> None:
    pass
