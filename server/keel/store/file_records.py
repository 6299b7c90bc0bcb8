"""Stores a session's journal of file changes, and the file texts that the model knows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from keel.store.database import JOURNAL, KNOWN_TEXT
from keel.store.store import Store

# `applied` is in a buffer only; `saved` is on the disk; `failed` never landed.
State = Literal["intended", "applied", "saved", "failed"]
# States are stored by first letter, since SQLite rewrites a whole row when its size changes.
_STATES: dict[str, State] = {state[0]: state for state in get_args(State)}


@dataclass(slots=True)
class JournalRow:
    id: int
    path: Path
    state: State
    before: str | None
    """A digest of the file's text, or None if there was no file."""
    after: str | None


class FileRecords:
    def __init__(self, store: Store, session: str) -> None:
        self._store, self._db, self._session = store, store.database, session

    def version(self) -> int:
        """Return a number that changes when another process writes to the store."""
        with self._store.file.guard_access():
            return int(self._db.pragma("data_version"))

    def live_rows(self) -> list[JournalRow]:
        """Return the rows that still have a body, oldest first."""
        c = JOURNAL.c
        query = JOURNAL.select(c.id, c.path, c.state, c.before, c.after).order_by(c.id)
        rows = self._store.rows(query.where(c.session_id == self._session, c.body.is_null(False)))
        return [
            JournalRow(id, Path(os.fsdecode(path)), _STATES[state], *rest)
            for id, path, state, *rest in rows
        ]

    def body(self, id: int) -> bytes:
        [(body,)] = self._store.rows(JOURNAL.select(JOURNAL.c.body).where(JOURNAL.c.id == id))
        return bytes(body)

    def record_intent(
        self, path: Path, before: str | None, after: str | None, body: bytes
    ) -> JournalRow:
        fields = {"path": os.fsencode(path), "before": before, "after": after, "body": body}
        query = JOURNAL.insert(session_id=self._session, state="i", **fields)
        with self._store.transaction():
            return JournalRow(int(query.execute(self._db)), path, "intended", before, after)

    def record_outcome(self, row: JournalRow, state: State, outdates: Sequence[int] = ()) -> None:
        """Set a row's state, and delete the rows that it outdates so each text is stored once.

        An emptied row still takes most of a page, so only a failed one stays, to reserve its id.
        """
        row.state = state
        fields = {"state": state[0]} | ({"body": None} if state == "failed" else {})
        with self._store.transaction():
            JOURNAL.update(**fields).where(JOURNAL.c.id == row.id).execute(self._db)
            if outdates:
                JOURNAL.delete().where(JOURNAL.c.id.in_(outdates)).execute(self._db)

    def known_digests(self) -> dict[str, str]:
        query = KNOWN_TEXT.select(KNOWN_TEXT.c.path, KNOWN_TEXT.c.digest)
        rows = self._store.rows(query.where(KNOWN_TEXT.c.session_id == self._session))
        return {os.fsdecode(path): digest for path, digest in rows}

    def known_text(self, path: str) -> str:
        c = KNOWN_TEXT.c
        query = KNOWN_TEXT.select(c.body).where(c.session_id == self._session)
        [(body,)] = self._store.rows(query.where(c.path == os.fsencode(path)))
        return bytes(body).decode("utf-8", "surrogatepass")

    def save_known_text(self, path: str, digest: str, text: str) -> None:
        body = text.encode("utf-8", "surrogatepass")
        row = {"session_id": self._session, "path": os.fsencode(path), "digest": digest}
        with self._store.transaction():
            KNOWN_TEXT.insert(body=body, **row).on_conflict_replace().execute(self._db)
