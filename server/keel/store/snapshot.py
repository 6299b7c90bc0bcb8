"""A copy of a workspace folder as it was last seen, from which a command's changes are found.

It is a cache that all Keel processes share. If it is lost, the next scan makes it again.
"""

import hashlib
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from keel.locations import ensure_private_folder
from keel.store.change_records import descendant_range
from keel.store.change_types import GitHead
from keel.store.database import journal_mode
from keel.store.errors import CorruptStoreError, StoreError, translate_errors
from keel.store.file_access import database_files

# The index holds all but the bytes, so that a scan which finds nothing reads none of them.
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entry (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        folder BLOB, name BLOB, stamp BLOB, is_ignored INTEGER, size INTEGER, data BLOB);
    CREATE INDEX IF NOT EXISTS entry_place ON entry (folder, name, stamp, is_ignored, size);
    CREATE TABLE IF NOT EXISTS repository (root BLOB PRIMARY KEY, head BLOB)"""
_ENTRIES = "SELECT folder, name, stamp, is_ignored, size, rowid FROM entry"
_PAGE_BYTES = 32768


class DamagedSnapshotError(StoreError):
    """The snapshot has been deleted, so the next scan begins a new one."""


class SnapshotEntry(NamedTuple):
    folder: bytes
    name: bytes
    stamp: bytes
    is_ignored: bool
    size: int | None
    """The size of the copy, or None if the file was not copied or the folder not entered."""
    id: int


class SnapshotCursor(NamedTuple):
    generation: int
    """It differs once the snapshot has been made again."""
    last_id: int


class Snapshot:
    """One thread of one process uses it at a time, under the lock `lock_file`."""

    def __init__(self, store_folder: Path, root: Path) -> None:
        name = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self.path = _snapshots_folder(store_folder) / f"{name}.db"
        self.lock_file = self.path.with_suffix(".lock")
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    @contextmanager
    def guard_access(self) -> Iterator[None]:
        try:
            with translate_errors(self.path):
                yield
        except CorruptStoreError as error:
            self.close()
            for file in database_files(self.path):
                file.unlink(missing_ok=True)
            message = "Keel's copy of the workspace was damaged, and will be made again."
            raise DamagedSnapshotError(f"{message} Try once more.") from error

    def open(self) -> None:
        """Connect, or connect again if the file has been deleted since."""
        with suppress(FileNotFoundError):
            if self._connection and self.path.stat().st_ino == self._inode:
                return
        self.close()
        ensure_private_folder(self.path.parent)
        if not self.path.exists():  # Closing any other handle on it would drop SQLite's locks.
            self.path.touch(mode=0o600)
        os.utime(self.path)
        self._inode = self.path.stat().st_ino
        self._connection = db = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
        db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        db.execute("PRAGMA synchronous = normal")
        db.executescript(_SCHEMA)

    @property
    def is_complete(self) -> bool:
        """False until a first scan has ended. Until then, a missing entry says nothing."""
        return bool(self._db.execute("PRAGMA user_version").fetchone()[0])

    def mark_complete(self) -> None:
        self.commit()
        # The log is switched on only now, since it would make the first scan write twice.
        self._db.execute(f"PRAGMA journal_mode = {journal_mode() or 'wal'}")
        self._db.execute(f"PRAGMA user_version = {1 + secrets.randbelow(2**30)}")

    def entries_since(
        self, cursor: SnapshotCursor | None
    ) -> tuple[SnapshotCursor, list[SnapshotEntry]]:
        """Return the entries that were added or changed since the cursor was returned, or all."""
        [(generation,)] = self._db.execute("PRAGMA user_version")
        if cursor and cursor.generation == generation:
            rows = self._db.execute(f"{_ENTRIES} WHERE rowid > ? ORDER BY rowid", (cursor.last_id,))
        else:
            cursor, rows = None, self._db.execute(f"{_ENTRIES} ORDER BY folder, name")
        entries = list(map(SnapshotEntry._make, rows))
        last_id = max((entry.id for entry in entries), default=cursor.last_id if cursor else 0)
        return SnapshotCursor(generation, last_id), entries

    def entry(self, folder: bytes, name: bytes) -> SnapshotEntry | None:
        rows = self._db.execute(f"{_ENTRIES} WHERE folder = ? AND name = ?", (folder, name))
        return next(map(SnapshotEntry._make, rows.fetchall()), None)

    def children(self, folder: bytes) -> dict[bytes, SnapshotEntry]:
        rows = self._db.execute(f"{_ENTRIES} WHERE folder = ?", (folder,))
        return {row[1]: SnapshotEntry._make(row) for row in rows.fetchall()}

    def descendants(self, folder: bytes) -> list[SnapshotEntry]:
        query = f"{_ENTRIES} WHERE folder = ? OR folder BETWEEN ? AND ?"
        rows = self._db.execute(query, (folder, *descendant_range(folder)))
        return list(map(SnapshotEntry._make, rows))

    def data(self, entry: SnapshotEntry) -> bytes | None:
        [(data,)] = self._db.execute("SELECT data FROM entry WHERE rowid = ?", (entry.id,))
        return None if data is None else bytes(data)

    def totals(self, is_ignored: bool) -> tuple[int, int]:
        """Return the number of ignored or other entries, and the size of their copies."""
        query = (
            "SELECT count(*), total(size) FROM entry INDEXED BY entry_place WHERE is_ignored = ?"
        )
        [(count, size)] = self._db.execute(query, (is_ignored,))
        return count, int(size)

    def add(
        self, folder: bytes, name: bytes, stamp: bytes, is_ignored: bool, data: bytes | None
    ) -> None:
        row = folder, name, stamp, is_ignored, None if data is None else len(data), data
        self._db.execute("INSERT INTO entry VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def set_stamp(self, entry: SnapshotEntry, stamp: bytes) -> None:
        self._db.execute("UPDATE entry SET stamp = ? WHERE rowid = ?", (stamp, entry.id))

    def remove(self, entry: SnapshotEntry) -> None:
        self._db.execute("DELETE FROM entry WHERE rowid = ?", (entry.id,))

    def repositories(self) -> dict[Path, GitHead]:
        rows = self._db.execute("SELECT root, head FROM repository").fetchall()
        return {
            Path(os.fsdecode(root)): msgspec.json.decode(head, type=GitHead) for root, head in rows
        }

    def set_repository(self, root: Path, head: GitHead | None) -> None:
        self._db.execute("DELETE FROM repository WHERE root = ?", (os.fsencode(root),))
        if head:
            row = os.fsencode(root), msgspec.json.encode(head)
            self._db.execute("INSERT INTO repository VALUES (?, ?)", row)

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        """Disconnect, and drop whatever has not been committed."""
        if self._connection:
            self._connection.close()
        self._connection = None

    @property
    def _db(self) -> sqlite3.Connection:
        assert self._connection
        return self._connection


def delete_unused_snapshots(store_folder: Path, unused_seconds: float) -> None:
    for path in _snapshots_folder(store_folder).glob("*.db"):
        with suppress(OSError):
            files = [file for file in database_files(path) if file.exists()]
            if all(file.stat().st_mtime < time.time() - unused_seconds for file in files):
                for file in files:
                    file.unlink()


def _snapshots_folder(store_folder: Path) -> Path:
    return store_folder / "snapshots"
