"""The SQLite file: opening it, bringing it up to date, and its tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import peewee as pw
from filelock import FileLock

from keel.conversation.errors import KeelError

# The migrations give their columns.
SESSION = pw.Table("session")
# Messages, epochs, todos and all else that `Entry` names, as JSON.
ENTRY = pw.Table("entry")
# What was added to a reply while it streamed.
PART = pw.Table("part")
INBOX = pw.Table("inbox")
JOURNAL = pw.Table("journal")
KNOWN = pw.Table("known")
APPROVAL = pw.Table("approval")
# The sessions that run commands without asking.
UNASKED = pw.Table("unasked")
# Titles, prompts and replies as plain text, under the full-text index.
PASSAGE = pw.Table("passage")

_MIGRATIONS = Path(__file__).with_name("migrations")


class StoreError(KeelError):
    pass


def open_database(path: Path) -> pw.SqliteDatabase:
    # Locked, because windows that start together would race to set up a new file.
    with reported(path), FileLock(path.with_suffix(".lock")):
        path.touch(mode=0o600)
        database = pw.SqliteDatabase(
            str(path),
            timeout=30,
            thread_safe=False,  # Opened in a thread, then used by the event loop alone.
            check_same_thread=False,
            pragmas=[
                ("auto_vacuum", "incremental"),
                ("journal_mode", "wal"),
                ("synchronous", "normal"),
                ("foreign_keys", "on"),
            ],
        )
        _migrate(database, path)
    return database


@contextmanager
def reported(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (pw.DatabaseError, OSError) as error:
        raise StoreError(
            f"Keel cannot use its session store, {path}: {error}. "
            "Check that the disk has room and that the file can be written."
        ) from error


def _migrate(database: pw.SqliteDatabase, path: Path) -> None:
    wanted = len(list(_MIGRATIONS.glob("[0-9]*.py")))
    found = database.pragma("user_version")
    if found > wanted:
        raise StoreError(f"{path} was written by a newer Keel. Upgrade Keel to open it.")
    if found < wanted:
        from playhouse.migrations import Runner

        Runner(database, str(_MIGRATIONS)).up()
        database.pragma("user_version", wanted)
