"""Epochs repeat the prompt, the tools and the rules. A session stores each such piece once."""

import hashlib
import re

import peewee as pw

_PACKED = b"pieces "
# Where an epoch's JSON is cut decides only how much is shared: joined, it is the same bytes.
_SEAM = re.compile(rb'(?="(?:prompt|tools|baseline|key|value|removal)":)')
_ADD = "INSERT OR IGNORE INTO piece (session_id, digest, body) VALUES (?, ?, ?)"
_FIND = "SELECT id FROM piece WHERE session_id = ? AND digest = ?"
_READ = "SELECT body FROM piece WHERE id = ?"


def pack_body(database: pw.Database, session: str, body: bytes) -> bytes:
    """Stores the pieces that are new, and returns what stands for `body`."""
    ids = []
    for piece in _SEAM.split(body):
        key = session, hashlib.sha256(piece).digest()
        database.execute_sql(_ADD, (*key, piece))
        ids.append(b"%d" % database.execute_sql(_FIND, key).fetchone())
    return _PACKED + b" ".join(ids)


def unpack_body(database: pw.Database, body: bytes) -> bytes:
    if not body.startswith(_PACKED):
        return body
    ids = map(int, body.removeprefix(_PACKED).split())
    return b"".join(piece for id in ids for (piece,) in database.execute_sql(_READ, (id,)))
