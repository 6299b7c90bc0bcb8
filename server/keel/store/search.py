"""Searches sessions by full text. The index is updated on search, so turns pay nothing for it."""

import asyncio
import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from keel.conversation.entries import Entry, Prompt, Reply
from keel.conversation.parts import Text
from keel.store.database import PASSAGE, SESSION
from keel.store.store import SessionInfo, Store

_IN_SCOPE = "parent_id IS NULL AND (:folder IS NULL OR folder = :folder)"
_UNINDEXED = f"""
    SELECT id, indexed_to FROM session WHERE {_IN_SCOPE}
    AND EXISTS (SELECT 1 FROM entry WHERE session_id = session.id AND position >= indexed_to)"""
_MATCHES = f"""
    SELECT session_id, position, snippet(passage_index, 0, '', '', '…', 16)
    FROM passage_index
    JOIN passage ON passage.id = passage_index.rowid
    JOIN session ON session.id = session_id
    WHERE passage_index MATCH :words AND {_IN_SCOPE} ORDER BY rank"""


@dataclass(frozen=True, slots=True)
class SessionMatch:
    session: SessionInfo
    position: int | None
    """The position of the matching prompt or reply, or None if the title matched."""
    excerpt: str


async def search_sessions(
    store: Store, text: str, folder: Path | None, limit: int
) -> list[SessionMatch]:
    """Return each session's best passage that has every word of `text` as a word prefix."""
    scope = {"folder": os.fsencode(folder) if folder else None}
    with store.file.guard_access():
        unindexed = store.database.execute_sql(_UNINDEXED, scope).fetchall()
    for session, start in unindexed:
        _index(store, session, start)
        await asyncio.sleep(0)  # A first search may have many sessions to read.
    # In quotes, nothing is FTS5 syntax. A NUL would end the query.
    quoted = (word.replace('"', '""') for word in text.replace("\0", " ").split())
    words = " ".join(f'"{word}"*' for word in quoted) or '""'
    matches: dict[str, SessionMatch] = {}
    values = scope | {"words": words}
    with store.file.guard_access(), closing(store.database.execute_sql(_MATCHES, values)) as rows:
        for session, position, excerpt in rows:
            if len(matches) == limit:
                break
            if session not in matches:
                place = None if position < 0 else position
                excerpt = " ".join(excerpt.split())
                matches[session] = SessionMatch(store.session(session), place, excerpt)
    return list(matches.values())


def _index(store: Store, session: str, start: int) -> None:
    entries = store.finished_entries(session, start)
    caught_up = SESSION.update(indexed_to=start + len(entries)).where(SESSION.c.id == session)
    with store.transaction():
        if not caught_up.execute(store.database):
            return  # Another process has deleted it.
        for entry in entries:
            if text := _text_of(entry):
                row = PASSAGE.insert(session_id=session, position=entry.position, text=text)
                row.on_conflict_ignore().execute(store.database)


def _text_of(entry: Entry) -> str:
    if isinstance(entry, Reply):
        return "\n".join(part.text for part in entry.parts if isinstance(part, Text))
    return entry.text if isinstance(entry, Prompt) else ""
