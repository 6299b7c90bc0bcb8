"""Caches the content of URLs from the settings on disk, and refreshes it in the background."""

import asyncio
import hashlib
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from keel.config.findings import Finding
from keel.context.http import DownloadError, HttpGet, open_fetcher
from keel.context.source import UnavailableError
from keel.locations import cache_folder, ensure_private_folder
from keel.workspace.disk import write_atomically

_logger = logging.getLogger(__name__)

FRESH_SECONDS = 300.0
RETRY_SECONDS = 30.0
FIRST_WAIT_SECONDS = 2.0

Fetch = Callable[[str, HttpGet], Awaitable[dict[str, bytes]]]
"""Fetches the files at one URL, keyed by their relative path. Raises `DownloadError`."""


class Download:
    def __init__(self, url: str, label: str, cache: Path, fetch: Fetch) -> None:
        self.label, self.folder = label, cache / "files"
        self._url, self._fetch = url, fetch
        self._marker, self._lock = cache / "done", cache / "lock"
        self._error: str | None = None
        self._started = float("-inf")
        self._task: asyncio.Task[None] | None = None

    def require_copy(self) -> None:
        if not self._marker.exists():
            raise UnavailableError(self._error or "it is still being downloaded")

    def findings(self) -> Iterator[Finding]:
        if self._error:
            has_copy = self._marker.exists()
            outcome = "The last copy is used." if has_copy else "It is left out for now."
            yield Finding(self.label, f"The download failed: {self._error}. {outcome}")

    def start_if_due(self) -> asyncio.Task[None] | None:
        is_running = self._task and not self._task.done()
        is_backing_off = self._error and time.monotonic() - self._started < RETRY_SECONDS
        if self._is_fresh():
            self._error = None  # Another Keel process may have downloaded it.
        elif not is_running and not is_backing_off:
            self._started, self._task = time.monotonic(), asyncio.create_task(self._download())
        return self._task

    async def wait_for_first_copy(self) -> None:
        """Wait briefly, and never after a failure, so a slow server delays only one prompt."""
        remaining = self._started + FIRST_WAIT_SECONDS - time.monotonic()
        if self._task and remaining > 0 and not self._error and not self._marker.exists():
            await asyncio.wait([self._task], timeout=remaining)

    def _is_fresh(self) -> bool:
        try:
            return abs(time.time() - self._marker.stat().st_mtime) < FRESH_SECONDS
        except OSError:
            return False

    async def _download(self) -> None:
        try:
            async with open_fetcher() as get:
                files = await self._fetch(self._url, get)
            await asyncio.to_thread(self._store, files)
            self._error = None
        except (DownloadError, OSError) as error:
            self._error = str(error)
        except Exception as error:  # Nobody awaits this task, so it would go unseen.
            _logger.exception("The download of %s failed", self.label)
            self._error = repr(error)

    def _store(self, files: dict[str, bytes]) -> None:
        """Replace the files one by one, so that the paths the model knows stay valid throughout."""
        from filelock import FileLock

        ensure_private_folder(cache_folder())
        wanted = {ensure_private_folder(self.folder) / name: data for name, data in files.items()}
        with FileLock(self._lock, timeout=10):
            for path in sorted(self.folder.rglob("*"), reverse=True):
                if path.is_file() and path not in wanted:
                    path.unlink()
                elif path.is_dir() and not any(path.iterdir()):
                    path.rmdir()
            for path, data in wanted.items():
                if not path.exists() or path.read_bytes() != data:
                    write_atomically(path, data)
            self._marker.touch()


class DownloadCache:
    """Manages all downloads of one kind, such as skills or instructions."""

    def __init__(self, kind: str, fetch: Fetch) -> None:
        self._kind, self._fetch = kind, fetch
        self._by_url: dict[str, Download] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def for_urls(self, urls: tuple[str, ...]) -> list[Download]:
        return [self._by_url.get(url) or self._add(url) for url in dict.fromkeys(urls)]

    async def refresh(self, urls: tuple[str, ...]) -> None:
        for download in self.for_urls(urls):
            if task := download.start_if_due():
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
        for download in self.for_urls(urls):
            await download.wait_for_first_copy()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _add(self, url: str) -> Download:
        # The model reads the label, so the password and the query, which may be a token, are
        # removed.
        label = re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)
        if any(other.label == label for other in self._by_url.values()):
            label = f"{label} ({len(self._by_url) + 1})"
        digest = hashlib.sha256(ascii(url).encode()).hexdigest()[:16]
        cache = cache_folder().resolve() / self._kind / digest
        return self._by_url.setdefault(url, Download(url, label, cache, self._fetch))
