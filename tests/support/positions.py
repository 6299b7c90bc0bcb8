"""Positions worked out the slow and obvious way, as an editor's side of the protocol."""

import re

from lsprotocol import types

ENCODINGS = ("utf-8", "utf-16", "utf-32")
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_AWKWARD = ["a", "b", " ", "é", "漢", "🙂", "\f", "\v", "\x85", "\u2028", "\n", "\n", "\r\n", "\r"]


def position_at(text, offset, encoding):
    lines = re.split(r"\r\n|\r|\n", text[:offset])
    codec, size = _UNITS[encoding]
    return types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // size)


def range_at(text, start, end, encoding):
    return types.Range(position_at(text, start, encoding), position_at(text, end, encoding))


def offsets(text):
    """Returns every offset that a position can name, which leaves out the middle of a CRLF."""
    return [at for at in range(len(text) + 1) if not at or text[at - 1 : at + 1] != "\r\n"]


def offset_at(text, position, encoding):
    """Fails for a position that is not exactly between two characters."""
    return next(at for at in offsets(text) if position_at(text, at, encoding) == position)


def apply_edits(text, edits, encoding):
    spans = [
        (offset_at(text, e.range.start, encoding), offset_at(text, e.range.end, encoding), e)
        for e in edits
    ]
    for start, end, edit in reversed(spans):
        text = text[:start] + edit.new_text + text[end:]
    return text


def awkward_text(random, longest=30):
    return "".join(random.choices(_AWKWARD, k=random.randrange(longest)))
