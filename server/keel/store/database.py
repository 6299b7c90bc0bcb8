"""Opens, migrates and recovers the SQLite file, and names its tables."""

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
from keel.store.salvage import SalvageResult, has_table, salvage

# The migrations define the columns of these tables.
SESSION = pw.Table("session")
# Each row is one `Entry`, as JSON.
ENTRY = pw.Table("entry")
# Each row holds the parts that were added to a reply while it streamed.
PART = pw.Table("part")
INBOX = pw.Table("inbox")
CHANGE = pw.Table("change")
FILE_CHANGE = pw.Table("file_change")
KNOWN_TEXT = pw.Table("known")
APPROVAL = pw.Table("approval")
# This lists the sessions that auto-approve commands.
AUTO_APPROVE = pw.Table("unasked")
# This holds titles, prompts and replies as plain text, for the full-text index.
PASSAGE = pw.Table("passage")

_MIGRATIONS = Path(__file__).with_name("migrations")
_REBUILD_INDEX = "INSERT INTO passage_index (passage_index) VALUES ('rebuild')"
_MAX_IDLE_WAL_BYTES = 8 * 2**20
_MAX_TITLES = 5
_LAST_VERSION_WITH_JOURNAL = 8


class DatabaseFile:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or store_path()
        self.notice: str | None = None
        """A message for the user, if something in the store was found damaged."""
        # Processes that start together would race to set up a new file, or to set one aside.
        self._lock = FileLock(self.path.with_suffix(".lock"))
        self.database = _new_database(self.path)
        with translate_errors(self.path):
            ensure_private_folder(self.path.parent)
            self._make_sidecars_writable()
        with translate_errors(self.path), self._lock:
            try:
                self._open()
            except CorruptStoreError as error:
                self.notice = self._recover(error)
                self.database.close()
                self._open()

    @property
    def is_moved_or_deleted(self) -> bool:
        """True if the file has been moved or deleted, by Keel or by anything else."""
        try:
            return not os.path.samestat(self.path.stat(), self._opened_stat)
        except OSError:
            return True

    @contextmanager
    def guard_access(self) -> Iterator[None]:
        """Wrap every use of the database, since SQLite would keep writing to a moved file."""
        if self.is_moved_or_deleted:
            raise StoreError(
                f"Keel's session store, {self.path}, has been set aside or removed. Try once more."
            )
        try:
            if self._is_read_only and not self.database.in_transaction():
                self._reopen_if_writable()
            with translate_errors(self.path):
                yield
        except CorruptStoreError as error:
            if self._try_rebuild_index():
                message = "The index for searching sessions was damaged, and has been made again."
                raise StoreError(f"{message} Try once more.") from error
            with translate_errors(self.path), self._lock:
                message = str(error) if self.is_moved_or_deleted else self._recover(error)
                raise StoreError(message) from error

    def _open(self) -> None:
        mode = journal_mode()
        if not self.path.exists():
            self.path.touch(mode=0o600)
        self._opened_stat = self.path.stat()
        self._is_read_only = bool(find_unwritable(database_files(self.path)))
        with translate_errors(self.path):
            if notices := _set_up(self.database, self.path, mode, schema_version()):
                self.notice = " ".join(filter(None, [self.notice, *notices]))

    def _reopen_if_writable(self) -> None:
        """SQLite decides whether it may write only when it opens the files."""
        with translate_errors(self.path):
            self._make_sidecars_writable()
            if not find_unwritable(database_files(self.path)):
                self.database.close()
                self._open()

    def _make_sidecars_writable(self) -> None:
        for file in find_read_only_sidecars(self.path):
            file.chmod(file.stat().st_mode | 0o600)

    def _try_rebuild_index(self) -> bool:
        """Rebuild the search index if SQLite's check reports no other damage. True if rebuilt."""
        with suppress(StoreError), translate_errors(self.path):
            report = self.database.execute_sql("PRAGMA quick_check").fetchall()
            if all(line == "ok" or "fts5" in line.lower() for (line,) in report):
                self.database.execute_sql(_REBUILD_INDEX)
                return True
        return False

    def _recover(self, error: CorruptStoreError) -> str:
        """Replace the file with a copy of what can be read, and return a message for the user.

        The copy is finished first, so a kill or a full disk in the middle of it loses nothing.
        """
        draft = self.path.with_name(f"{self.path.name}.recovered")
        copy = _new_database(draft)
        try:
            _remove(draft)
            draft.touch(mode=0o600)
            # A journal is copied as it is, and converted when the copy is opened.
            has_journal = has_table(self.path, "journal")
            version = _LAST_VERSION_WITH_JOURNAL if has_journal else schema_version()
            _set_up(copy, draft, journal_mode(), version)
            with self._block_writers():
                salvaged = salvage(self.path, copy.connection())
                copy.close()
                backup_folder = self._set_aside()
                draft.rename(self.path)
        finally:
            copy.close()
            _remove(draft)
        return (
            f"{error} It has been set aside in {backup_folder}. {_describe(salvaged)} "
            "Your files are as they were."
        )

    @contextmanager
    def _block_writers(self) -> Iterator[None]:
        """Stop other processes from writing what the copy would miss, if the damage allows."""
        with ExitStack() as stack:
            with suppress(pw.DatabaseError, sqlite3.DatabaseError):
                connection = self.database.connection()
                connection.execute("BEGIN IMMEDIATE")
                stack.callback(connection.rollback)
            yield

    def _set_aside(self) -> Path:
        """Move the files while they are open. Closing would merge the WAL into the damage."""
        prefix = time.strftime("damaged-%Y-%m-%d-")
        backup_folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self.path.parent))
        for file in database_files(self.path):
            with suppress(FileNotFoundError):
                file.rename(backup_folder / file.name)
        return backup_folder


def _new_database(path: Path) -> pw.SqliteDatabase:
    return pw.SqliteDatabase(
        str(path),
        timeout=30,
        thread_safe=False,  # Opened in a thread, then used by the event loop alone.
        check_same_thread=False,
    )


def _set_up(database: pw.SqliteDatabase, path: Path, mode: str, target_version: int) -> list[str]:
    """Configure and migrate the database, and return what the migrations have to tell the user."""
    if (version := database.pragma("user_version")) > target_version:
        database.close()
        raise NewerStoreError(path)
    if not version:
        database.pragma("auto_vacuum", "incremental")
    if mode or not version:
        database.pragma("journal_mode", mode or "wal")
    if database.pragma("journal_mode") == "wal":
        database.pragma("synchronous", "normal")
    database.pragma("journal_size_limit", _MAX_IDLE_WAL_BYTES)
    database.pragma("foreign_keys", "on")
    return _migrate(database, target_version) if version < target_version else []


def _migrate(database: pw.SqliteDatabase, version: int) -> list[str]:
    from playhouse.migrations import Runner

    database.execute_sql("CREATE TEMP TABLE IF NOT EXISTS migration_notice (text TEXT)")
    [target] = _MIGRATIONS.glob(f"{version:04}_*.py")
    Runner(database, str(_MIGRATIONS)).up(target.stem)
    database.pragma("user_version", version)
    return [text for (text,) in database.execute_sql("SELECT text FROM migration_notice")]


def _remove(path: Path) -> None:
    for file in database_files(path):
        file.unlink(missing_ok=True)


def _describe(salvaged: SalvageResult) -> str:
    sentences = [f"Keel goes on with the sessions that could be read ({salvaged.kept})."]
    if salvaged.lost:
        titles = ", ".join(f'"{title}"' for title in salvaged.lost[:_MAX_TITLES])
        more = ", …" if len(salvaged.lost) > _MAX_TITLES else ""
        sentences.append(f"Sessions that could not ({len(salvaged.lost)}): {titles}{more}.")
    if salvaged.lost_other_rows:
        sentences.append("Some approvals, queued prompts or records for undo were lost.")
    return " ".join(sentences)


def store_path() -> Path:
    configured = os.environ.get("KEEL_STORE_DIR")
    folder = Path(configured).expanduser() if configured else data_folder()
    if configured and not folder.is_absolute():
        raise StoreError(f"KEEL_STORE_DIR is {configured!r}. Give it an absolute path.")
    return folder / "keel.db"


def schema_version() -> int:
    return len(list(_MIGRATIONS.glob("[0-9]*.py")))


def journal_mode() -> str:
    mode = os.environ.get("KEEL_JOURNAL_MODE", "").lower()
    if mode not in ("", "wal", "delete"):
        raise StoreError(f"KEEL_JOURNAL_MODE is {mode!r}. Set it to wal or delete.")
    return mode
