"""Keeps work on a large text off the event loop, so that hover and cancel stay responsive."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

ResultT = TypeVar("ResultT")

_MAX_INLINE_SIZE = 2**16
"""Up to this many characters, the work takes less time than handing it to a thread."""
_LOOP_ITERATIONS = 16
"""A cancel takes several loop iterations to get from a signal or a message to its task."""


async def yield_to_event_loop() -> None:
    """Call this between steps that never wait, so that a cancel or a request is not held up."""
    for _ in range(_LOOP_ITERATIONS):
        await asyncio.sleep(0)


async def offload(size: int, work: Callable[[], ResultT]) -> ResultT:
    """Run work that has no side effects. After a cancel, its result is dropped."""
    return work() if size <= _MAX_INLINE_SIZE else await asyncio.to_thread(work)


async def offload_to_completion(size: int, work: Callable[[], None]) -> None:
    """Run work that has side effects. A cancel takes effect only when the work has ended."""
    if size <= _MAX_INLINE_SIZE:
        return work()
    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise
