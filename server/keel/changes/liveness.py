"""Tells whether the process that began a change is still alive, and if not, when it died."""

import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from keel.locations import ensure_private_folder
from keel.store.errors import translate_errors

# `read` returns when the system closes Keel's end of the pipe.
_NOTE_DEATH = 'read -r _; : > "$0"'
_PREFIX = "writer-"


class Writer:
    """This process, as a maker of changes. It holds a lock that the system frees when it dies."""

    def __init__(self, store_folder: Path) -> None:
        self.name = f"{_PREFIX}{secrets.token_hex(8)}"
        self._folder = store_folder / "locks"
        self._lock = self._lock_of(self.name)
        self._witness: subprocess.Popen[bytes] | None = None

    def register(self) -> str:
        """Return the name to store with an unfinished change."""
        if not self._lock.is_locked:
            with translate_errors(self._folder):
                ensure_private_folder(self._folder)
                self._lock.acquire()
        return self.name

    def record_time_of_death(self) -> None:
        """Start a shell that notes when Keel dies. Files that change later are someone else's."""
        if self._witness is None and sys.platform != "win32":
            self._witness = subprocess.Popen(
                ["/bin/sh", "-c", _NOTE_DEATH, self._death_file(self.name)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Otherwise a signal to Keel's group would kill it.
            )

    def is_alive(self, name: str) -> bool:
        with suppress(Timeout), self._lock_of(name):
            return False
        return True

    def died_at_ns(self, name: str) -> int:
        """Return the time by the file system's clock, or 0 if unknown, as after a power cut."""
        with suppress(OSError):
            return self._death_file(name).stat().st_mtime_ns
        return 0

    def delete_leftovers(self, still_needed: set[str]) -> None:
        for file in self._folder.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                is_old = file.stat().st_mtime < time.time() - 60  # A new one may not be locked yet.
                if is_old and file.stem not in still_needed and not self.is_alive(file.stem):
                    self._death_file(file.stem).unlink(missing_ok=True)
                    Path(self._lock_of(file.stem).lock_file).unlink(missing_ok=True)

    def close(self) -> None:
        if self._witness:
            with self._witness:
                self._witness.kill()
        if self._lock.is_locked:
            self._lock.release()
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()

    def _lock_of(self, name: str) -> FileLock:
        return FileLock(self._folder / f"{name}.lock", blocking=False, thread_local=False)

    def _death_file(self, name: str) -> Path:
        return self._folder / f"{name}.died"
