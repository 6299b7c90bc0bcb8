"""Reads and writes one user's sessions, with their logs and inboxes."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import peewee as pw

from keel.conversation.entries import Entry, Epoch, Prompt, Reply
from keel.conversation.errors import KeelError
from keel.conversation.model_request import Effort
from keel.conversation.parts import ReplyPart, append_fragments
from keel.conversation.redaction import redact, redact_bytes
from keel.conversation.text import dump_json, sanitize_unicode
from keel.conversation.usage import Finish
from keel.store.database import ENTRY, INBOX, PART, SESSION, DatabaseFile
from keel.store.deduplication import pack_body, unpack_body
from keel.store.file_access import database_files
from keel.store.outputs import OutputFiles

Delivery = Literal["steer", "queue"]
# `now` is for a prompt that found the session idle.
InboxDelivery = Delivery | Literal["now"]

SessionKind = Literal["chat", "action"]
"""An action's session belongs to one code action or inline edit, and is never continued."""

TITLE_LENGTH = 80
_SESSIONS = SESSION.select(
    *(SESSION.c.id, SESSION.c.folder, SESSION.c.title, SESSION.c.updated, SESSION.c.in_turn),
    *(SESSION.c.kind, SESSION.c.choices, SESSION.c.parent_id),
)
# This is raw SQL, since building the query three times a step cost more than running it.
_ADD_ENTRY = "INSERT INTO entry (body, position, session_id) VALUES (?, ?, ?)"
# The index only marks a deletion, and frees the space when its segments are merged.
_SHRINK = """
    INSERT INTO passage_index (passage_index) VALUES ('optimize');
    PRAGMA incremental_vacuum;
    PRAGMA wal_checkpoint(TRUNCATE)"""
_decode_entry = msgspec.json.Decoder(Entry).decode
_decode_prompt = msgspec.json.Decoder(Prompt).decode
_decode_parts = msgspec.json.Decoder(list[ReplyPart | Finish]).decode


class Choices(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the user has picked for a session's next prompt. This is a stored format."""

    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None


_NO_CHOICES = Choices()
_decode_choices = msgspec.json.Decoder(Choices).decode


@dataclass(frozen=True, slots=True)
class SessionInfo:
    id: str
    folder: Path
    title: str
    updated: float
    in_turn: bool = False
    """True if a turn has begun and not ended, so it is running or was interrupted."""
    kind: SessionKind = "chat"
    choices: Choices = _NO_CHOICES
    is_subagent: bool = False


@dataclass(frozen=True, slots=True)
class QueuedPrompt:
    """A prompt in the inbox: acknowledged, but not yet in the log."""

    id: int
    delivery: InboxDelivery
    prompt: Prompt


class Store:
    def __init__(self, path: Path | None = None) -> None:
        self.file = DatabaseFile(path)
        self.folder, self.database = self.file.path.parent, self.file.database

    def close(self) -> None:
        self.database.close()

    def own_paths(self) -> list[Path]:
        """Return the store's files and folders. The folder that they are in may hold others."""
        names = ("locks", "contents", "snapshots", self.file.path.with_suffix(".lock").name)
        paths = [*database_files(self.file.path), *(self.folder / name for name in names)]
        return [path.resolve() for path in paths]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        # Taking the write lock at once lets SQLite wait for it; upgrading a read would fail.
        with self.file.guard_access(), self.database.transaction(lock_type="IMMEDIATE"):
            yield

    def rows(self, query: pw.Query) -> list[Any]:
        with self.file.guard_access():
            return list(self.database.execute(query))

    def create_session(
        self,
        folder: Path,
        parent: str | None = None,
        kind: SessionKind = "chat",
        choices: Choices = _NO_CHOICES,
    ) -> SessionInfo:
        info = SessionInfo(
            secrets.token_hex(6), folder, "", time.time(), False, kind, choices, bool(parent)
        )
        row = {"id": info.id, "folder": os.fsencode(folder), "title": "", "parent_id": parent}
        times = {"created": info.updated, "updated": info.updated}
        with self.transaction():
            SESSION.insert(kind=kind, choices=_encode(choices), **row, **times).execute(
                self.database
            )
        return info

    def session(self, session: str) -> SessionInfo:
        session = sanitize_unicode(session)  # It is what a user typed.
        if matches := self._sessions(_SESSIONS.where(SESSION.c.id == session)):
            return matches[0]
        raise KeelError(f"There is no session {session}. `keel sessions` lists them.")

    def is_child(self, session: str, parent: str) -> bool:
        query = _SESSIONS.where(SESSION.c.id == session, SESSION.c.parent_id == parent)
        return bool(self.rows(query))

    def sessions(
        self, folder: Path | None, limit: int, offset: int = 0, kind: SessionKind | None = None
    ) -> list[SessionInfo]:
        """Return the top-level sessions that have had a prompt, most recently used first."""
        query = _SESSIONS.where(SESSION.c.title != "", SESSION.c.parent_id.is_null())
        if kind:
            query = query.where(SESSION.c.kind == kind)
        if folder:
            query = query.where(SESSION.c.folder == os.fsencode(folder))
        return self._sessions(query.order_by(SESSION.c.updated.desc()).limit(limit).offset(offset))

    def delete_session(self, session: str) -> None:
        with self.transaction():
            SESSION.delete().where(SESSION.c.id == session).execute(self.database)
        shutil.rmtree(OutputFiles(session).folder, ignore_errors=True)

    def reclaim_space(self) -> None:
        """Release the disk space that deleted sessions used."""
        with self.file.guard_access():
            self.database.connection().executescript(_SHRINK)

    def enqueue_prompt(self, session: str, prompt: Prompt, delivery: InboxDelivery) -> None:
        title = title_from_text(redact(prompt.text))
        kept_title = pw.fn.COALESCE(pw.fn.NULLIF(SESSION.c.title, ""), title)
        # Only a parent resumes a sub-agent's turn, so that is never marked as in a turn.
        fields = {"title": kept_title, "in_turn": SESSION.c.parent_id.is_null()}
        update = SESSION.update(updated=prompt.at, **fields).where(SESSION.c.id == session)
        insert = INBOX.insert(session_id=session, delivery=delivery, body=_encode(prompt))
        with self.transaction():
            update.execute(self.database)
            insert.execute(self.database)

    def set_in_turn(self, session: str, in_turn: bool) -> None:
        with self.transaction():
            SESSION.update(in_turn=in_turn).where(SESSION.c.id == session).execute(self.database)

    def inbox(self, session: str) -> list[QueuedPrompt]:
        query = INBOX.select(INBOX.c.id, INBOX.c.delivery, INBOX.c.body).order_by(INBOX.c.id)
        rows = self.rows(query.where(INBOX.c.session_id == session))
        with _decode_errors(session):
            return [QueuedPrompt(id, delivery, _decode_prompt(body)) for id, delivery, body in rows]

    def remove_from_inbox(self, taken: list[QueuedPrompt]) -> None:
        ids = [queued.id for queued in taken]
        INBOX.delete().where(INBOX.c.id.in_(ids)).execute(self.database)

    def add_entry(self, session: str, entry: Entry) -> int:
        """Store an entry, and return the row id that `add_parts` takes."""
        body = _encode(entry)
        if isinstance(entry, Epoch):
            body = pack_body(self.database, session, body)
        return int(self.database.execute_sql(_ADD_ENTRY, (body, entry.position, session)).lastrowid)

    def add_parts(self, row: int, parts: list[ReplyPart | Finish]) -> None:
        PART.insert(entry_id=row, body=_encode(parts)).execute(self.database)

    def entries(self, session: str, start: int = 0, limit: int | None = None) -> list[Entry]:
        """Return a page of a session's log, from position `start`."""
        page = (ENTRY.c.session_id == session) & (ENTRY.c.position >= start)
        if limit is not None:
            page &= ENTRY.c.position < start + limit
        bodies = ENTRY.select(ENTRY.c.id, ENTRY.c.body).where(page).order_by(ENTRY.c.position)
        parts = PART.select(PART.c.entry_id, PART.c.body)
        parts = parts.join(ENTRY, on=PART.c.entry_id == ENTRY.c.id)
        with self.file.guard_access(), self.database.transaction(), _decode_errors(session):
            rows = self.database.execute(bodies)
            entries = {row: _decode_entry(unpack_body(self.database, body)) for row, body in rows}
            for row, body in self.database.execute(parts.where(page).order_by(PART.c.id)):
                _append_parts(entries[row], _decode_parts(body))
        return list(entries.values())

    def finished_entries(self, session: str, start: int) -> list[Entry]:
        """Return the entries from `start`, leaving out a last reply that is unfinished."""
        entries = self.entries(session, start)
        if entries and isinstance(last := entries[-1], Reply) and last.finish is None:
            entries.pop()
        return entries

    def _sessions(self, query: pw.Select) -> list[SessionInfo]:
        return [
            SessionInfo(
                id,
                Path(os.fsdecode(folder)),
                title,
                updated,
                bool(in_turn),
                kind,
                _decode_choices(choices or b"{}"),
                is_subagent=parent is not None,
            )
            for id, folder, title, updated, in_turn, kind, choices, parent in self.rows(query)
        ]


def title_from_text(text: str) -> str:
    """Return the first words of `text`, on one line."""
    return " ".join(text[: 4 * TITLE_LENGTH].split())[:TITLE_LENGTH]


def _encode(value: object) -> bytes:
    return redact_bytes(dump_json(value))


@contextmanager
def _decode_errors(session: str) -> Iterator[None]:
    """Report a corrupt value, which SQLite cannot detect, as damage to this session only."""
    try:
        yield
    except (msgspec.DecodeError, ValueError) as error:
        raise KeelError(
            f"Session {session} is damaged and cannot be read ({error}). Start a new session."
        ) from error


def _append_parts(reply: Entry, parts: list[ReplyPart | Finish]) -> None:
    assert isinstance(reply, Reply)
    append_fragments(reply.parts, *(part for part in parts if not isinstance(part, Finish)))
    reply.finish = next((part for part in parts if isinstance(part, Finish)), reply.finish)
