"""Finds the store's files that cannot be written."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def database_files(path: Path) -> list[Path]:
    """Return the files that SQLite keeps beside the database, and last the database itself."""
    return [path.with_name(path.name + ending) for ending in ("-wal", "-shm", "-journal", "")]


def find_unwritable(files: Iterable[Path]) -> list[Path]:
    return [
        file for file in files if not os.access(file, os.R_OK | os.W_OK) and os.path.lexists(file)
    ]


def find_read_only_sidecars(path: Path) -> list[Path]:
    """Return the user's own files that are read-only beside a database which no longer is.

    SQLite gives them the database's mode when it makes them, and never changes it.
    """
    sidecars = []
    if os.access(path, os.R_OK | os.W_OK):
        for file in find_unwritable([*database_files(path), path.with_suffix(".lock")]):
            with suppress(FileNotFoundError):
                if sys.platform == "win32" or file.stat().st_uid == os.getuid():
                    sidecars.append(file)
    return sidecars


def find_write_obstacles(path: Path) -> list[Path]:
    """Return the files and folders that the user has to make writable."""
    locks = path.with_name("locks")
    needed = [*database_files(path), path.with_suffix(".lock"), locks]
    with suppress(OSError):
        needed += sorted(locks.iterdir())
    restored = find_read_only_sidecars(path)
    return [file for file in find_unwritable(needed) if file not in restored]
