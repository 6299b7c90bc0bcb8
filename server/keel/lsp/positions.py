"""Converts between offsets in a text and the protocol's lines and columns."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice, takewhile

from lsprotocol.types import Position, PositionEncodingKind, Range

_LINE_END = re.compile(r"\r\n?|\n")


class Lines:
    """A text whose columns count in the units of `encoding`.

    Lines are indexed only as far as needed, and a change discards only the index after
    it, so typing does not cost a pass over the file.
    """

    def __init__(self, text: str, encoding: str) -> None:
        self.text, self._encoding = text, encoding
        self._starts = [0]

    def offset(self, position: Position) -> int:
        """Return the offset of a position, clamped to the end of its line and of the text."""
        missing = max(position.line + 1 - len(self._starts), 0)
        self._starts += islice(self._further(), missing)
        if position.line >= len(self._starts):
            return len(self.text)
        start = self._starts[position.line]
        line_end = _LINE_END.search(self.text, start)
        end = line_end.start() if line_end else len(self.text)
        line = self.text[start : min(end, start + position.character)]
        if line.isascii():
            return start + len(line)
        counts = range(1, len(line) + 1)
        return start + bisect_right(counts, position.character, key=lambda n: self._units(line[:n]))

    def position(self, offset: int) -> Position:
        self._starts += takewhile(lambda start: start <= offset, self._further())
        line = bisect_right(self._starts, offset) - 1
        return Position(line=line, character=self._units(self.text[self._starts[line] : offset]))

    def span(self, range: Range) -> tuple[int, int]:
        start, end = sorted((self.offset(range.start), self.offset(range.end)))
        return start, end

    def range(self, start: int, end: int) -> Range:
        return Range(start=self.position(start), end=self.position(end))

    def replace(self, start: int, end: int, text: str) -> None:
        self.text = f"{self.text[:start]}{text}{self.text[end:]}"
        # Drop a line that begins at `start` too: a "\n" put there would join a "\r" before it.
        del self._starts[max(bisect_right(self._starts, start - 1), 1) :]

    def _further(self) -> Iterator[int]:
        return (end.end() for end in _LINE_END.finditer(self.text, self._starts[-1]))

    def _units(self, text: str) -> int:
        if self._encoding == PositionEncodingKind.Utf8:
            # An invalid byte is stored as a surrogate, and "replace" counts it as one byte.
            return len(text.encode("utf-8", "replace"))
        if self._encoding == PositionEncodingKind.Utf16:
            return len(text.encode("utf-16-le", "surrogatepass")) // 2
        return len(text)
