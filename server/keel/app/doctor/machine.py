"""Checks what Keel needs of this machine: ripgrep, a shell, a PATH and a place for sessions."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from keel.app.doctor.check import Check
from keel.conversation.errors import ToolError
from keel.store.errors import StoreError
from keel.store.health import describe_store_health
from keel.tools.searching import ripgrep
from keel.tools.shell import shell_invocation

CANNOT_RUN = (OSError, subprocess.SubprocessError)
_TIMEOUT_SECONDS = 10


def first_line_of(command: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
    """Run a command and return its first line of output. Raises one of `CANNOT_RUN`."""
    quiet = subprocess.DEVNULL
    output = subprocess.check_output(
        command, env=environment, stdin=quiet, stderr=quiet, timeout=_TIMEOUT_SECONDS
    )
    return output.decode(errors="replace").partition("\n")[0].strip()


def check_ripgrep() -> Check:
    try:
        return Check("ripgrep", "ok", first_line_of([ripgrep.ripgrep_path(), "--version"]))
    except (*CANNOT_RUN, ImportError) as error:
        fix = "It comes with Keel, so install Keel again."
        return Check("ripgrep", "FAIL", f"It does not run ({error}). {fix}")


def check_shell(configured: str | None, environment: dict[str, str]) -> Check:
    fix = "Correct or remove `shell` in keel.json."
    if configured is None:
        fix = "Install bash (on Windows, Git for Windows), or set `shell` in keel.json."
    try:
        command, environment = shell_invocation("exit 0", configured, environment)
        first_line_of(command, environment)
    except ToolError:
        return Check("shell", "FAIL", f"{configured or 'bash'} is not found. {fix}")
    except CANNOT_RUN as error:
        return Check("shell", "FAIL", f"It does not run ({error}). {fix}")
    return Check("shell", "ok", command[0])


def check_path(path: str, folder: Path) -> Check:
    """Check the PATH that the agent's commands run with."""
    entries = [Path(entry).resolve() for entry in path.split(os.pathsep) if Path(entry).is_dir()]
    if not (path and entries):
        return Check("PATH", "FAIL", "Commands would find no program. Set PATH before Keel starts.")
    if not (git := shutil.which("git", path=path)):
        return Check("PATH", "warn", "Commands will not find git. Install it, or add it to PATH.")
    for venv in (folder / ".venv", folder / "venv"):
        is_active = any(entry.parent == venv.resolve() for entry in entries)
        if (venv / "pyvenv.cfg").exists() and not is_active:
            fix = "Activate it before you start Keel or your editor."
            return Check("PATH", "warn", f"Commands will not use this project's {venv.name}. {fix}")
    others = (shutil.which(name, path=path) for name in ("python3", "node"))
    return Check("PATH", "ok", f"Commands find {', '.join(filter(None, [git, *others]))}.")


def check_store() -> Check:
    try:
        return Check("store", "ok", describe_store_health())
    except StoreError as error:
        return Check("store", "FAIL", str(error))
