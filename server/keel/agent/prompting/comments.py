"""Finds the comments that are addressed to Keel, such as `# keel: add retries`, in any language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_BLOCK_DELIMITERS = {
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
_KEEL_PREFIX = r"keel:(?![/:])"
_OPENING = re.compile(
    rf"(?<![^\s\ufeff])(?:(?P<block>{'|'.join(map(re.escape, _BLOCK_DELIMITERS))})[\s*]*"
    # Quotes, `!`, `..` and `rem` have other uses too, so they count only before a space.
    rf"""|(?P<mark>\#+|//[/!]?|--+|;+|%+|(?:["'!]|\.\.|rem)(?=\ ))[ \t]*){_KEEL_PREFIX}""",
    re.IGNORECASE,
)
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_BLANK_REST = re.compile(r"[ \t]*(\r\n?|\n|\Z)")
_MARGIN = re.compile(r"^[ \t]*(\*+(?!\S))?[ \t]*", re.MULTILINE)
_RADIUS = 4000
"""How many characters from the cursor's line a comment may begin, and how long a block may be."""
_MAX_LINE_CHARS = 10_000
"""Longer lines are skipped, because they were not written by hand."""


@dataclass(frozen=True, slots=True)
class PromptComment:
    start: int
    end: int
    """`start:end` is the text to remove: the comment's whole lines, unless they also hold code."""
    words: str


def find_comment_at(text: str, offset: int) -> PromptComment | None:
    """Return the comment on the line that holds `offset`. Only nearby lines are searched."""
    line_start, line_end = _line_start(text, offset), _line_end(text, offset)
    if line_end - line_start > _MAX_LINE_CHARS:
        return None
    for comment in _find_comments(text, max(line_start - _RADIUS, 0), line_end + _RADIUS):
        if comment.start <= line_end and line_start < comment.end:
            return comment
    return None


def without_comment(text: str, words: str, near: int) -> str:
    """Return the text without the comment that has these words and is nearest to `near`."""
    same = (comment for comment in _find_comments(text, 0, len(text)) if comment.words == words)
    nearest = min(same, key=lambda comment: abs(comment.start - near), default=None)
    return text[: nearest.start] + text[nearest.end :] if nearest else text


def _find_comments(text: str, start: int, end: int) -> Iterator[PromptComment]:
    while opening := _OPENING.search(text, start, end):
        start = opening.end()
        line_start, line_end = _line_start(text, opening.start()), _line_end(text, start)
        if line_end - line_start > _MAX_LINE_CHARS:
            start = line_end
            continue
        before = text[line_start : opening.start()].removeprefix("\ufeff")
        if _is_in_string(before, text[start:line_end]):
            continue
        if opening["block"]:
            words, stop = _read_block_comment(text, opening)
        else:
            words, stop = _read_line_comment(text, opening, before)
        if words := words.strip():
            yield PromptComment(*_removal_range(text, opening.start(), stop, before), words)


def _read_block_comment(text: str, opening: re.Match[str]) -> tuple[str, int]:
    closer = _BLOCK_DELIMITERS[opening["block"]]
    if (stop := text.find(closer, opening.end(), opening.end() + _RADIUS)) < 0:
        return "", opening.end()
    words = "\n".join(text[opening.end() : stop].splitlines())
    return _MARGIN.sub("", words), stop + len(closer)


def _read_line_comment(text: str, opening: re.Match[str], before: str) -> tuple[str, int]:
    """Return the text and end offset. A comment on its own line continues on the next ones."""
    stop = _line_end(text, opening.end())
    lines = [text[opening.end() : stop]]
    if not before.strip():
        margin = re.escape(before + opening["mark"])
        next_line = re.compile(rf"\r?\n{margin}[ \t]+(?!{_KEEL_PREFIX})(\S[^\r\n]*)", re.IGNORECASE)
        while match := next_line.match(text, stop):
            lines.append(match[1])
            stop = match.end()
    return "\n".join(map(str.strip, lines)), stop


def _removal_range(text: str, start: int, stop: int, before: str) -> tuple[int, int]:
    rest = _BLANK_REST.match(text, stop)
    if before.strip():
        return start - (len(before) - len(before.rstrip())), stop
    if rest:
        return start - len(before), rest.end()
    return start, (stop + 1 if text.startswith(" ", stop) else stop)


def _is_in_string(before: str, after: str) -> bool:
    return any(before.count(quote) % 2 and quote in after for quote in "\"'`")


def _line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def _line_end(text: str, offset: int) -> int:
    rest = _REST_OF_LINE.match(text, offset)
    assert rest
    return rest.end()
