"""Updates a session's title, choices and folder."""

import os
from pathlib import Path

import msgspec

from keel.conversation.redaction import redact
from keel.store.database import APPROVAL, AUTO_APPROVE, CHANGE, FILE_CHANGE, SESSION
from keel.store.store import Choices, Store


def rename_session(store: Store, session: str, title: str) -> None:
    query = SESSION.update(title=redact(title), renamed=True).where(SESSION.c.id == session)
    with store.transaction():
        query.execute(store.database)


def set_choices(store: Store, session: str, choices: Choices) -> None:
    query = SESSION.update(choices=msgspec.json.encode(choices)).where(SESSION.c.id == session)
    with store.transaction():
        query.execute(store.database)


def suggest_title(store: Store, session: str, title: str) -> None:
    """Set the title, unless the user has chosen one."""
    query = SESSION.update(title=title).where(SESSION.c.id == session, SESSION.c.renamed == 0)
    with store.transaction():
        query.execute(store.database)


def session_with_children(store: Store, session: str) -> list[str]:
    """Return the ids of the session and of its sub-agents' sessions."""
    children = SESSION.select(SESSION.c.id).where(SESSION.c.parent_id == session)
    return [session, *(id for (id,) in store.rows(children))]


def move_session(store: Store, session: str, folder: Path, was_renamed: bool) -> None:
    """Move a session to `folder`. Its approvals are dropped, unless the folder was renamed."""
    db = store.database
    old = store.session(session).folder
    new = os.fsencode(folder)
    with store.transaction():
        ids = session_with_children(store, session)
        SESSION.update(folder=new).where(SESSION.c.id.in_(ids)).execute(db)
        if not was_renamed:
            APPROVAL.delete().where(APPROVAL.c.session_id == session).execute(db)
            AUTO_APPROVE.delete().where(AUTO_APPROVE.c.session_id == session).execute(db)
            return
        APPROVAL.update(folder=new).where(APPROVAL.c.session_id == session).execute(db)
        changes = CHANGE.select(CHANGE.c.id).where(CHANGE.c.session_id == session)
        for column in (FILE_CHANGE.c.path, FILE_CHANGE.c.moved_from):
            rows = FILE_CHANGE.select(FILE_CHANGE.c.id, column).where(column.is_null(False))
            for id, stored in db.execute(
                rows.where(FILE_CHANGE.c.change_id.in_(changes))
            ).fetchall():
                if (path := Path(os.fsdecode(stored))).is_relative_to(old):
                    moved = os.fsencode(folder / path.relative_to(old))
                    FILE_CHANGE.update({column: moved}).where(FILE_CHANGE.c.id == id).execute(db)
