"""Finds the text that a model quotes, allowing only differences that keep its meaning."""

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
"""Each string is a plain character followed by its typographic forms."""
REPLACEMENT_CHAR = "\ufffd"
"""The model is shown this in place of a byte that is not UTF-8."""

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
class _Tolerance:
    trailing: bool = False
    punctuation: bool = False
    indent: bool = False


# A model cannot see line endings or stray bytes, so even an exact match ignores them.
_EXACT = _Tolerance()
_TOLERANCES = (
    _EXACT,
    _Tolerance(trailing=True),
    _Tolerance(trailing=True, punctuation=True),
    _Tolerance(trailing=True, indent=True),
    _Tolerance(trailing=True, punctuation=True, indent=True),
)


class SearchableText:
    """A file's text, ready for matching. Positions count in `text`."""

    def __init__(self, whole: str) -> None:
        self._bom = BOM if whole.startswith(BOM) else ""
        bare = whole.removeprefix(BOM)
        self._added_newline = line_ending_at(bare, len(bare)) if bare and bare[-1] != "\n" else ""
        self.text = bare + self._added_newline
        """The text without a byte-order mark, and always with a final newline."""

    def find(self, old: str, start: int = 0, whole_lines: bool = False) -> list[TextMatch]:
        """Return all matches, even overlapping ones, at the strictest tolerance that has any."""
        region = _search_region(self.text, old, start)
        for tolerance in _TOLERANCES if whole_lines or old.strip() else (_EXACT,):
            if matches := list(self._matches(old, tolerance, region, whole_lines)):
                return matches
        return []

    def find_next(self, old: str, start: int) -> list[TextMatch]:
        """Return the first match of whole lines, preceded by any looser matches before it."""
        if not (matches := self.find(old, start, whole_lines=True)):
            return []
        nearer = self._matches(old, _TOLERANCES[-1], (start, matches[0].end), whole_lines=True)
        return [*(match for match in nearer if match.start < matches[0].start), matches[0]]

    def with_splices(self, splices: list[Splice]) -> str:
        """Return the whole new file, with its byte-order mark and final newline as they were."""
        text = apply_splices(self.text, splices)
        if self._added_newline and splices and splices[-1].end == len(self.text):
            return self._bom + re.sub(r"\r?\n\Z", "", text)
        return self._bom + text.removesuffix(self._added_newline)

    def _matches(
        self, old: str, tolerance: _Tolerance, region: tuple[int, int], whole_lines: bool
    ) -> Iterator[TextMatch]:
        (start, end), lines = region, split_lines(old)
        if tolerance == _EXACT and not whole_lines:
            end = min(end, len(self.text) - len(self._added_newline))
        pattern = _build_pattern(lines, tolerance, whole_lines)
        while match := pattern.search(self.text, start, end):
            if not tolerance.indent or find_shifts(lines, split_lines(match[0])):
                yield TextMatch(*match.span())
            start = match.start() + 1


def _build_pattern(lines: list[str], tolerance: _Tolerance, whole_lines: bool) -> re.Pattern[str]:
    classes = _ANY_FORM if tolerance.punctuation else _ANY_BYTE
    pieces = []
    for number, line in enumerate(lines, 1):
        body = line.strip(INDENT_CHARS)
        indent = indent_of(line)
        trailing = line[len(indent) + len(body) :]
        if tolerance.indent and body:
            indent = _SPACE
        if tolerance.trailing and number < len(lines):
            indent, trailing = indent if body else "", _SPACE
        elif tolerance.trailing and trailing:
            trailing = rf"(?:{trailing}|{_SPACE}(?=\r?\n))"
        pieces.append(indent + "".join(classes.get(c) or re.escape(c) for c in body) + trailing)
    opening = ""
    if whole_lines or (tolerance.indent and lines[0].strip(INDENT_CHARS)):
        opening = "^"
    elif tolerance.trailing and not lines[0].strip(INDENT_CHARS):
        opening = r"(?<![ \t])"  # Otherwise one run of spaces would match many times.
    return re.compile(opening + _BREAK.join(pieces), re.MULTILINE)


def _search_region(text: str, old: str, start: int) -> tuple[int, int]:
    """Narrow the search with the quote's longest literal, which skips most of a large file."""
    literal = max((run.strip(INDENT_CHARS) for run in _LITERAL.findall(old)), key=len, default="")
    if (first := text.find(literal, start)) < 0:
        return 0, 0
    last = text.rfind(literal) + len(literal)
    for _ in range(old.count("\n") + 1):
        first = max(text.rfind("\n", 0, first), 0)
        last = text.find("\n", last) + 1 or len(text)
    return max(first, start), last
