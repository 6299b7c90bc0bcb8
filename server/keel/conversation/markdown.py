"""Puts outside text into Markdown so that it stays text."""

import re
from collections.abc import Sequence

_BACKTICKS = re.compile(r"`+")
_FENCE = re.compile(r"^( {0,3})(`{3,}|~{3,})(.*)$", re.MULTILINE)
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


def without_code_spans(paragraph: str, mark: str = "") -> str:
    """Each gives way to `mark`. A run of backticks is closed by the next run of its length."""
    runs = list(_BACKTICKS.finditer(paragraph))
    closers: dict[int, int] = {}
    latest: dict[int, int] = {}
    for index, run in enumerate(runs):
        if len(run[0]) in latest:
            closers[latest[len(run[0])]] = index
        latest[len(run[0])] = index
    kept, start = [], 0
    for index, run in enumerate(runs):
        if run.start() >= start and index in closers:
            kept.append(paragraph[start : run.start()])
            start = runs[closers[index]].end()
    return mark.join([*kept, paragraph[start:]])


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


def quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in contained(text).split("\n"))


def contained(text: str) -> str:
    """Markdown as it was written, but with no code block left open to swallow what follows."""
    text, opened, closing = with_plain_ends(text).strip("\n"), "", ""
    for indent, fence, rest in _FENCE.findall(text):
        if not opened and not (fence[0] == "`" and "`" in rest):
            opened, closing = fence, indent + fence
        elif opened and fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{closing}" if opened else text


def with_plain_ends(text: str) -> str:
    """So that an editor counts the same lines as Keel does."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
