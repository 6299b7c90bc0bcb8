"""Turns SQLite and file system errors into messages for the user."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import peewee as pw

from keel.conversation.errors import KeelError
from keel.store.file_access import database_files, find_unwritable

_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class StoreError(KeelError):
    pass


class CorruptStoreError(StoreError):
    pass


class NewerStoreError(StoreError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was written by a newer Keel. Upgrade Keel to open it.")


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (pw.DatabaseError, sqlite3.DatabaseError, OSError) as error:
        cause = _root_cause(error)
        if getattr(cause, "sqlite_errorcode", 0) & 0xFF in _CORRUPTION_CODES:
            raise CorruptStoreError(f"Keel's session store is damaged ({cause}).") from error
        files = ", ".join(map(str, find_unwritable(database_files(path)))) or "the file"
        raise StoreError(
            f"Keel cannot use its session store, {path}: {cause}. "
            f"Check that the disk has room and that {files} can be written."
        ) from error


def _root_cause(error: BaseException) -> BaseException:
    """Return SQLite's original error, which peewee wraps and a failed rollback would hide."""
    while isinstance(error.__context__, pw.DatabaseError | sqlite3.DatabaseError):
        error = error.__context__
    return error
