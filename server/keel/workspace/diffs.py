"""The difference between two texts: as the smallest edits, and as a unified diff."""

import re
from dataclasses import dataclass

from keel.workspace.line_matching import DiffBlock, changed_blocks

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CONTEXT_LINES = 3


@dataclass(frozen=True, slots=True)
class Splice:
    """An edit that replaces the characters from `start` up to `end` with `text`."""

    start: int
    end: int
    text: str


def split_keeping_ends(text: str) -> list[str]:
    """Split into lines with their endings. As in LSP, a form feed does not end a line."""
    # One regex call over a large text would hold the GIL for long, and splitlines is far faster.
    if any(mark in text for mark in "\v\f\x1c\x1d\x1e\x85\u2028\u2029"):
        return [line[0] for line in _LINE.finditer(text)]
    return text.splitlines(keepends=True)


def apply_splices(text: str, splices: list[Splice]) -> str:
    """Apply splices that are in order and do not overlap."""
    pieces, position = [], 0
    for splice in splices:
        pieces += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join([*pieces, text[position:]])


def line_splices(before: str, after: str) -> list[Splice]:
    """Return one splice for each run of whole lines that differs."""
    start, old, new = _differing_lines(before, after, context=0)
    splices, line = [], 0
    for block in changed_blocks(old, new):
        start += sum(map(len, old[line : block.old_start]))
        end = start + sum(map(len, old[block.old_start : block.old_end]))
        splices.append(Splice(start, end, "".join(new[block.new_start : block.new_end])))
        start, line = end, block.old_end
    return splices


def unified_diff(before: str, after: str) -> str:
    """Return the hunks of a unified diff, without file names."""
    start, old, new = _differing_lines(before, after, context=_CONTEXT_LINES)
    skipped = before.count("\n", 0, start)
    out = []
    for hunk in _hunks(changed_blocks(old, new)):
        leading = min(_CONTEXT_LINES, hunk[0].old_start)
        trailing = min(_CONTEXT_LINES, len(old) - hunk[-1].old_end)
        i1, i2 = hunk[0].old_start - leading, hunk[-1].old_end + trailing
        j1, j2 = hunk[0].new_start - leading, hunk[-1].new_end + trailing
        out.append(f"@@ -{_span(skipped + i1, i2 - i1)} +{_span(skipped + j1, j2 - j1)} @@")
        for block in hunk:
            out += [f" {line}" for line in old[i1 : block.old_start]]
            out += [f"-{line}" for line in old[block.old_start : block.old_end]]
            out += [f"+{line}" for line in new[block.new_start : block.new_end]]
            i1 = block.old_end
        out += [f" {line}" for line in old[i1:i2]]
    return "\n".join(line.rstrip("\r\n") for line in out)


def _hunks(blocks: list[DiffBlock]) -> list[list[DiffBlock]]:
    """Group the blocks whose context lines touch."""
    hunks: list[list[DiffBlock]] = []
    for block in blocks:
        if hunks and block.old_start - hunks[-1][-1].old_end <= 2 * _CONTEXT_LINES:
            hunks[-1].append(block)
        else:
            hunks.append([block])
    return hunks


def _span(first: int, count: int) -> str:
    return f"{first + 1 if count else first},{count}"


def _differing_lines(before: str, after: str, context: int) -> tuple[int, list[str], list[str]]:
    """Trim the common start and end, so that a small edit to a large file is cheap to diff."""
    start = common_prefix_length(before, after)
    shared_end = common_prefix_length(before[start:][::-1], after[start:][::-1])
    start = before.rfind("\n", 0, start) + 1
    end, new_end = len(before) - shared_end, len(after) - shared_end
    both_at_a_line_start = all(
        at == start or text[at - 1] == "\n" for text, at in ((before, end), (after, new_end))
    )
    trailing_lines = context if both_at_a_line_start else context + 1
    for _ in range(trailing_lines):
        end = before.find("\n", end) + 1 or len(before)
    for _ in range(context):
        start = before.rfind("\n", 0, max(start - 1, 0)) + 1
    new_end = len(after) - (len(before) - end)
    return start, split_keeping_ends(before[start:end]), split_keeping_ends(after[start:new_end])


def common_prefix_length(a: str, b: str) -> int:
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a.startswith(b[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low
