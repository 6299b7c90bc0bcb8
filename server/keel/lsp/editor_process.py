"""Detects that the editor has died, even if another process keeps the server's input open."""

import asyncio
from collections.abc import Callable

from keel.api import is_process_running

_POLL_SECONDS = 1


def watch_editor(pid: int | None, on_exit: Callable[[], None]) -> None:
    """Call `on_exit` when the process ends.

    An id that is not running, such as one from a container or another machine, is ignored.
    """
    if pid is None or pid <= 0 or not is_process_running(pid):
        return
    loop = asyncio.get_running_loop()

    def check() -> None:
        if is_process_running(pid):
            loop.call_later(_POLL_SECONDS, check)
        else:
            on_exit()

    check()
