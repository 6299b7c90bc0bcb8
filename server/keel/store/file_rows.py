"""One session's rows about files: its journal, and the texts that the model has in view."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from keel.store.database import JOURNAL, KNOWN
from keel.store.store import Store

# `applied` is in a buffer only; `saved` is on the disk; `failed` never landed.
State = Literal["intended", "applied", "saved", "failed"]
# Stored by first letter: SQLite rewrites a whole row, body and all, when its size changes.
_STATES: dict[str, State] = {state[0]: state for state in get_args(State)}


@dataclass(slots=True)
class Row:
    id: int
    path: Path
    state: State
    before: str | None
    """A digest; None where there is no file."""
    after: str | None


class FileRows:
    def __init__(self, store: Store, session: str) -> None:
        self._store, self._db, self._session = store, store.database, session

    def version(self) -> int:
        """Changes when another process writes to the store."""
        with self._store.file.watched():
            return int(self._db.pragma("data_version"))

    def live(self) -> list[Row]:
        """Those that still have a body, the oldest first."""
        c = JOURNAL.c
        query = JOURNAL.select(c.id, c.path, c.state, c.before, c.after).order_by(c.id)
        rows = self._store.rows(query.where(c.session_id == self._session, c.body.is_null(False)))
        return [
            Row(id, Path(os.fsdecode(path)), _STATES[state], *rest)
            for id, path, state, *rest in rows
        ]

    def body(self, id: int) -> bytes:
        [(body,)] = self._store.rows(JOURNAL.select(JOURNAL.c.body).where(JOURNAL.c.id == id))
        return bytes(body)

    def intend(self, path: Path, before: str | None, after: str | None, body: bytes) -> Row:
        fields = {"path": os.fsencode(path), "before": before, "after": after, "body": body}
        query = JOURNAL.insert(session_id=self._session, state="i", **fields)
        with self._store.transaction():
            return Row(int(query.execute(self._db)), path, "intended", before, after)

    def settle(self, row: Row, state: State, outdates: Sequence[int] = ()) -> None:
        """Outdated rows go, so the store holds each file's text once.

        Emptied, a row would keep most of a page. Only a failed one stays, to hold on to its id.
        """
        row.state = state
        fields = {"state": state[0]} | ({"body": None} if state == "failed" else {})
        with self._store.transaction():
            JOURNAL.update(**fields).where(JOURNAL.c.id == row.id).execute(self._db)
            if outdates:
                JOURNAL.delete().where(JOURNAL.c.id.in_(outdates)).execute(self._db)

    def known_digests(self) -> dict[str, str]:
        query = KNOWN.select(KNOWN.c.path, KNOWN.c.digest)
        rows = self._store.rows(query.where(KNOWN.c.session_id == self._session))
        return {os.fsdecode(path): digest for path, digest in rows}

    def known_text(self, path: str) -> str:
        mine = (KNOWN.c.session_id == self._session) & (KNOWN.c.path == os.fsencode(path))
        [(body,)] = self._store.rows(KNOWN.select(KNOWN.c.body).where(mine))
        return bytes(body).decode("utf-8", "surrogatepass")

    def know(self, path: str, digest: str, text: str) -> None:
        body = text.encode("utf-8", "surrogatepass")
        row = {"session_id": self._session, "path": os.fsencode(path), "digest": digest}
        with self._store.transaction():
            KNOWN.insert(body=body, **row).on_conflict_replace().execute(self._db)
