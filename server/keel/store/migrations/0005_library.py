"""Add the flag for titles that the user chose, and the full-text index."""

import peewee as pw
from playhouse.migrate import SchemaMigrator

_STATEMENTS = (
    "ALTER TABLE session ADD renamed INTEGER NOT NULL DEFAULT 0",
    # The first position that is not yet in the index.
    "ALTER TABLE session ADD indexed_to INTEGER NOT NULL DEFAULT 0",
    # A title has position -1.
    """CREATE TABLE passage (
        id INTEGER PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES session ON DELETE CASCADE,
        position INTEGER NOT NULL,
        text TEXT NOT NULL,
        UNIQUE (session_id, position))""",
    "CREATE VIRTUAL TABLE passage_index USING fts5(text, content=passage, content_rowid=id)",
    """CREATE TRIGGER passage_added AFTER INSERT ON passage BEGIN
        INSERT INTO passage_index (rowid, text) VALUES (new.id, new.text);
    END""",
    """CREATE TRIGGER passage_removed AFTER DELETE ON passage BEGIN
        INSERT INTO passage_index (passage_index, rowid, text) VALUES ('delete', old.id, old.text);
    END""",
    """CREATE TRIGGER title_changed AFTER UPDATE OF title ON session
    WHEN old.title != new.title BEGIN
        DELETE FROM passage WHERE session_id = new.id AND position = -1;
        INSERT INTO passage (session_id, position, text) VALUES (new.id, -1, new.title);
    END""",
    "INSERT INTO passage (session_id, position, text) SELECT id, -1, title FROM session",
)


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    for statement in _STATEMENTS:
        db.execute_sql(statement)
