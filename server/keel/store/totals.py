"""What a session has used, kept so that a list of sessions need not read their logs."""

import msgspec
from msgspec import Struct, field

from keel.conversation.usage import Spent
from keel.store.database import SESSION
from keel.store.store import Store


class Totals(Struct):
    counted: int = 0
    """How many entries of the log are in it."""
    requests: int = 0
    spent: Spent = field(default_factory=Spent)


def stored_totals(store: Store, session: str) -> Totals:
    for (body,) in store.rows(SESSION.select(SESSION.c.totals).where(SESSION.c.id == session)):
        if body:
            return msgspec.json.decode(body, type=Totals)
    return Totals()


def keep_totals(store: Store, session: str, totals: Totals) -> None:
    query = SESSION.update(totals=msgspec.json.encode(totals)).where(SESSION.c.id == session)
    with store.transaction():
        query.execute(store.database)
