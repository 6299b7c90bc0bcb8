"""Create the tables for sessions, their logs and their inboxes."""

import peewee as pw
from playhouse.migrate import SchemaMigrator


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    class Session(pw.Model):
        id = pw.TextField(primary_key=True)
        folder = pw.TextField()
        title = pw.TextField()
        created = pw.DoubleField()
        updated = pw.DoubleField()

        class Meta:
            indexes = ((("folder", "updated"), False),)

    class Entry(pw.Model):
        session = pw.ForeignKeyField(Session, on_delete="CASCADE", index=False)
        position = pw.IntegerField()
        body = pw.BlobField()

        class Meta:
            indexes = ((("session", "position"), True),)

    class Part(pw.Model):
        entry = pw.ForeignKeyField(Entry, on_delete="CASCADE")
        body = pw.BlobField()

    class Inbox(pw.Model):
        session = pw.ForeignKeyField(Session, on_delete="CASCADE")
        delivery = pw.TextField()
        body = pw.BlobField()

    tables = [Session, Entry, Part, Inbox]
    db.bind(tables)
    db.create_tables(tables)
