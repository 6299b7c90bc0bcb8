"""Finds the code in Markdown, and puts outside text into Markdown so that it stays text."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from keel.conversation.text import normalize_line_breaks

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_BACKTICKS = re.compile(r"`+")
_MAY_HOLD_CODE = re.compile(r"`|~~~|    |\t")
_QUOTE_MARKERS = re.compile(r"^[-+*.)\d \t>]*>", re.MULTILINE)
_MAX_LINES = 10_000
_MAX_QUOTE_SCANS = 100_000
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


def escape_inline(text: str) -> str:
    """Put text on one line and escape its Markdown syntax."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def format_table(head: tuple[str, ...], rows: Sequence[tuple[str, ...]], words: int = -1) -> str:
    """Return a table, padded for terminals. Columns from index `words` on are right-aligned."""
    cells = [head, *(tuple(map(escape_inline, row)) for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    left, right = widths[:words], widths[words:]
    cells.insert(1, (*("-" * width for width in left), *("-" * (w - 1) + ":" for w in right)))
    padded = ([*map(str.ljust, row, left), *map(str.rjust, row[words:], right)] for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def block_quote(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in close_open_fences(text).split("\n"))


def close_open_fences(text: str) -> str:
    """Return Markdown as it was written, with no code block left open to swallow what follows."""
    text = normalize_line_breaks(text).strip("\n")
    if "```" not in text and "~~~" not in text:
        return text
    lines = text.split("\n")
    for block in _blocks(f"{text}\n"):
        start, end = block.map or (0, 0)
        has_no_closing_line = block.content.count("\n") == end - start - 1
        if block.type == "fence" and end == len(lines) and has_no_closing_line:
            # The closing fence has to stay inside the same list item or quote.
            indent = re.sub(r"[^>\s]", " ", lines[start].partition(block.markup)[0])
            return f"{text}\n{indent}{block.markup}"
    return text


def prose_lines(text: str, *, indented_code: bool) -> list[str]:
    """Return the lines of `text`, with code blocks blank and each code span reduced to "``".

    Without `indented_code`, indentation alone does not make a code block.
    """
    text = normalize_line_breaks(text)
    lines = text.split("\n")
    for block in _blocks(text, indented_code) if _MAY_HOLD_CODE.search(text) else ():
        start, end = block.map or (0, 0)
        if block.type in ("fence", "code_block"):
            lines[start:end] = [""] * (end - start)
        elif block.type == "inline" and "`" in block.content:
            lines[start:end] = _without_code_spans("\n".join(lines[start:end])).split("\n")
    return lines


def _blocks(text: str, indented_code: bool = True) -> "list[Token]":
    """Parse the block structure. Text too large to parse quickly is read without its nesting."""
    skipped = [] if indented_code else ["code"]
    lines = text.count("\n") + 1
    # At each quote marker, the parser may scan all the lines that follow.
    if lines * "".join(_QUOTE_MARKERS.findall(text)).count(">") > _MAX_QUOTE_SCANS:
        skipped.append("blockquote")
    if lines > _MAX_LINES:
        skipped.append("list")
    return _parser(*skipped).parse(text)


@cache
def _parser(*skipped_rules: str) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # As an HTML block, a tag such as <example> would hide the fence on the next line.
    return MarkdownIt().disable(["inline", "text_join", "html_block", "reference", *skipped_rules])


def _without_code_spans(paragraph: str) -> str:
    """Remove what is inside code spans, but keep the line breaks.

    The parser does not say where a span is. A run of backticks ends at the next of its length.
    """
    runs = list(_BACKTICKS.finditer(paragraph))
    closers: dict[int, re.Match[str]] = {}
    latest: dict[str, int] = {}
    for index, run in enumerate(runs):
        if run[0] in latest:
            closers[latest[run[0]]] = run
        latest[run[0]] = index
    kept, start = [], 0
    for index, run in enumerate(runs):
        if run.start() >= start and (closer := closers.get(index)):
            breaks = "\n" * paragraph.count("\n", run.end(), closer.start())
            kept.append(f"{paragraph[start : run.start()]}`{breaks}`")
            start = closer.end()
    return "".join([*kept, paragraph[start:]])
