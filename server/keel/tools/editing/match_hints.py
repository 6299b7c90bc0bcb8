"""Hints for a model whose quoted text matched nowhere, or more than once."""

import re
from collections import defaultdict
from itertools import islice

from keel.prompt_files import PromptFile
from keel.tools.editing.matching import TextMatch
from keel.workspace.line_endings import split_lines

_prompt = PromptFile("tools/matching")

_MAX_CLUES = 20
_MAX_HITS = 100
_MAX_LINES = 12
_MAX_MATCHES = 5
_MAX_LINE_CHARS = 200


def describe_closest_lines(text: str, old: str) -> str:
    """Show the lines that are most similar to `old`, with their numbers."""
    quoted = [line.strip() for line in split_lines(old.removesuffix("\n"))]
    if (first := _likeliest_line(text, quoted)) is None:
        return _prompt("nothing-near")
    lines = split_lines(text.removesuffix("\n"))
    pairs = enumerate(zip(quoted, lines[first:], strict=False))
    first_mismatch = next((n for n, (expected, actual) in pairs if expected != actual.strip()), 0)
    start = max(first - 1, first + first_mismatch - _MAX_LINES // 2, 0)
    end = min(first + len(quoted) + 1, start + _MAX_LINES)
    return _prompt("nearest", lines=_numbered(lines, start, end))


def describe_matches(text: str, matches: list[TextMatch]) -> str:
    """Show the first line of the first few matches, each with the lines around it."""
    lines = split_lines(text.removesuffix("\n"))
    starts = (match.start for match in matches[:_MAX_MATCHES])
    indexes = dict.fromkeys(text.count("\n", 0, start) for start in starts)
    excerpts = "\n--\n".join(_numbered(lines, max(index - 1, 0), index + 2) for index in indexes)
    return _prompt("places", numbers=", ".join(str(index + 1) for index in indexes), lines=excerpts)


def _likeliest_line(text: str, quoted: list[str]) -> int | None:
    """Let each line and word of the quote vote for where it begins. Rare ones weigh more."""
    clues = {
        clue: offset
        for offset, line in enumerate(quoted)
        for clue in (line, *re.findall(r"\w{3,}", line))
        if clue
    }
    hits = []
    for clue in sorted(clues, key=len, reverse=True)[:_MAX_CLUES]:
        matches = list(islice(re.finditer(re.escape(clue), text), _MAX_HITS))
        hits += [(match.start(), clues[clue], len(clue) / len(matches)) for match in matches]
    votes: dict[int, float] = defaultdict(float)
    line = counted = 0
    for position, offset, weight in sorted(hits):
        line, counted = line + text.count("\n", counted, position), position
        votes[max(line - offset, 0)] += weight
    return max(votes, key=votes.__getitem__, default=None)


def _numbered(lines: list[str], start: int, end: int) -> str:
    return "\n".join(
        f"{number}: {line[:_MAX_LINE_CHARS]}{'…' if len(line) > _MAX_LINE_CHARS else ''}"
        for number, line in enumerate(lines[start:end], start + 1)
    )
