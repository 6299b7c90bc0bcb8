"""Copies all that can still be read of a damaged store into a new one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_MAX_UNREADABLE_ROWS = 100_000
"""After this many unreadable ids in a row, the rest of the table is assumed to be lost."""
_UNTITLED = "Recovered session"
# The search index is made again from the logs.
_TABLES = """
    SELECT name FROM sqlite_master
    WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'passage%'"""
# These count a session's conversation rows. Indexes answer them without reading the rows.
_COUNTS = {
    "entry": "SELECT count(*) FROM entry WHERE session_id = ?",
    "piece": "SELECT count(*) FROM piece WHERE session_id = ?",
    "part": """SELECT count(*) FROM part
        WHERE entry_id IN (SELECT id FROM entry WHERE session_id = ?)""",
}
_WITH_GAPS = "SELECT session_id FROM entry GROUP BY session_id HAVING count(*) <= max(position)"


@dataclass(frozen=True, slots=True)
class SalvageResult:
    kept: int
    """The number of sessions, not counting those of sub-agents."""
    lost: list[str]
    """The titles of the sessions whose conversation could not be read."""
    lost_other_rows: bool
    """True if something else was lost, such as an approval or a record for undo."""


def salvage(damaged: Path, new: sqlite3.Connection) -> SalvageResult:
    """Fill `new`, which has the tables but no sessions. The damaged file is only read."""
    with _open_damaged(damaged) as old:
        new.execute("PRAGMA foreign_keys = OFF")
        new.execute("BEGIN")
        tables = [name for (name,) in new.execute(_TABLES).fetchall() if _is_empty(new, name)]
        incomplete = {table for table in tables if not _copy_table(old, new, table)}
        if "session" in incomplete:
            _restore_sessions(old, new)
        lost = {session for (session,) in new.execute(_WITH_GAPS)}
        titles = dict(new.execute("SELECT id, title FROM session"))
        for count in (_COUNTS[table] for table in incomplete & _COUNTS.keys()):
            for session in titles:
                if _query(old, count, session) not in ([], _query(new, count, session)):
                    lost.add(session)
    new.executemany("DELETE FROM session WHERE id = ?", [(session,) for session in lost])
    while orphans := new.execute("PRAGMA foreign_key_check").fetchall():
        for table, row, *_ in orphans:
            new.execute(f'DELETE FROM "{table}" WHERE rowid = ?', (row,))
    new.execute("UPDATE session SET indexed_to = 0")
    new.execute(
        "INSERT INTO passage (session_id, position, text) SELECT id, -1, title FROM session"
    )
    new.execute("COMMIT")
    [(kept,)] = new.execute("SELECT count(*) FROM session WHERE parent_id IS NULL AND title != ''")
    lost_titles = sorted(titles.get(session) or session for session in lost)
    return SalvageResult(kept, lost_titles, bool(incomplete - _COUNTS.keys() - {"session"}))


def has_table(damaged: Path, table: str) -> bool:
    with _open_damaged(damaged) as old:
        return bool(_query(old, "SELECT name FROM pragma_table_info(?)", table))


@contextmanager
def _open_damaged(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        _query(database, "PRAGMA writable_schema = ON")  # Or SQLite reads none of a truncated file.
        yield database


def _is_empty(database: sqlite3.Connection, table: str) -> bool:
    return not database.execute(f'SELECT 1 FROM "{table}" LIMIT 1').fetchall()


def _copy_table(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> bool:
    """Copy a table, and return whether no row was lost. An older store may lack columns."""
    columns = "SELECT name FROM pragma_table_info(?)"
    shared = set(_query(old, columns, table)) & set(_query(new, columns, table))
    if not shared:
        return True
    names = ", ".join(f'"{name}"' for (name,) in shared)
    insert = f'INSERT OR IGNORE INTO "{table}" (rowid, {names}) VALUES (?{", ?" * len(shared)})'
    is_whole = True
    for row in _rows(old, table, names):
        if row is None or not new.execute(insert, row).rowcount:
            is_whole = False
    return is_whole


def _rows(old: sqlite3.Connection, table: str, columns: str) -> Iterator[tuple[Any, ...] | None]:
    """Yield each row, or None if it is unreadable. A plain scan would stop at the damage."""
    next_row = f'SELECT rowid, {columns} FROM "{table}" WHERE rowid >= ? ORDER BY rowid LIMIT 1'
    next_id = failures = 0
    while failures < _MAX_UNREADABLE_ROWS:
        try:
            row = old.execute(next_row, (next_id,)).fetchone()
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            next_id, failures = next_id + 1, failures + 1
            yield None
            continue
        if row is None:
            return
        next_id, failures = max(next_id, row[0]) + 1, 0
        yield row


def _restore_sessions(old: sqlite3.Connection, new: sqlite3.Connection) -> None:
    """Rebuild lost session rows from the table's indexes. One bad page can hold dozens."""

    def indexed(index: str, column: str) -> dict[int, Any]:
        return dict(_query(old, f"SELECT rowid, {column} FROM session INDEXED BY {index}"))

    folders = indexed("session_folder_updated", "folder")
    times = indexed("session_folder_updated", "updated")
    parents = indexed("session_parent_id", "parent_id")
    title_query = "SELECT text FROM passage WHERE session_id = ? AND position = -1"
    for row, session in indexed("sqlite_autoindex_session_1", "id").items():
        [(title,)] = _query(old, title_query, session) or [(_UNTITLED,)]
        new.execute(
            "INSERT OR IGNORE INTO session (id, folder, title, created, updated, parent_id) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            (session, folders.get(row), title, times.get(row), times.get(row), parents.get(row)),
        )


def _query(database: sqlite3.Connection, statement: str, *values: object) -> list[Any]:
    """Return no rows if the damage is in the way."""
    try:
        return database.execute(statement, values).fetchall()
    except sqlite3.DatabaseError as error:
        if not _is_damage(error):
            raise
        return []


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    """False if the store is only busy, which must not be mistaken for corruption."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
