"""Stores the approvals that last longer than one call."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import peewee as pw

from keel.conversation.errors import KeelError
from keel.conversation.redaction import redact
from keel.store.database import APPROVAL, AUTO_APPROVE
from keel.store.store import Store

ApprovalScope = Literal["session", "project"]


@dataclass(frozen=True, slots=True)
class Approval:
    id: int
    scope: ApprovalScope
    permission: str
    pattern: str


class ApprovalStore:
    """One session's approvals. Nothing is cached, so a removal elsewhere applies at once."""

    def __init__(self, store: Store, session: str, folders: list[Path]) -> None:
        """Approvals under any of `folders` apply, and new ones are stored under the first."""
        self._store, self._db = store, store.database
        self.session, self._folders = session, [os.fsencode(folder) for folder in folders]

    def all(self) -> list[Approval]:
        """Return the approvals of the session and its project, oldest first."""
        c = APPROVAL.c
        query = APPROVAL.select(c.id, c.session_id, c.permission, c.pattern).where(self._applies)
        return [
            Approval(id, "session" if session else "project", permission, pattern)
            for id, session, permission, pattern in self._store.rows(query.order_by(c.id))
        ]

    def add(self, scope: ApprovalScope, permission: str, pattern: str) -> None:
        session = self.session if scope == "session" else None
        row = {"folder": self._folders[0], "permission": permission, "pattern": redact(pattern)}
        with self._store.transaction():
            APPROVAL.insert(session_id=session, **row).execute(self._db)

    def remove(self, id: int) -> None:
        with self._store.transaction():
            removed = APPROVAL.delete().where(self._applies, APPROVAL.c.id == id).execute(self._db)
        if not removed:
            raise KeelError(f"This session has no approval {id}. List them to see what is left.")

    def is_auto_approve(self) -> bool:
        query = AUTO_APPROVE.select(AUTO_APPROVE.c.session_id)
        return bool(self._store.rows(query.where(AUTO_APPROVE.c.session_id == self.session)))

    def set_auto_approve(self, on: bool) -> None:
        with self._store.transaction():
            AUTO_APPROVE.delete().where(AUTO_APPROVE.c.session_id == self.session).execute(self._db)
            if on:
                AUTO_APPROVE.insert(session_id=self.session).execute(self._db)

    @property
    def _applies(self) -> pw.Expression:
        c = APPROVAL.c
        in_scope = (c.session_id == self.session) | c.session_id.is_null()
        condition: pw.Expression = c.folder.in_(self._folders) & in_scope
        return condition
