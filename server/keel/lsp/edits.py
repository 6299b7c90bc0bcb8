"""The smallest text edits that turn one text into another, so that cursors and marks stay put."""

import math

from lsprotocol import types

from keel.api import Splice, apply_splices, common_prefix_length, line_splices
from keel.lsp.positions import Lines

_MOST_EDITS = 100


def text_edits(before: str, after: str, encoding: str) -> list[types.TextEdit]:
    lines = Lines(before, encoding)
    splices = [_narrowed(splice, before) for splice in _merged(line_splices(before, after), before)]
    if splices:
        splices[-1] = _before_final_line_end(splices[-1], before)
    return [
        types.TextEdit(range=lines.range(splice.start, splice.end), new_text=splice.text)
        for splice in splices
    ]


def _merged(splices: list[Splice], before: str) -> list[Splice]:
    """Join neighbours until there are few. Editors, and Keel, pass over the text for each edit."""
    size = math.ceil(len(splices) / _MOST_EDITS) or 1
    merged = []
    for group in (splices[index : index + size] for index in range(0, len(splices), size)):
        start, end = group[0].start, group[-1].end
        inside = [Splice(one.start - start, one.end - start, one.text) for one in group]
        merged.append(Splice(start, end, apply_splices(before[start:end], inside)))
    return merged


def _narrowed(splice: Splice, before: str) -> Splice:
    old, new = before[splice.start : splice.end], splice.text
    head = common_prefix_length(old, new)
    if _splits_line_end(old, head) or _splits_line_end(new, head):
        head -= 1
    old, new = old[head:], new[head:]
    tail = common_prefix_length(old[::-1], new[::-1])
    if _splits_line_end(old, len(old) - tail) or _splits_line_end(new, len(new) - tail):
        tail -= 1
    return Splice(splice.start + head, splice.end - tail, new[: len(new) - tail])


def _splits_line_end(text: str, offset: int) -> bool:
    """No position lies between the two halves of a CRLF."""
    return offset > 0 and text.startswith("\r\n", offset - 1)


def _before_final_line_end(splice: Splice, before: str) -> Splice:
    """Neovim adds a blank line to whatever is inserted after a file's final line end."""
    ending = "\r\n" if before.endswith("\r\n") else "\n"
    if splice.start == len(before) and before.endswith(ending) and splice.text.endswith(ending):
        start = len(before) - len(ending)
        return Splice(start, start, ending + splice.text.removesuffix(ending))
    return splice
