"""Notices that the editor has died, where some other process keeps the server's input open."""

import asyncio
from collections.abc import Callable

from keel.api import is_process_running

_POLL_SECONDS = 1


def watch_editor(id: int | None, gone: Callable[[], None]) -> None:
    """An id from a container or another machine names no process of the user's, and is ignored."""
    if id is None or id <= 0 or not is_process_running(id):
        return
    loop = asyncio.get_running_loop()

    def check() -> None:
        if is_process_running(id):
            loop.call_later(_POLL_SECONDS, check)
        else:
            gone()

    check()
