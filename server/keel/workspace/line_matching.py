"""Finds the lines that two versions of a file share, in close to linear time.

difflib is quadratic when changes are many or lines repeat. So, as in patience diff, large inputs
are first split at lines that are easy to pair, and difflib sees only the small gaps between them.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

_MAX_DIFFLIB_SIZE = 100 * 100
"""This limits the product of the two sides' line counts."""
_STRIDE = 64
_MAX_DEPTH = 8
"""The most times that a gap is split again. This bounds the work on inputs that split badly."""


class DiffBlock(NamedTuple):
    """A range of old lines and a range of new ones. Indexes are from 0, and ends are exclusive."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def changed_blocks(old: list[str], new: list[str]) -> list[DiffBlock]:
    """Return the blocks that differ, in order. The lines between them are the same."""
    return list(_changes(old, new, DiffBlock(0, len(old), 0, len(new)), depth=0))


def _changes(old: list[str], new: list[str], block: DiffBlock, depth: int) -> Iterator[DiffBlock]:
    i1, i2, j1, j2 = block
    # Comparing slices first is far quicker where most lines are the same.
    while min(i2 - i1, j2 - j1) >= _STRIDE and old[i1 : i1 + _STRIDE] == new[j1 : j1 + _STRIDE]:
        i1, j1 = i1 + _STRIDE, j1 + _STRIDE
    while i1 < i2 and j1 < j2 and old[i1] == new[j1]:
        i1, j1 = i1 + 1, j1 + 1
    while min(i2 - i1, j2 - j1) >= _STRIDE and old[i2 - _STRIDE : i2] == new[j2 - _STRIDE : j2]:
        i2, j2 = i2 - _STRIDE, j2 - _STRIDE
    while i1 < i2 and j1 < j2 and old[i2 - 1] == new[j2 - 1]:
        i2, j2 = i2 - 1, j2 - 1
    old_lines, new_lines = old[i1:i2], new[j1:j2]
    if not (old_lines or new_lines):
        return
    if depth > _MAX_DEPTH or set(old_lines).isdisjoint(new_lines):
        yield DiffBlock(i1, i2, j1, j2)
    elif len(old_lines) * len(new_lines) <= _MAX_DIFFLIB_SIZE:
        opcodes = SequenceMatcher(None, old_lines, new_lines, autojunk=False).get_opcodes()
        for tag, a1, a2, b1, b2 in opcodes:
            if tag != "equal":
                yield DiffBlock(i1 + a1, i1 + a2, j1 + b1, j1 + b2)
    else:
        i, j = i1, j1
        for a, b in _longest_in_order(_pairs(old_lines, new_lines)):
            if i < i1 + a or j < j1 + b:
                yield from _changes(old, new, DiffBlock(i, i1 + a, j, j1 + b), depth + 1)
            i, j = i1 + a + 1, j1 + b + 1
        yield from _changes(old, new, DiffBlock(i, i2, j, j2), depth + 1)


def _pairs(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Pair the first occurrence of a line with its first on the other side, and so on.

    Lines that occur equally often on both sides are most likely unchanged, so others are used
    only if there are no such lines.
    """
    old_counts, new_counts = Counter(old), Counter(new)
    usable = {line for line, count in old_counts.items() if new_counts[line] == count}
    indexes: dict[str, deque[int]] = defaultdict(deque)
    for index, line in enumerate(new):
        if not usable or line in usable:
            indexes[line].append(index)
    return [(index, indexes[line].popleft()) for index, line in enumerate(old) if indexes.get(line)]


def _longest_in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the longest subsequence of the pairs in which the second index increases."""
    tails: list[int] = []
    tail_pairs: list[int] = []
    previous: list[int] = []
    for index, (_, value) in enumerate(pairs):
        length = bisect_left(tails, value)
        previous.append(tail_pairs[length - 1] if length else -1)
        tails[length : length + 1] = [value]
        tail_pairs[length : length + 1] = [index]
    longest = []
    index = tail_pairs[-1]
    while index >= 0:
        longest.append(pairs[index])
        index = previous[index]
    return longest[::-1]
