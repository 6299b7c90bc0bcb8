"""Add the flag for interrupted turns, usage totals, and the text that epochs share."""

import peewee as pw
from playhouse.migrate import SchemaMigrator

_STATEMENTS = (
    "ALTER TABLE session ADD in_turn INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE session ADD totals BLOB",
    """CREATE TABLE piece (
        id INTEGER PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES session ON DELETE CASCADE,
        digest BLOB NOT NULL,
        body BLOB NOT NULL,
        UNIQUE (session_id, digest))""",
)


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    for statement in _STATEMENTS:
        db.execute_sql(statement)
