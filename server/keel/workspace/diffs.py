"""The difference between two texts: as the smallest edits, and as a unified diff."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CONTEXT_LINES = 3
# Matching lines is quadratic at worst. Past this, a stretch is treated as rewritten.
_MOST_LINES_MATCHED = 20_000


@dataclass(frozen=True, slots=True)
class Splice:
    """Puts `text` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


def lines_of(text: str) -> list[str]:
    """With their ends. As in LSP, and unlike `str.splitlines`, a form feed ends no line."""
    return _LINE.findall(text)


def spliced(text: str, splices: list[Splice]) -> str:
    """`splices` are in order and do not overlap."""
    pieces, position = [], 0
    for splice in splices:
        pieces += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join([*pieces, text[position:]])


def changed_lines(before: str, after: str) -> list[Splice]:
    """One splice for each run of whole lines that differs."""
    start, old, new = _differing_lines(before, after, context=0)
    splices = []
    for tag, i1, i2, j1, j2 in _matcher(old, new).get_opcodes():
        end = start + sum(map(len, old[i1:i2]))
        if tag != "equal":
            splices.append(Splice(start, end, "".join(new[j1:j2])))
        start = end
    return splices


def unified(before: str, after: str) -> str:
    """The hunks of a unified diff, without file names."""
    start, old, new = _differing_lines(before, after, context=_CONTEXT_LINES)
    skipped = before.count("\n", 0, start)
    out = []
    for group in _matcher(old, new).get_grouped_opcodes(_CONTEXT_LINES):
        (_, i1, _, j1, _), (_, _, i2, _, j2) = group[0], group[-1]
        out.append(f"@@ -{_span(skipped + i1, i2 - i1)} +{_span(skipped + j1, j2 - j1)} @@")
        for tag, i1, i2, j1, j2 in group:
            if tag == "equal":
                out += [f" {line}" for line in old[i1:i2]]
            else:
                out += [f"-{line}" for line in old[i1:i2]] + [f"+{line}" for line in new[j1:j2]]
    return "\n".join(line.rstrip("\r\n") for line in out)


def _span(first: int, count: int) -> str:
    return f"{first + 1 if count else first},{count}"


def _matcher(old: list[str], new: list[str]) -> SequenceMatcher[str]:
    if len(old) + len(new) > _MOST_LINES_MATCHED:
        return SequenceMatcher(lambda _: True, old, new)
    return SequenceMatcher(None, old, new)


def _differing_lines(before: str, after: str, context: int) -> tuple[int, list[str], list[str]]:
    """Cuts off what both begin and end with, so that a small edit to a large file is cheap."""
    start = shared_length(before, after)
    shared_end = shared_length(before[start:][::-1], after[start:][::-1])
    start = before.rfind("\n", 0, start) + 1
    end, new_end = len(before) - shared_end, len(after) - shared_end
    both_at_a_line_start = all(
        at == start or text[at - 1] == "\n" for text, at in ((before, end), (after, new_end))
    )
    for _ in range(context + (not both_at_a_line_start)):
        end = before.find("\n", end) + 1 or len(before)
    for _ in range(context):
        start = before.rfind("\n", 0, max(start - 1, 0)) + 1
    new_end = len(after) - (len(before) - end)
    return start, lines_of(before[start:end]), lines_of(after[start:new_end])


def shared_length(a: str, b: str) -> int:
    """Of what both begin with."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a.startswith(b[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low
