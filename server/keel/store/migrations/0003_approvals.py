"""Add stored approvals and the auto-approve switch."""

import peewee as pw
from playhouse.migrate import SchemaMigrator
from playhouse.sqlite_ext import AutoIncrementField


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    class Session(pw.Model):
        id = pw.TextField(primary_key=True)

    class Approval(pw.Model):
        id = AutoIncrementField()  # Never used twice, so an old list cannot remove a new one.
        folder = pw.BlobField()
        session = pw.ForeignKeyField(Session, on_delete="CASCADE", null=True)
        permission = pw.TextField()
        pattern = pw.TextField()

    class Unasked(pw.Model):
        session = pw.ForeignKeyField(Session, on_delete="CASCADE", primary_key=True)

    db.bind([Session, Approval, Unasked])
    db.create_tables([Approval, Unasked])
