"""Shallow git clones in the cache folder, shared by all Keel processes."""

import asyncio
import shutil
import tempfile
import time
from pathlib import Path

from filelock import AsyncFileLock

from keel.conversation.text import truncate
from keel.locations import cache_folder, ensure_private_folder
from keel.workspace.git import GitError, run_git
from keel.workspace.remotes import GitRemote

FRESH_SECONDS = 3600.0
RETRY_SECONDS = 120.0
TIMEOUT_SECONDS = 1800.0
FIRST_WAIT_SECONDS = 2.0
_MAX_DOUBLINGS = 5


class Clone:
    """A clone that is never half-written: each version is staged, then renamed into place."""

    def __init__(self, remote: GitRemote) -> None:
        self._remote = remote
        self._home = cache_folder().resolve() / "references" / remote.slug
        self.folder = self._home / "files"
        self.problem: str | None = None
        """The reason why the last attempt failed, if it did."""
        self._checked = self._home / "checked"
        self._unfinished = self._home / "unfinished"
        """This file holds one byte for each consecutive attempt that was interrupted."""
        self._task: asyncio.Task[None] | None = None
        self._retry_at = 0.0

    async def prepare(self) -> None:
        """Start a clone or refresh if one is due. Wait briefly, and only for the first clone."""
        is_running = self._task and not self._task.done()
        if is_running or time.monotonic() < self._retry_at or self._is_fresh():
            return
        self._task = asyncio.create_task(self._attempt())
        if not self.problem and not self.folder.exists():
            # Git cannot resume a clone, so wait longer each time, or short runs never finish one.
            interruptions = self._unfinished.stat().st_size if self._unfinished.exists() else 0
            seconds = FIRST_WAIT_SECONDS * 2 ** min(interruptions, _MAX_DOUBLINGS)
            await asyncio.wait([self._task], timeout=seconds)

    async def close(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])

    def _is_fresh(self) -> bool:
        try:
            age = time.time() - self._checked.stat().st_mtime
        except OSError:
            return False
        return abs(age) < FRESH_SECONDS and self.folder.exists()

    async def _attempt(self) -> None:
        try:
            lock = AsyncFileLock(ensure_private_folder(self._home) / "lock", run_in_executor=False)
            async with asyncio.timeout(TIMEOUT_SECONDS), lock:
                if not self._is_fresh():  # Another process may have just updated it.
                    await self._update()
        except TimeoutError:
            self._fail(f"git took over {TIMEOUT_SECONDS / 60:g} minutes")
        except (GitError, OSError) as error:
            self._fail(str(error))
        else:
            self.problem = None

    def _fail(self, message: str) -> None:
        self.problem = truncate(self._remote.redact(message), 400).rstrip(".")
        self._retry_at = time.monotonic() + RETRY_SECONDS

    async def _update(self) -> None:
        for leftover in self._home.glob("staging-*"):
            await asyncio.to_thread(shutil.rmtree, leftover, ignore_errors=True)
        if not await self._is_current():
            with self._unfinished.open("ab") as attempts:
                attempts.write(b".")
            staging = Path(tempfile.mkdtemp(prefix="staging-", dir=self._home))
            try:
                await self._replace(staging)
            except GitError:
                self._unfinished.unlink()
                raise
            finally:
                await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)
        self._unfinished.unlink(missing_ok=True)
        self._checked.touch()

    async def _is_current(self) -> bool:
        if not self.folder.exists():
            return False
        name = self._remote.branch
        # The `^{}` form gives the commit behind an annotated tag.
        named_refs = (f"refs/heads/{name}", f"refs/tags/{name}", f"refs/tags/{name}^{{}}")
        refs = named_refs if name else ("HEAD",)
        remote_refs = await run_git(self._home, "ls-remote", "--", self._remote.url, *refs)
        commit = await run_git(self.folder, "rev-parse", "--revs-only", "HEAD")
        # A pattern matches the end of a name, so refs/remotes/origin/HEAD is listed too.
        return any(f"{commit.strip()}\t{ref}\n" in remote_refs for ref in refs)

    async def _replace(self, staging: Path) -> None:
        options = ["--quiet", "--depth=1", "--no-recurse-submodules", "--template=", "--origin=o"]
        if self._remote.branch:
            options.append(f"--branch={self._remote.branch}")
        await run_git(staging, "clone", *options, "--", self._remote.url, "new")
        # The model may read the clone, so the address and its credentials must not stay in it.
        await run_git(staging / "new", "remote", "remove", "o")
        if self.folder.exists():
            self.folder.rename(staging / "old")
        (staging / "new").rename(self.folder)
