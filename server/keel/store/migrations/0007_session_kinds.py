"""Add each session's kind, and the agent, model and effort chosen for its next prompt."""

import peewee as pw
from playhouse.migrate import SchemaMigrator

_STATEMENTS = (
    "ALTER TABLE session ADD kind TEXT NOT NULL DEFAULT 'chat'",
    "ALTER TABLE session ADD choices BLOB",
    # A code action's first prompt has one of these flags. Inside a string, quotes are escaped.
    """UPDATE session SET kind = 'action' WHERE id IN (
        SELECT session_id FROM entry WHERE position = 0
        AND (instr(body, CAST('"inline":true' AS BLOB))
            OR instr(body, CAST('"canned":true' AS BLOB))))""",
)


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    for statement in _STATEMENTS:
        db.execute_sql(statement)
