"""Finds the comments that are addressed to Keel, such as `# keel: add retries`, in any language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_BLOCKS = {
    "{/*": "*/}",
    "/*": "*/",
    "<!--": "-->",
    "--[[": "]]",
    "(*": "*)",
    "{-": "-}",
    "{#": "#}",
    "<#": "#>",
    "#|": "|#",
    "#=": "=#",
}
_ADDRESS = r"keel:(?![/:])"
_OPENING = re.compile(
    rf"(?<![^\s\ufeff])(?:(?P<block>{'|'.join(map(re.escape, _BLOCKS))})[\s*]*"
    # These last ones have other uses too, so they count only before a space.
    rf"""|(?P<mark>\#+|//[/!]?|--+|;+|%+|(?:["'!]|\.\.|rem)(?=\ ))[ \t]*){_ADDRESS}""",
    re.IGNORECASE,
)
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_BLANK_REST = re.compile(r"[ \t]*(\r\n?|\n|\Z)")
_MARGIN = re.compile(r"^[ \t]*(\*+(?!\S))?[ \t]*", re.MULTILINE)
_REACH = 4000
"""In characters: a comment that begins further from the cursor is not looked for."""
_LONGEST_LINE = 10_000
"""A longer one was not written by hand, and is passed over."""


@dataclass(frozen=True, slots=True)
class PromptComment:
    start: int
    end: int
    """With `start`, what goes when it is removed: its whole lines, unless code shares them."""
    words: str


def find_comment_at(text: str, offset: int) -> PromptComment | None:
    """The one on the line of `offset`. Only the lines near it are searched."""
    line_start, line_end = _line_start(text, offset), _line_end(text, offset)
    if line_end - line_start > _LONGEST_LINE:
        return None
    nearby = _comments(text, max(line_start - _REACH, 0), line_end + _REACH)
    return next((each for each in nearby if each.start <= line_end and line_start < each.end), None)


def without_comment(text: str, words: str, near: int) -> str:
    """Of several with these words, the one nearest to the offset `near` goes."""
    same = (each for each in _comments(text, 0, len(text)) if each.words == words)
    found = min(same, key=lambda each: abs(each.start - near), default=None)
    return text[: found.start] + text[found.end :] if found else text


def _comments(text: str, start: int, end: int) -> Iterator[PromptComment]:
    while opening := _OPENING.search(text, start, end):
        start = opening.end()
        line_start, line_end = _line_start(text, opening.start()), _line_end(text, start)
        if line_end - line_start > _LONGEST_LINE:
            start = line_end
            continue
        before = text[line_start : opening.start()].removeprefix("\ufeff")
        if _is_in_string(before, text[start:line_end]):
            continue
        words, stop = _block(text, opening) if opening["block"] else _lines(text, opening, before)
        if words := words.strip():
            yield PromptComment(*_extent(text, opening.start(), stop, before), words)


def _block(text: str, opening: re.Match[str]) -> tuple[str, int]:
    closer = _BLOCKS[opening["block"]]
    if (stop := text.find(closer, opening.end(), opening.end() + _REACH)) < 0:
        return "", opening.end()
    words = "\n".join(text[opening.end() : stop].splitlines())
    return _MARGIN.sub("", words), stop + len(closer)


def _lines(text: str, opening: re.Match[str], before: str) -> tuple[str, int]:
    """One that has its line to itself goes on below, as far as the mark is followed by words."""
    stop = _line_end(text, opening.end())
    lines = [text[opening.end() : stop]]
    if not before.strip():
        margin = re.escape(before + opening["mark"])
        further = re.compile(rf"\r?\n{margin}[ \t]+(?!{_ADDRESS})(\S[^\r\n]*)", re.IGNORECASE)
        while found := further.match(text, stop):
            lines.append(found[1])
            stop = found.end()
    return "\n".join(map(str.strip, lines)), stop


def _extent(text: str, start: int, stop: int, before: str) -> tuple[int, int]:
    rest = _BLANK_REST.match(text, stop)
    if before.strip():
        return start - (len(before) - len(before.rstrip())), stop
    if rest:
        return start - len(before), rest.end()
    return start, stop + text.startswith(" ", stop)


def _is_in_string(before: str, after: str) -> bool:
    return any(before.count(quote) % 2 and quote in after for quote in "\"'`")


def _line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def _line_end(text: str, offset: int) -> int:
    rest = _REST_OF_LINE.match(text, offset)
    assert rest
    return rest.end()
