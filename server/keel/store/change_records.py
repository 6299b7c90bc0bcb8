"""Reads and writes the tables of the change history."""

import os
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from keel.conversation.redaction import redact_bytes
from keel.conversation.text import dump_json
from keel.store.change_types import (
    AGENT_SOURCES,
    Author,
    Change,
    ChangeDetails,
    FileChange,
    FileDetails,
    Marks,
    Source,
)
from keel.store.store import Store

# These statements are raw SQL, since they run around every command and edit.
_CHANGE_COLUMNS = "c.id, c.session_id, c.turn, c.call_id, c.source, c.at, c.details, c.writer"
_FILES = f"""
    SELECT f.id, f.path, f.moved_from, f.at, f.details, {_CHANGE_COLUMNS}
    FROM file_change f JOIN change c ON c.id = f.change_id"""
_IS_NOT_REVERTED = "json_extract(CAST(f.details AS TEXT), '$.marks.status') IS NOT 'reverted'"
_ADD_CHANGE = """
    INSERT INTO change (session_id, turn, call_id, source, at, details, writer)
    VALUES (?, ?, ?, ?, ?, ?, ?)"""
_ADD_FILE = """
    INSERT INTO file_change (change_id, path, moved_from, at, is_pending, details)
    VALUES (?, ?, ?, ?, ?, ?)"""
_UPDATE_FILE = "UPDATE file_change SET is_pending = ?, details = ? WHERE id = ?"
_DELETE_IF_EMPTY = """
    DELETE FROM change WHERE id = ?1
    AND NOT EXISTS (SELECT 1 FROM file_change WHERE change_id = ?1)"""
# A pending change is followed through the moves made after it, so those are needed too.
_DELETE_SETTLED = """
    DELETE FROM change WHERE at < ?1 AND writer IS NULL AND NOT EXISTS (
        SELECT 1 FROM file_change f WHERE f.change_id = change.id AND (
            f.is_pending OR f.at >= ?1 OR (f.moved_from IS NOT NULL
            AND f.id > (SELECT min(id) FROM file_change WHERE is_pending))))"""

_decode_change = msgspec.json.Decoder(ChangeDetails).decode
_decode_file = msgspec.json.Decoder(FileDetails).decode


class ChangeRecords:
    """Each method that writes is atomic. Use `store.transaction()` to combine several."""

    def __init__(self, store: Store) -> None:
        self.store, self._writes = store, 0

    def version(self) -> tuple[int, int]:
        """Return a value that differs after this or another process has written a file change."""
        [(others,)] = self._query("PRAGMA data_version")
        return self._writes, others

    # Changes

    def begin(
        self, author: Author, source: Source, details: ChangeDetails, writer: str | None
    ) -> Change:
        now = time.time()
        row = author.session, author.turn, author.call_id, source, now, _encode(details), writer
        with self.store.transaction():
            id = self.store.database.execute_sql(_ADD_CHANGE, row).lastrowid
        return Change(id, author, source, now, details, writer)

    def finish(self, id: int) -> None:
        """Mark a change as whole. One that left nothing to undo or to report is deleted."""
        with self.store.transaction():
            self._execute("UPDATE change SET writer = NULL WHERE id = ?", id)
            change = self.change(id)
            details = change.details if change else ChangeDetails()
            if not (details.notes or details.reaches_outside or details.earlier_marks):
                self._execute(_DELETE_IF_EMPTY, id)

    def delete(self, id: int) -> None:
        with self.store.transaction():
            self._writes += 1
            self._execute("DELETE FROM change WHERE id = ?", id)

    def delete_settled(self, made_before: float) -> None:
        """Delete the old changes that review has no more use for."""
        with self.store.transaction():
            self._writes += 1
            self._execute(_DELETE_SETTLED, made_before)

    def add_notes(self, id: int, notes: Sequence[str]) -> None:
        with self.store.transaction():
            if change := self.change(id):
                unique = tuple(dict.fromkeys((*change.details.notes, *notes)))
                details = replace(change.details, notes=unique)
                self._execute("UPDATE change SET details = ? WHERE id = ?", _encode(details), id)

    def change(self, id: int) -> Change | None:
        return next(iter(self._changes("c.id = ?", id)), None)

    def unfinished(self) -> list[Change]:
        return self._changes("c.writer IS NOT NULL")

    def changes_of(self, session: str) -> list[Change]:
        return self._changes("c.session_id = ?", session)

    # Files

    def add_files(self, change: int, files: Iterable[FileChange]) -> None:
        now = time.time()
        with self.store.transaction():
            self._writes += 1
            for file in files:
                paths = os.fsencode(file.path), file.moved_from and os.fsencode(file.moved_from)
                self._execute(_ADD_FILE, change, *paths, now, *_stored_details(file.details))

    def update_files(self, details: Mapping[int, FileDetails]) -> None:
        with self.store.transaction():
            self._writes += 1
            for id, new in details.items():
                self._execute(_UPDATE_FILE, *_stored_details(new), id)

    def set_marks(self, marks: Mapping[int, Marks]) -> None:
        with self.store.transaction():
            files = [file for id in marks for file in self._files("f.id = ?", id)]
            self.update_files({f.id: replace(f.details, marks=marks[f.id]) for f in files})

    def delete_files(self, ids: Iterable[int]) -> None:
        with self.store.transaction():
            self._writes += 1
            for id in ids:
                self._execute("DELETE FROM file_change WHERE id = ?", id)

    def files_of_change(self, change: int) -> list[FileChange]:
        return self._files("c.id = ?", change)

    def files_of_session(self, session: str) -> list[FileChange]:
        return self._files("c.session_id = ?", session)

    def undoable_files(self, session: str) -> list[FileChange]:
        """Return what the session's agent did, except what has been reverted or undone."""
        return [
            file
            for file in self.files_of_session(session)
            if file.owner.source in AGENT_SOURCES and file.details.marks.status != "reverted"
        ]

    def last_revert(self, session: str) -> Change | None:
        """Return the session's latest revert that a redo has not taken back."""
        condition = f"""c.session_id = ? AND c.source = 'revert' AND c.writer IS NULL AND EXISTS (
            SELECT 1 FROM file_change f WHERE f.change_id = c.id AND {_IS_NOT_REVERTED})"""
        return next(reversed(self._changes(condition, session)), None)

    def sessions_that_changed(self, turn: int, since: float) -> list[str]:
        """Return the sessions whose prompt at this position has led to changes since that time."""
        query = "SELECT DISTINCT session_id FROM change WHERE turn = ? AND at >= ? ORDER BY 1"
        return [session for (session,) in self._query(query, turn, since)]

    def uncertain_files(self, folders: Collection[Path], session: str | None) -> list[FileChange]:
        """Return what review leaves out, ignored files aside: a session's, or else the folders'."""
        condition = f"""{_IS_NOT_REVERTED}
            AND json_extract(CAST(f.details AS TEXT), '$.caveat') != 'ignored'"""
        if session:
            return self._files(f"c.session_id = ? AND {condition}", session)
        files = {
            file.id: file
            for folder in map(os.fsencode, folders)
            for file in self._files(
                f"f.path BETWEEN ? AND ? AND {condition}", *descendant_range(folder)
            )
        }
        return [files[id] for id in sorted(files)]

    def all_files(self) -> list[FileChange]:
        return self._files("1")

    def file(self, id: int) -> FileChange | None:
        return next(iter(self._files("f.id = ?", id)), None)

    def unsaved_files(self) -> list[FileChange]:
        return self._files("instr(CAST(f.details AS TEXT), '\"unsaved_over\":')")

    def latest_at(self, path: Path) -> FileChange | None:
        latest = "f.id = (SELECT max(id) FROM file_change WHERE path = ?)"
        return next(iter(self._files(latest, os.fsencode(path))), None)

    def files_at(self, path: Path, since: float) -> list[FileChange]:
        return self._files("f.path = ? AND f.at >= ?", os.fsencode(path), since)

    def has_files(self, session: str) -> bool:
        return bool(self._query(f"{_FILES} WHERE c.session_id = ? LIMIT 1", session))

    def was_edited_by(self, session: str, path: Path) -> bool:
        """True if one of the session's edit tools has changed the file."""
        condition = "f.path = ? AND c.session_id = ? AND c.source = 'edit'"
        return bool(self._query(f"{_FILES} WHERE {condition} LIMIT 1", os.fsencode(path), session))

    def pending_files(self, folders: Collection[Path], session: str | None) -> list[FileChange]:
        """Return what awaits review in the folders, or from their sessions or that session."""
        conditions, values = ["c.session_id = ?"], list[Any]([session])
        for folder in map(os.fsencode, folders):
            conditions.append("f.path BETWEEN ? AND ?")
            conditions.append("c.session_id IN (SELECT id FROM session WHERE folder = ?)")
            values += [*descendant_range(folder), folder]
        return self._files(f"f.is_pending AND ({' OR '.join(conditions)})", *values)

    def moves_since(self, change: FileChange) -> list[FileChange]:
        """Return the agent's later moves, and earlier ones that were reverted only afterwards."""
        condition = """f.moved_from IS NOT NULL AND c.source IN ('edit', 'command', 'job')
            AND (f.id > ? OR json_extract(CAST(f.details AS TEXT), '$.marks.moved_back_at') > ?)"""
        return self._files(condition, change.id, change.at)

    def _changes(self, condition: str, *values: object) -> list[Change]:
        rows = self._query(f"SELECT {_CHANGE_COLUMNS} FROM change c WHERE {condition}", *values)
        return sorted(map(_change, rows), key=lambda change: change.id)

    def _files(self, condition: str, *values: object) -> list[FileChange]:
        changes: dict[int, Change] = {}
        files = []
        for id, path, source, at, details, *owner in self._query(
            f"{_FILES} WHERE {condition}", *values
        ):
            if owner[0] not in changes:
                changes[owner[0]] = _change(owner)
            moved_from = Path(os.fsdecode(source)) if source else None
            path, change = Path(os.fsdecode(path)), changes[owner[0]]
            files.append(FileChange(path, _decode_file(details), moved_from, id, at, change))
        return sorted(files, key=lambda file: file.id)

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self.store.file.guard_access():
            return list(self.store.database.execute_sql(statement, values))

    def _execute(self, statement: str, *values: object) -> None:
        self.store.database.execute_sql(statement, values)


def descendant_range(folder: bytes) -> tuple[bytes, bytes]:
    """Return two values between which all the paths below a folder sort."""
    prefix = folder.rstrip(os.sep.encode()) + os.sep.encode()
    return prefix, prefix + b"\xff" * 8


def _change(row: Sequence[Any]) -> Change:
    id, session, turn, call_id, source, at, details, writer = row
    return Change(id, Author(session, turn, call_id), source, at, _decode_change(details), writer)


def _stored_details(details: FileDetails) -> tuple[bool, bytes]:
    return details.awaits_review, msgspec.json.encode(details)


def _encode(details: ChangeDetails) -> bytes:
    return redact_bytes(dump_json(details))
