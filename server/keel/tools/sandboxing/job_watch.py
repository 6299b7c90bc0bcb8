"""Looks for the protected files and repositories that appear while a background job runs."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.execution.executor import Executor, ProcessResult, ProcessSpec
from keel.permissions.sandbox.authorization import Grant
from keel.permissions.sensitive_files import has_sensitive_name
from keel.prompt_files import PromptFile
from keel.store.change_types import Change, Version
from keel.tools.sandboxing.set_aside import (
    SetAside,
    ask_to_keep,
    disarm_repositories,
    find_protected,
    names_of,
    take_out,
)
from keel.tools.tool import ToolContext

_prompt = PromptFile("sandbox")

_POLL_SECONDS = 0.5
_SCAN_SECONDS = 30
"""Each scan stores the files that have changed, such as a server's log, so scans are rare."""


class WatchedJob:
    """An `Executor` for one job. What appears may be the user's, so it stays until they answer."""

    def __init__(
        self,
        executor: Executor,
        grant: Grant,
        change: Change,
        repositories: set[Path],
        context: ToolContext,
    ) -> None:
        self._executor, self._grant, self._change, self._context = executor, grant, change, context
        self._repositories, self._disarmed = repositories, set[Path]()
        self._checkpoints = context.changes.checkpoints
        self._kept: set[tuple[Path, Version | None]] = set()

    async def run(self, spec: ProcessSpec, on_output: Callable[[bytes], None]) -> ProcessResult:
        seen, scanned_at = self._signs(), time.monotonic()
        running = asyncio.ensure_future(self._executor.run(spec, on_output))
        try:
            while not (await asyncio.wait([running], timeout=_POLL_SECONDS))[0]:
                if seen != self._signs() or scanned_at < time.monotonic() - _SCAN_SECONDS:
                    await self._checkpoints.catch_up(self._change.roots)
                    seen, scanned_at = self._signs(), time.monotonic()
                    await self._check(on_output, may_ask=True)
            await self._check_at_end(on_output, may_ask=True)
            return running.result()
        except asyncio.CancelledError:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
            await self._check_at_end(on_output, may_ask=False)
            raise
        finally:
            running.cancel()

    def close(self) -> None:
        pass

    def _signs(self) -> tuple[int, set[str]]:
        """Return what is cheap to look at, and changes when a check is worthwhile."""
        names: list[str] = []
        with suppress(OSError):
            names = os.listdir(self._context.home)  # noqa: PTH208
        sensitive = {name for name in names if name == ".git" or has_sensitive_name(f"/{name}")}
        return self._checkpoints.times_recorded, sensitive

    async def _check_at_end(self, on_output: Callable[[bytes], None], may_ask: bool) -> None:
        self._disarmed.clear()  # No mount has kept the job from arming them again.
        await self._checkpoints.catch_up(self._change.roots)
        await self._check(on_output, may_ask)

    async def _check(self, on_output: Callable[[bytes], None], may_ask: bool) -> None:
        context = self._context
        now = await self._checkpoints.repositories(self._change.roots)
        new = now - self._repositories - self._disarmed
        self._disarmed |= new
        if note := await disarm_repositories(new, now - new, self._grant, context):
            on_output(f"\n{note}\n".encode(errors="replace"))
        if not (found := self._undecided()):
            return
        if may_ask:
            with suppress(RefusedError):
                title = "Keep these changes, made by a background job or another program?"
                await ask_to_keep(found, title, context)
                self._kept |= {(item.change.path, item.change.after) for item in found}
                return
        await self._checkpoints.catch_up(self._change.roots)
        if found := self._undecided():  # An editor may have reported a save in the meantime.
            copies = await take_out(found, context)
            where = f" Copies are in {', '.join(map(str, copies))}." if copies else ""
            names = names_of(found, context)
            context.notify(f"Keel has taken back what changed {names} while a job ran.{where}")
            on_output(f"\n{_prompt('set-aside', paths=names, refusal='')}\n".encode())

    def _undecided(self) -> list[SetAside]:
        files = self._context.changes.records.files_of_change(self._change.id)
        files = [file for file in files if (file.path, file.after) not in self._kept]
        return find_protected(files, self._grant, self._context)
