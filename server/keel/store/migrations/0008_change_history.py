"""Add the change history, which belongs to the workspace and not to one session."""

import peewee as pw
from playhouse.migrate import SchemaMigrator

# Ids are never used twice, so that an old code lens cannot name a newer change.
_STATEMENTS = (
    """CREATE TABLE change (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        session_id TEXT NOT NULL REFERENCES session ON DELETE CASCADE,
        turn INTEGER NOT NULL,
        call_id TEXT NOT NULL,
        source TEXT NOT NULL,
        at REAL NOT NULL,
        details BLOB NOT NULL,
        writer TEXT)""",
    "CREATE INDEX change_session ON change (session_id)",
    "CREATE INDEX change_unfinished ON change (writer) WHERE writer IS NOT NULL",
    """CREATE TABLE file_change (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        change_id INTEGER NOT NULL REFERENCES change ON DELETE CASCADE,
        path BLOB NOT NULL,
        moved_from BLOB,
        at REAL NOT NULL,
        is_pending INTEGER NOT NULL,
        details BLOB NOT NULL)""",
    "CREATE INDEX file_change_change ON file_change (change_id)",
    "CREATE INDEX file_change_path ON file_change (path)",
    "CREATE INDEX file_change_pending ON file_change (path) WHERE is_pending",
    "CREATE INDEX file_change_moves ON file_change (id) WHERE moved_from IS NOT NULL",
)


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    for statement in _STATEMENTS:
        db.execute_sql(statement)
