"""Stores the file texts that a session's model knows, so that later changes can be diffed."""

import os

from keel.store.database import KNOWN_TEXT
from keel.store.store import Store


class KnownTexts:
    def __init__(self, store: Store, session: str) -> None:
        self._store, self._db, self._session = store, store.database, session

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
