"""Caches each session's usage totals, so that listing sessions need not read their logs."""

import msgspec
from msgspec import Struct, field

from keel.conversation.usage import UsageTotal
from keel.store.database import SESSION
from keel.store.store import Store


class SessionTotals(Struct):
    counted: int = 0
    """The number of log entries that these totals cover."""
    requests: int = 0
    spent: UsageTotal = field(default_factory=UsageTotal)


def load_totals(store: Store, session: str) -> SessionTotals:
    for (body,) in store.rows(SESSION.select(SESSION.c.totals).where(SESSION.c.id == session)):
        if body:
            return msgspec.json.decode(body, type=SessionTotals)
    return SessionTotals()


def save_totals(store: Store, session: str, totals: SessionTotals) -> None:
    query = SESSION.update(totals=msgspec.json.encode(totals)).where(SESSION.c.id == session)
    with store.transaction():
        query.execute(store.database)
