"""Background tasks that stay referenced, log their failures, and end with their owner."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

_logger = logging.getLogger(__name__)


class BackgroundTasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._on_done)
        return task

    async def close(self, grace_seconds: float = 0) -> None:
        """Cancel the tasks that have not finished within the grace period."""
        if self._running and grace_seconds:
            await asyncio.wait(self._running, timeout=grace_seconds)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _logger.error("A background task failed", exc_info=error)


class Throttle:
    """Runs its work at once when scheduled, and after that at most once per interval."""

    def __init__(
        self, tasks: BackgroundTasks, seconds: float, work: Callable[[], Awaitable[None]]
    ) -> None:
        self._tasks, self._seconds, self._work = tasks, seconds, work
        self._task: asyncio.Task[None] | None = None
        self._is_scheduled = False

    def schedule(self) -> None:
        self._is_scheduled = True
        if self._task is None or self._task.done():
            self._task = self._tasks.start(self._run())

    async def _run(self) -> None:
        while self._is_scheduled:
            self._is_scheduled = False
            await self._work()
            await asyncio.sleep(self._seconds)
