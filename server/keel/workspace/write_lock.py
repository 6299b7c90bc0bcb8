"""Keeps two writers, in this process or in another, from changing one file at the same time."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile

_prompt = PromptFile("files")

WAIT_SECONDS = 30.0
_POLL_SECONDS = 0.002


@asynccontextmanager
async def write_lock(path: Path) -> AsyncIterator[None]:
    """Hold this from checking that a file is unchanged until its new text is written."""
    deadline = asyncio.get_running_loop().time() + WAIT_SECONDS
    while True:
        with ExitStack() as stack:
            if stack.enter_context(_try_lock(path)):
                yield
                return
        if asyncio.get_running_loop().time() > deadline:
            raise ToolError(_prompt("busy", path=path, seconds=f"{WAIT_SECONDS:g}"))
        await asyncio.sleep(_POLL_SECONDS)


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    from keel.locations import data_folder, ensure_private_folder

    @contextmanager
    def _try_lock(path: Path) -> Iterator[bool]:
        """Try to take the lock without waiting, and yield whether that worked.

        Windows cannot lock a folder, so one lock file serves all of this user's edits.
        """
        with ExitStack() as stack:
            try:
                lock_file = ensure_private_folder(data_folder()) / "edits.lock"
                stack.enter_context(FileLock(lock_file, timeout=0))
                is_locked = True
            except Timeout:
                is_locked = False
            yield is_locked

else:
    import fcntl

    @contextmanager
    def _try_lock(path: Path) -> Iterator[bool]:
        """Lock the file's folder, which outlasts a rename and needs no lock file in the project.

        The lock therefore holds between different users and containers too.
        """
        path.parent.mkdir(parents=True, exist_ok=True)
        targets = [path.parent]
        if path.is_file() and path.stat().st_nlink > 1:  # Its other names may be in other folders.
            targets.append(path)
        with ExitStack() as stack:
            yield all(_try_flock(target, stack) for target in targets)

    def _try_flock(target: Path, stack: ExitStack) -> bool:
        # A file system without locks must not make every edit fail.
        with suppress(OSError):
            descriptor = os.open(target, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True
