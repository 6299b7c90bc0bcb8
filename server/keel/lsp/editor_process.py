"""Notices that the editor has died, where some other process keeps the server's input open."""

import asyncio
import os
import sys
from collections.abc import Callable

_POLL_SECONDS = 1


def watch_editor(id: int | None, gone: Callable[[], None]) -> None:
    """An id from a container or another machine names no process of the user's, and is ignored."""
    if id is None or id <= 0 or not _is_running(id):
        return
    loop = asyncio.get_running_loop()

    def check() -> None:
        if _is_running(id):
            loop.call_later(_POLL_SECONDS, check)
        else:
            gone()

    check()


def _is_running(id: int) -> bool:
    if sys.platform == "win32":  # There, `os.kill` has no signal that only looks.
        from keel.execution.windows import is_running

        return is_running(id)
    try:
        os.kill(id, 0)
    except OSError:
        return False
    return True
