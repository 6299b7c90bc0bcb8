"""Finds the text that a model quotes: exactly, or but for what cannot change its meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from keel.tools.editing.indents import INDENT_CHARS, find_shifts, indent_of
from keel.workspace.diffs import Splice, apply_splices
from keel.workspace.encoding import BOM
from keel.workspace.line_endings import line_ending_at, split_lines

PUNCTUATION = (
    "'\u2018\u2019\u201a\u201b",
    '"\u201c\u201d\u201e\u201f',
    "-\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
)
"""Each plain mark, then its typographic forms."""
REPLACEMENT_CHAR = "\ufffd"
"""What a model is shown for a byte that is not UTF-8."""

_BREAK = r"(?:\r\n|(?<!\r)\n)"
_SPACE = r"[ \t]*+"
_ANY_BYTE = {REPLACEMENT_CHAR: r"[\ufffd\ud800-\udfff]"}
_ANY_FORM = _ANY_BYTE | {mark: f"[{forms}]" for forms in PUNCTUATION for mark in forms}
_LITERAL = re.compile(f"[^\r\n{re.escape(''.join(_ANY_FORM))}]+")


@dataclass(frozen=True, slots=True)
class TextMatch:
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class _Leeway:
    trailing: bool = False
    punctuation: bool = False
    indent: bool = False


# A model can see neither line ends nor stray bytes, so they never tell two places apart.
_EXACT = _Leeway()
_LEEWAYS = (
    _EXACT,
    _Leeway(trailing=True),
    _Leeway(trailing=True, punctuation=True),
    _Leeway(trailing=True, indent=True),
    _Leeway(trailing=True, punctuation=True, indent=True),
)


class SearchableText:
    """A file's text, ready for matching. Positions count in `text`."""

    def __init__(self, whole: str) -> None:
        self._mark = BOM * whole.startswith(BOM)
        bare = whole.removeprefix(BOM)
        self._added = line_ending_at(bare, len(bare)) if bare and bare[-1] != "\n" else ""
        self.text = bare + self._added
        """Without a byte-order mark, and with a final line end."""

    def find(self, old: str, start: int = 0, whole_lines: bool = False) -> list[TextMatch]:
        """Every place, overlapping ones too, at the least leeway that finds any."""
        region = _region(self.text, old, start)
        for leeway in _LEEWAYS if whole_lines or old.strip() else (_EXACT,):
            if matches := list(self._matches(old, leeway, region, whole_lines)):
                return matches
        return []

    def find_next(self, old: str, start: int) -> list[TextMatch]:
        """The first place for whole lines, preceded by any nearer ones that look the same."""
        if not (matches := self.find(old, start, whole_lines=True)):
            return []
        nearer = self._matches(old, _LEEWAYS[-1], (start, matches[0].end), whole_lines=True)
        return [*(match for match in nearer if match.start < matches[0].start), matches[0]]

    def with_splices(self, splices: list[Splice]) -> str:
        """The whole new file."""
        text = apply_splices(self.text, splices)
        if self._added and splices and splices[-1].end == len(self.text):
            return self._mark + re.sub(r"\r?\n\Z", "", text)
        return self._mark + text.removesuffix(self._added)

    def _matches(
        self, old: str, leeway: _Leeway, region: tuple[int, int], whole_lines: bool
    ) -> Iterator[TextMatch]:
        (start, end), lines = region, split_lines(old)
        if leeway == _EXACT and not whole_lines:
            end = min(end, len(self.text) - len(self._added))
        pattern = _pattern(lines, leeway, whole_lines)
        while found := pattern.search(self.text, start, end):
            if not leeway.indent or find_shifts(lines, split_lines(found[0])):
                yield TextMatch(*found.span())
            start = found.start() + 1


def _pattern(lines: list[str], leeway: _Leeway, whole_lines: bool) -> re.Pattern[str]:
    classes = _ANY_FORM if leeway.punctuation else _ANY_BYTE
    pieces = []
    for number, line in enumerate(lines, 1):
        body = line.strip(INDENT_CHARS)
        indent = indent_of(line)
        trailing = line[len(indent) + len(body) :]
        if leeway.indent and body:
            indent = _SPACE
        if leeway.trailing and number < len(lines):
            indent, trailing = indent if body else "", _SPACE
        elif leeway.trailing and trailing:
            trailing = rf"(?:{trailing}|{_SPACE}(?=\r?\n))"
        pieces.append(indent + "".join(classes.get(c) or re.escape(c) for c in body) + trailing)
    if not whole_lines and not lines[0].strip(INDENT_CHARS):
        opening = r"(?<![ \t])" * leeway.trailing  # Else one run of spaces is many places.
    else:
        opening = "^" * (whole_lines or leeway.indent)
    return re.compile(opening + _BREAK.join(pieces), re.MULTILINE)


def _region(text: str, old: str, start: int) -> tuple[int, int]:
    """Where a match can be. A plain search for its longest literal spares most of a large file."""
    literal = max((run.strip(INDENT_CHARS) for run in _LITERAL.findall(old)), key=len, default="")
    if (first := text.find(literal, start)) < 0:
        return 0, 0
    last = text.rfind(literal) + len(literal)
    for _ in range(old.count("\n") + 1):
        first = max(text.rfind("\n", 0, first), 0)
        last = text.find("\n", last) + 1 or len(text)
    return max(first, start), last
