"""The interface of an operating system's sandbox."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from keel.execution.executor import ProcessResult, ProcessSpec
from keel.execution.sandbox.policy import SandboxPolicy

SYSTEM_FOLDERS = ("/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin")


@dataclass(frozen=True, slots=True)
class Callbacks:
    on_output: Callable[[bytes], None]
    on_blocked: Callable[[str], None]
    notify: Callable[[str], None]


class Backend(Protocol):
    async def run(
        self, spec: ProcessSpec, policy: SandboxPolicy, callbacks: Callbacks
    ) -> ProcessResult:
        """Run a confined process. Raise `OSError` if the sandbox or the process cannot start."""

    def explain(self, failure: str) -> str:
        """Return the likely cause of a failed probe, and its fix."""

    def users_ports(self) -> set[int]: ...

    async def close(self) -> None: ...


def system_program(name: str) -> str | None:
    """Find a program without PATH, which may name folders that a command can write to."""
    paths = (Path(folder, name) for folder in SYSTEM_FOLDERS)
    return next((str(path) for path in paths if os.access(path, os.X_OK)), None)


def wrapper_environment() -> dict[str, str]:
    """Return the variables for Keel's own processes outside the sandbox.

    The command's variables, such as LD_PRELOAD, must not affect them. Some builds of Python need
    the library path that Keel was started with.
    """
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    libraries = ":".join(folder for folder in folders if folder.startswith("/"))
    return {"LD_LIBRARY_PATH": libraries} if libraries else {}
