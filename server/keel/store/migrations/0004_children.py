"""Link a sub-agent's session to the one that started it."""

import peewee as pw
from playhouse.migrate import SchemaMigrator


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    db.execute_sql("ALTER TABLE session ADD parent_id TEXT REFERENCES session ON DELETE CASCADE")
    db.execute_sql("CREATE INDEX session_parent_id ON session (parent_id)")
