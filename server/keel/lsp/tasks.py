"""Owns the server's background work, so that none is lost or fails unheard."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

_logger = logging.getLogger(__name__)


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _logger.error("A background task failed", exc_info=error)


class Throttle:
    """Does its work at once, and after that at most once in each pause."""

    def __init__(self, tasks: Tasks, pause: float, work: Callable[[], Awaitable[None]]) -> None:
        self._tasks, self._pause, self._work = tasks, pause, work
        self._task: asyncio.Task[None] | None = None
        self._is_due = False

    def soon(self) -> None:
        self._is_due = True
        if self._task is None or self._task.done():
            self._task = self._tasks.start(self._run())

    async def _run(self) -> None:
        while self._is_due:
            self._is_due = False
            await self._work()
            await asyncio.sleep(self._pause)
