"""Add the journal of the agent's changes, and the file texts that the model knows."""

import peewee as pw
from playhouse.migrate import SchemaMigrator


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    class Session(pw.Model):
        id = pw.TextField(primary_key=True)

    class Journal(pw.Model):
        session = pw.ForeignKeyField(Session, on_delete="CASCADE")
        path = pw.BlobField()
        state = pw.TextField()
        before = pw.TextField(null=True)
        after = pw.TextField(null=True)
        body = pw.BlobField(null=True)

    class Known(pw.Model):
        session = pw.ForeignKeyField(Session, on_delete="CASCADE", index=False)
        path = pw.BlobField()
        digest = pw.TextField()
        body = pw.BlobField()

        class Meta:
            indexes = ((("session", "path"), True),)

    db.bind([Session, Journal, Known])
    db.create_tables([Journal, Known])
