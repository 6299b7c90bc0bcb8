"""Computes small text edits between two texts, so that cursors and marks stay where they are."""

import math

from lsprotocol import types

from keel.api import Splice, apply_splices, common_prefix_length, line_splices
from keel.lsp.positions import Lines

_MAX_EDITS = 100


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
    """Join neighbouring splices, since editors and Keel scan the whole text for each edit."""
    size = math.ceil(len(splices) / _MAX_EDITS) or 1
    merged = []
    for group in (splices[index : index + size] for index in range(0, len(splices), size)):
        start, end = group[0].start, group[-1].end
        relative = [Splice(part.start - start, part.end - start, part.text) for part in group]
        merged.append(Splice(start, end, apply_splices(before[start:end], relative)))
    return merged


def _narrowed(splice: Splice, before: str) -> Splice:
    old, new = before[splice.start : splice.end], splice.text
    prefix = common_prefix_length(old, new)
    if _splits_line_end(old, prefix) or _splits_line_end(new, prefix):
        prefix -= 1
    old, new = old[prefix:], new[prefix:]
    suffix = common_prefix_length(old[::-1], new[::-1])
    if _splits_line_end(old, len(old) - suffix) or _splits_line_end(new, len(new) - suffix):
        suffix -= 1
    return Splice(splice.start + prefix, splice.end - suffix, new[: len(new) - suffix])


def _splits_line_end(text: str, offset: int) -> bool:
    """Return True if `offset` is inside a CRLF, where LSP has no position."""
    return offset > 0 and text.startswith("\r\n", offset - 1)


def _before_final_line_end(splice: Splice, before: str) -> Splice:
    """Move an insertion to before the final line end. After it, Neovim adds a blank line."""
    ending = "\r\n" if before.endswith("\r\n") else "\n"
    if splice.start == len(before) and before.endswith(ending) and splice.text.endswith(ending):
        start = len(before) - len(ending)
        return Splice(start, start, ending + splice.text.removesuffix(ending))
    return splice
