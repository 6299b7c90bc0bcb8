"""Stores once per session the prompt, tools and rules that its epochs repeat."""

import hashlib
import re

import peewee as pw

_PACKED_PREFIX = b"pieces "
# Where the JSON is split affects only how much is shared. Joining always restores the same bytes.
_SPLIT_POINT = re.compile(rb'(?="(?:prompt|tools|baseline|key|value|removal)":)')
_ADD = "INSERT OR IGNORE INTO piece (session_id, digest, body) VALUES (?, ?, ?)"
_FIND = "SELECT id FROM piece WHERE session_id = ? AND digest = ?"
_READ = "SELECT body FROM piece WHERE id = ?"


def pack_body(database: pw.Database, session: str, body: bytes) -> bytes:
    """Store the pieces of `body` that are new, and return the list of ids that replaces it."""
    ids = []
    for piece in _SPLIT_POINT.split(body):
        key = session, hashlib.sha256(piece).digest()
        database.execute_sql(_ADD, (*key, piece))
        ids.append(b"%d" % database.execute_sql(_FIND, key).fetchone())
    return _PACKED_PREFIX + b" ".join(ids)


def unpack_body(database: pw.Database, body: bytes) -> bytes:
    if not body.startswith(_PACKED_PREFIX):
        return body
    ids = map(int, body.removeprefix(_PACKED_PREFIX).split())
    return b"".join(piece for id in ids for (piece,) in database.execute_sql(_READ, (id,)))
