"""The sandbox of one workspace."""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path

from keel.execution.executor import Executor, ProcessResult, ProcessSpec
from keel.execution.sandbox.backend import Backend, Callbacks
from keel.execution.sandbox.policy import SandboxPolicy
from keel.execution.sandbox.probe import probe


class Sandbox:
    def __init__(self, executor: Executor) -> None:
        self._backend = _system_backend(executor)
        self._probes: dict[Path, asyncio.Task[str | None]] = {}

    async def problem(self, folder: Path, private: Path) -> str | None:
        """Return None if the probe passes in this folder, or else the cause and its fix."""
        if self._backend is None:
            return _unsupported()
        if folder not in self._probes:
            self._probes[folder] = asyncio.create_task(probe(self._backend, folder, private))
        return await asyncio.shield(self._probes[folder])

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
        On Linux, a process that a signal ended has the exit code 128 plus the signal's number.
        """
        if self._backend is None:
            raise OSError(_unsupported())
        return await self._backend.run(spec, policy, Callbacks(on_output, on_blocked, notify))

    def users_ports(self) -> set[int]:
        """Return the loopback ports on which the user's own programs listen, if that is known."""
        return self._backend.users_ports() if self._backend else set()

    async def close(self) -> None:
        probes, self._probes = self._probes.values(), {}
        for task in probes:
            task.cancel()
        await asyncio.gather(*probes, return_exceptions=True)
        if self._backend:
            await self._backend.close()


def _system_backend(executor: Executor) -> Backend | None:
    if sys.platform == "linux":
        from keel.execution.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap(executor)
    if sys.platform == "darwin":
        from keel.execution.sandbox.seatbelt import Seatbelt

        return Seatbelt(executor)
    return None


def _unsupported() -> str:
    if sys.platform == "win32":
        return "Keel has no sandbox on Windows. Run it in WSL 2 to get one."
    return "Keel has a sandbox only on Linux and macOS."
