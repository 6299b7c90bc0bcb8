"""The interface through which every shell command, background job and snippet is started."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True, slots=True)
class ProcessSpec:
    arguments: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    timeout: float | None = None
    """The number of seconds after which the process is ended, if there is a limit."""
    wrapper_processes: int = 0
    """How many processes of a wrapper stay until the command's last one ends. They are not jobs."""


@dataclass(frozen=True, slots=True)
class ProcessResult:
    exit_code: int | None
    """This is None after a timeout, and the negated signal number if a signal ended it."""
    left_jobs: bool
    """True if processes that the command started were still running, and had to be ended."""


class Executor(Protocol):
    async def run(self, spec: ProcessSpec, on_output: Callable[[bytes], None]) -> ProcessResult:
        """Run a process to its end. Nothing that it starts survives the call, even on a cancel.

        `on_output` receives standard output and standard error, merged, as they arrive.
        Raise `OSError` if the process cannot be started.
        """

    def close(self) -> None:
        """Release whatever is kept between commands."""
