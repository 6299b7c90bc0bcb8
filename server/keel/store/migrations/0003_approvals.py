"""What the user has allowed for longer than one call."""

import peewee as pw
from playhouse.migrate import SchemaMigrator

_STATEMENTS = (
    # With no session, it holds for the whole folder. An id is never used twice.
    """CREATE TABLE approval (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        folder BLOB NOT NULL,
        session_id TEXT REFERENCES session (id) ON DELETE CASCADE,
        permission TEXT NOT NULL,
        pattern TEXT NOT NULL
    )""",
    """CREATE TABLE unasked (
        session_id TEXT PRIMARY KEY REFERENCES session (id) ON DELETE CASCADE
    )""",
)


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    for statement in _STATEMENTS:
        None.execute_sql(statement)
