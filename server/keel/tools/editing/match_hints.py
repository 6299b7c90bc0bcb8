"""What to show a model whose quote matched nowhere, or too often. Nothing here picks a match."""

import re
from collections import defaultdict
from itertools import islice

from keel.prompt_files import PromptFile
from keel.tools.editing.matching import TextMatch
from keel.workspace.line_endings import split_lines

_prompt = PromptFile("tools/matching")

_MOST_CLUES = 20
_MOST_HITS = 100
_MOST_LINES = 12
_MOST_PLACES = 5
_WIDEST = 200


def describe_closest_lines(text: str, old: str) -> str:
    """The lines that share the most with `old`, with their numbers."""
    quoted = [line.strip() for line in split_lines(old.removesuffix("\n"))]
    if (first := _likeliest_line(text, quoted)) is None:
        return _prompt("nothing-near")
    lines = split_lines(text.removesuffix("\n"))
    pairs = enumerate(zip(quoted, lines[first:], strict=False))
    agreeing = next((n for n, (theirs, ours) in pairs if theirs != ours.strip()), 0)
    start = max(first - 1, first + agreeing - _MOST_LINES // 2, 0)
    end = min(first + len(quoted) + 1, start + _MOST_LINES)
    return _prompt("nearest", lines=_numbered(lines, start, end))


def describe_matches(text: str, matches: list[TextMatch]) -> str:
    """The first line of the first few, each between its neighbours."""
    lines = split_lines(text.removesuffix("\n"))
    firsts = dict.fromkeys(text.count("\n", 0, match.start) for match in matches[:_MOST_PLACES])
    shown = "\n--\n".join(_numbered(lines, max(first - 1, 0), first + 2) for first in firsts)
    return _prompt("places", numbers=", ".join(str(first + 1) for first in firsts), lines=shown)


def _likeliest_line(text: str, quoted: list[str]) -> int | None:
    """Each line and word of the quote votes for where it would begin; rare ones weigh more."""
    clues = {
        clue: offset
        for offset, line in enumerate(quoted)
        for clue in (line, *re.findall(r"\w{3,}", line))
        if clue
    }
    hits = []
    for clue in sorted(clues, key=len, reverse=True)[:_MOST_CLUES]:
        found = list(islice(re.finditer(re.escape(clue), text), _MOST_HITS))
        hits += [(each.start(), clues[clue], len(clue) / len(found)) for each in found]
    votes: dict[int, float] = defaultdict(float)
    line = counted = 0
    for position, offset, weight in sorted(hits):
        line, counted = line + text.count("\n", counted, position), position
        votes[max(line - offset, 0)] += weight
    return max(votes, key=votes.__getitem__, default=None)


def _numbered(lines: list[str], start: int, end: int) -> str:
    return "\n".join(
        f"{number}: {line[:_WIDEST]}{'…' * (len(line) > _WIDEST)}"
        for number, line in enumerate(lines[start:end], start + 1)
    )
