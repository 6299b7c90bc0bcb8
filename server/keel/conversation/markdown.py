"""Puts outside text into Markdown so that it stays text."""

import re
from collections.abc import Sequence

_BACKTICKS = re.compile(r"`+")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~]")


def fence_for(text: str) -> str:
    return "`" * max([3, *(len(run) + 1 for run in _BACKTICKS.findall(text))])


def code_block(text: str, language: str = "text") -> str:
    fence = fence_for(text)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code_span(text: str) -> str:
    line = " ".join(text.split())
    fence = "`" * (max(map(len, _BACKTICKS.findall(line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def plain(text: str) -> str:
    """For use within one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def table(head: tuple[str, ...], rows: Sequence[tuple[str, ...]], words: int = -1) -> str:
    """Padded, since terminals show the source. The columns from index `words` on hold numbers."""
    cells = [head, *(tuple(map(plain, row)) for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    left, right = widths[:words], widths[words:]
    cells.insert(1, (*("-" * width for width in left), *("-" * (w - 1) + ":" for w in right)))
    padded = ([*map(str.ljust, row, left), *map(str.rjust, row[words:], right)] for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
