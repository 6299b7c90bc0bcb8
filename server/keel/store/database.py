"""The SQLite file: opening it, bringing it up to date, recovering it, and its tables."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import peewee as pw
from filelock import FileLock

from keel.locations import data_folder, ensure_private_folder
from keel.store.errors import CorruptStoreError, NewerStoreError, StoreError, translate_errors
from keel.store.file_access import database_files, find_read_only_sidecars, find_unwritable
from keel.store.salvage import SalvageResult, salvage

# The migrations give their columns.
SESSION = pw.Table("session")
# Messages, epochs, todos and all else that `Entry` names, as JSON.
ENTRY = pw.Table("entry")
# What was added to a reply while it streamed.
PART = pw.Table("part")
INBOX = pw.Table("inbox")
JOURNAL = pw.Table("journal")
KNOWN_TEXT = pw.Table("known")
APPROVAL = pw.Table("approval")
# The sessions that run commands without asking.
AUTO_APPROVE = pw.Table("unasked")
# Titles, prompts and replies as plain text, under the full-text index.
PASSAGE = pw.Table("passage")

_MIGRATIONS = Path(__file__).with_name("migrations")
_REBUILD_INDEX = "INSERT INTO passage_index (passage_index) VALUES ('rebuild')"
_LONGEST_IDLE_WAL = 8 * 2**20
_MOST_TITLES = 5


class DatabaseFile:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or store_path()
        self.notice: str | None = None
        """For the user, if the file that was there had to be set aside."""
        # Windows that start together would race to set up a new file, or to set one aside.
        self._lock = FileLock(self.path.with_suffix(".lock"))
        self.database = _database(self.path)
        with translate_errors(self.path):
            ensure_private_folder(self.path.parent)
            self._restore_modes()
        with translate_errors(self.path), self._lock:
            try:
                self._open()
            except CorruptStoreError as damage:
                self.notice = self._recover(damage)
                self.database.close()
                self._open()

    @property
    def is_moved_or_deleted(self) -> bool:
        """Whether it has been set aside or removed, by this window or by another hand."""
        try:
            return not os.path.samestat(self.path.stat(), self._opened)
        except OSError:
            return True

    @contextmanager
    def guard_access(self) -> Iterator[None]:
        """Around every use, since SQLite would go on writing to a file that has been moved."""
        if self.is_moved_or_deleted:
            raise StoreError(
                f"Keel's session store, {self.path}, has been set aside or removed. Try once more."
            )
        try:
            if self._is_read_only and not self.database.in_transaction():
                self._reopen_if_writable()
            with translate_errors(self.path):
                yield
        except CorruptStoreError as damage:
            if self._mends_index():
                message = "The index for searching sessions was damaged, and has been made again."
                raise StoreError(f"{message} Try once more.") from damage
            with translate_errors(self.path), self._lock:
                raise StoreError(
                    damage if self.is_moved_or_deleted else self._recover(damage)
                ) from damage

    def _open(self) -> None:
        mode = journal_mode()
        if not self.path.exists():
            self.path.touch(mode=0o600)
        self._opened = self.path.stat()
        self._is_read_only = bool(find_unwritable(database_files(self.path)))
        with translate_errors(self.path):
            _set_up(self.database, self.path, mode)

    def _reopen_if_writable(self) -> None:
        """SQLite decides whether it may write only when it opens the files."""
        with translate_errors(self.path):
            self._restore_modes()
            if not find_unwritable(database_files(self.path)):
                self.database.close()
                self._open()

    def _restore_modes(self) -> None:
        for file in find_read_only_sidecars(self.path):
            file.chmod(file.stat().st_mode | 0o600)

    def _mends_index(self) -> bool:
        """Only if nothing else is damaged. Newer SQLites name the index in their check."""
        with suppress(StoreError), translate_errors(self.path):
            found = self.database.execute_sql("PRAGMA quick_check").fetchall()
            if all(line == "ok" or "fts5" in line.lower() for (line,) in found):
                self.database.execute_sql(_REBUILD_INDEX)
                return True
        return False

    def _recover(self, damage: CorruptStoreError) -> str:
        """Replaces the file with a copy of what can be read, and returns words for the user.

        The copy is finished first, so a kill or a full disk in the middle of it loses nothing.
        """
        draft = self.path.with_name(f"{self.path.name}.recovered")
        copy = _database(draft)
        try:
            _remove(draft)
            draft.touch(mode=0o600)
            _set_up(copy, draft, journal_mode())
            with self._writers_held():
                salvaged = salvage(self.path, copy.connection())
                copy.close()
                aside = self._set_aside()
                draft.rename(self.path)
        finally:
            copy.close()
            _remove(draft)
        return (
            f"{damage} It has been set aside in {aside}. {_describe(salvaged)} "
            "Your files are as they were."
        )

    @contextmanager
    def _writers_held(self) -> Iterator[None]:
        """Keeps other windows from storing what the copy would miss, if the damage allows."""
        with ExitStack() as stack:
            with suppress(pw.DatabaseError, sqlite3.DatabaseError):
                connection = self.database.connection()
                connection.execute("BEGIN IMMEDIATE")
                stack.callback(connection.rollback)
            yield

    def _set_aside(self) -> Path:
        """While it is still open: closing it first would fold the WAL into the damaged file."""
        prefix = time.strftime("damaged-%Y-%m-%d-")
        aside = Path(tempfile.mkdtemp(prefix=prefix, dir=self.path.parent))
        for file in database_files(self.path):
            with suppress(FileNotFoundError):
                file.rename(aside / file.name)
        return aside


def _database(path: Path) -> pw.SqliteDatabase:
    return pw.SqliteDatabase(
        str(path),
        timeout=30,
        thread_safe=False,  # Opened in a thread, then used by the event loop alone.
        check_same_thread=False,
    )


def _set_up(database: pw.SqliteDatabase, path: Path, mode: str) -> None:
    wanted = schema_version()
    if (found := database.pragma("user_version")) > wanted:
        database.close()
        raise NewerStoreError(path)
    if not found:
        database.pragma("auto_vacuum", "incremental")
    if mode or not found:
        database.pragma("journal_mode", mode or "wal")
    if database.pragma("journal_mode") == "wal":
        database.pragma("synchronous", "normal")
    database.pragma("journal_size_limit", _LONGEST_IDLE_WAL)
    database.pragma("foreign_keys", "on")
    if found < wanted:
        from playhouse.migrations import Runner

        Runner(database, str(_MIGRATIONS)).up()
        database.pragma("user_version", wanted)


def _remove(path: Path) -> None:
    for file in database_files(path):
        file.unlink(missing_ok=True)


def _describe(salvaged: SalvageResult) -> str:
    sentences = [f"Keel goes on with the sessions that could be read ({salvaged.kept})."]
    if salvaged.lost:
        titles = ", ".join(f'"{title}"' for title in salvaged.lost[:_MOST_TITLES])
        more = ", …" if len(salvaged.lost) > _MOST_TITLES else ""
        sentences.append(f"Sessions that could not ({len(salvaged.lost)}): {titles}{more}.")
    if salvaged.lost_other_rows:
        sentences.append("Some approvals, queued prompts or records for undo were lost.")
    return " ".join(sentences)


def store_path() -> Path:
    given = os.environ.get("KEEL_STORE_DIR")
    folder = Path(given).expanduser() if given else data_folder()
    if given and not folder.is_absolute():
        raise StoreError(f"KEEL_STORE_DIR is {given!r}. Give it an absolute path.")
    return folder / "keel.db"


def schema_version() -> int:
    return len(list(_MIGRATIONS.glob("[0-9]*.py")))


def journal_mode() -> str:
    mode = os.environ.get("KEEL_JOURNAL_MODE", "").lower()
    if mode not in ("", "wal", "delete"):
        raise StoreError(f"KEEL_JOURNAL_MODE is {mode!r}. Set it to wal or delete.")
    return mode
