"""Runs one command in the sandbox, and says afterwards what it blocked."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from keel.execution.executor import ProcessResult, ProcessSpec
from keel.permissions.sandbox.authorization import Grant
from keel.permissions.sensitive_files import has_sensitive_name
from keel.prompt_files import PromptFile
from keel.tools.sandboxing.commit_guard import CommitGuard
from keel.tools.sandboxing.confinement import Confined, confine, confine_full_access
from keel.tools.sandboxing.hidden_tracked import mark, unmark, unmark_abandoned
from keel.tools.sandboxing.hints import Evidence, explain, may_need_ports
from keel.tools.tool import ToolContext

_prompt = PromptFile("sandbox")

_EVIDENCE_BYTES = 2**15
_CHECK_SECONDS = 0.1


class SandboxedExecutor:
    """An `Executor` for one command. Its notes are added to the end of the command's output."""

    def __init__(self, context: ToolContext, grant: Grant, command: str) -> None:
        self._context, self._grant, self._command = context, grant, command
        self._written = [path for part in grant.analysis.parts for path in part.writes]
        self._sandbox = context.workspace.sandbox
        self._head, self._tail, self._blocked_hosts = b"", b"", set[str]()

    async def run(self, spec: ProcessSpec, on_output: Callable[[bytes], None]) -> ProcessResult:
        is_job = spec.timeout is None
        while confined := await self._confine(spec, is_job):
            if not is_job:
                with self._context.survey.command_times.recording():
                    return await self._run(spec, confined, on_output)
            if result := await self._run_while_masks_hold(spec, confined, on_output):
                return result
            on_output(f"\n{_prompt('restarted')}\n".encode())
        return await self._context.workspace.executor.run(spec, on_output)

    def close(self) -> None:
        pass

    async def _confine(self, spec: ProcessSpec, is_job: bool) -> Confined | None:
        if self._grant.mode == "outside":
            return await confine_full_access(self._context, spec.environment)
        return await confine(self._context, self._grant, spec.environment, is_job)

    async def _run(
        self, spec: ProcessSpec, confined: Confined, on_output: Callable[[bytes], None]
    ) -> ProcessResult:
        def collect(data: bytes) -> None:
            self._head += data[: _EVIDENCE_BYTES - len(self._head)]
            self._tail = (self._tail + data[-_EVIDENCE_BYTES:])[-_EVIDENCE_BYTES:]
            on_output(data)

        def on_blocked(host: str) -> None:
            if host not in self._blocked_hosts and spec.timeout is None:  # A job may never end.
                on_output(f"\n{_prompt('hosts', access=f'host:{host}')}\n".encode())
            self._blocked_hosts.add(host)

        spec = replace(spec, environment=confined.environment)
        async with self._guarding_git(confined, on_output):
            result = await self._sandbox.run(
                spec, confined.policy, collect, on_blocked, self._context.notify
            )
        output = (self._head + b"\n" + self._tail).decode(errors="replace")
        ports = self._sandbox.users_ports() if may_need_ports(output) else set()
        failed = result.exit_code != 0
        evidence = Evidence(
            self._command, output, failed, self._blocked_hosts, ports, self._written, spec.folder
        )
        if notes := explain(evidence, confined, self._grant):
            start = "" if self._tail.endswith(b"\n") or not self._tail else "\n"
            on_output((start + "\n".join(notes) + "\n").encode(errors="replace"))
        return result

    @asynccontextmanager
    async def _guarding_git(
        self, confined: Confined, on_output: Callable[[bytes], None]
    ) -> AsyncIterator[None]:
        """The repairs do not await, so that Stop cannot cut them short."""

        def restore(guard: CommitGuard) -> None:
            if notes := guard.restore():
                self._context.notify(" ".join(notes))
                on_output(f"\n{_prompt('git-repaired')}\n".encode())

        with ExitStack() as stack:
            for repository in confined.writable_indexes if "git" in self._command else ():
                unmark_abandoned(repository.root)
                if journal := mark(repository.root, confined.masks.hidden):
                    stack.callback(unmark, repository.root, journal)
            for repository in confined.committing:
                stack.callback(restore, await asyncio.to_thread(CommitGuard, repository))
            yield

    async def _run_while_masks_hold(
        self, spec: ProcessSpec, confined: Confined, on_output: Callable[[bytes], None]
    ) -> ProcessResult | None:
        """Return None if the job had to be ended.

        An editor that saves by replacing a file takes the mount off it, and a new file has none.
        """
        masks, home = confined.masks, self._context.home
        guarded = [*masks.hidden, *masks.read_only]
        before = _identities(guarded, home)
        running = asyncio.ensure_future(self._run(spec, confined, on_output))
        try:
            while not (await asyncio.wait([running], timeout=_CHECK_SECONDS))[0]:
                if not _identities(guarded, home) <= before:
                    return None
            return running.result()
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)


def _identities(paths: list[Path], home: Path) -> set[tuple[str, int]]:
    """Return the inodes of these paths, and the sensitive names at the top of the project."""
    found = set()
    with suppress(OSError):
        found = {(name, 0) for name in os.listdir(home) if has_sensitive_name(f"/{name}")}  # noqa: PTH208
    for path in paths:
        with suppress(OSError):
            found.add((str(path), path.lstat().st_ino))
    return found
