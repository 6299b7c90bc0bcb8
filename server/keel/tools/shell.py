"""Chooses the shell that runs a command, and how the command is passed to it."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.locations import find_program
from keel.prompt_files import PromptFile

_prompt = PromptFile("tools/bash")


def shell_invocation(
    command: str, configured: str | None, environment: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and the environment of the process that runs `command`."""
    path = environment.get("PATH")
    if sys.platform == "win32" and configured in (None, "bash"):
        # This bash undoes a command line's quotes by rules of its own, which would change the text.
        arguments = [_find_git_bash(environment), "-c", 'eval "$KEEL_COMMAND"']
        return arguments, environment | {"KEEL_COMMAND": command}
    if configured is None:
        return [shutil.which("bash", path=path) or "/bin/sh", "-c", command], environment
    if shell := shutil.which(configured, path=path):
        return [shell, "-c", command], environment
    raise ToolError(_prompt("no-shell", shell=configured))


def _find_git_bash(environment: dict[str, str]) -> str:
    """Find Git for Windows' bash. The `bash` on the PATH is usually the launcher of WSL."""
    roots: list[Path] = []
    with suppress(FileNotFoundError):
        roots += Path(find_program("git")).parents[1:3]  # Git is in cmd, bin or mingw64/bin.
    for variable, subfolder in ("PROGRAMFILES", "Git"), ("LOCALAPPDATA", "Programs/Git"):
        if folder := environment.get(variable):
            roots.append(Path(folder, subfolder))
    for root in roots:
        if (bash := root / "bin" / "bash.exe").is_file():
            return str(bash)
    raise ToolError(_prompt("no-git-bash"))
