"""The sandbox of one workspace."""

from collections.abc import Callable
from pathlib import Path

from keel.execution.executor import Executor, ProcessResult, ProcessSpec
from keel.execution.sandbox.policy import SandboxPolicy


class Sandbox:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def problem(self, folder: Path, private: Path) -> str | None:
        """Return None if the probe passes in this folder, or else the cause and its fix."""
        return "This system has no sandbox."

    async def run(
        self,
        spec: ProcessSpec,
        policy: SandboxPolicy,
        on_output: Callable[[bytes], None],
        on_blocked: Callable[[str], None],
        notify: Callable[[str], None],
    ) -> ProcessResult:
        """Run a process as `Executor.run` does, confined by `policy`.

        `on_blocked` gets each host that the proxy refused, and `notify` a message for the user.
        """
        raise OSError("This system has no sandbox.")

    def users_ports(self) -> set[int]:
        """Return the loopback ports on which the user's own programs listen, if that is known."""
        return set()

    async def close(self) -> None:
        pass
