"""Parses the `@name` mentions in a prompt, without checking that they name anything."""

import re
from dataclasses import dataclass

from keel.conversation.markdown import prose_lines

_BEFORE_INDENTED_FENCE = re.compile(r"^(?=[ \t]+(?:```|~~~))", re.MULTILINE)
_DECORATOR = re.compile(r"\s*@[\w.]+(\(.*\))?\s*")
_DEFINITION = re.compile(r"\s*(async def|def|class) \w+\s*[(:\[{]")
# The escapes are the full-width punctuation of Chinese and Japanese, which no space follows.
_MENTION = re.compile(
    r"(?<![\w@/\\.+=`-])@(?![\w.]+\()"
    r'(?:"(?P<quoted>[^"\n]+)"(?P<lines>#[L\d-]+)?'
    r'|(?P<bare>[^\s`",;\u3001\u3002\uff01\uff09\uff0c\uff1a\uff1b\uff1f]{1,4096}))'
)
_LINES = re.compile(r"#L?([0-9]{1,9})(?:-L?([0-9]{1,9}))?$")
_POSSESSIVE = re.compile(r"['\u2019]s$")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,3}$")
_PUNCTUATION = ".:!?'*>\u2019\u201d\u2026"
_OPENERS = {")": "(", "]": "[", "}": "{"}


@dataclass(frozen=True, slots=True)
class Mention:
    name: str
    lines: tuple[int, int] | None = None
    """The first and last line, counted from 1."""

    @property
    def looks_like_path(self) -> bool:
        return bool(self.lines or "/" in self.name or _EXTENSION.search(self.name))


def parse_mentions(text: str) -> list[Mention]:
    """Return the mentions in order, without duplicates."""
    mentions = []
    for match in _MENTION.finditer(_without_code(text) if _MENTION.search(text) else ""):
        if match["quoted"]:
            mentions.append(Mention(match["quoted"], _parse_line_range(match["lines"] or "")))
        elif name := _LINES.sub("", token := _strip_punctuation(match["bare"])):
            mentions.append(Mention(name, _parse_line_range(token)))
    return list(dict.fromkeys(mentions))


def format_mention(name: str) -> str:
    """Return the mention for a name, quoted if it would not otherwise parse back to it."""
    return bare if parse_mentions(bare := f"@{name}") == [Mention(name)] else f'@"{name}"'


def _without_code(text: str) -> str:
    """Return the text without its code, and without the decorators above a definition."""
    # A script's prompt is often indented as a whole, and must not lose its mentions for that.
    # An indented fence needs a blank line before it, or it would continue the paragraph.
    lines = prose_lines(_BEFORE_INDENTED_FENCE.sub("\n", text), indented_code=False)
    for number, line in enumerate(lines):
        if _DEFINITION.match(line):
            above = number - 1
            while above >= 0 and _DECORATOR.fullmatch(lines[above]):
                lines[above], above = "", above - 1
    return "\n".join(lines)


def _strip_punctuation(word: str) -> str:
    """Strip trailing punctuation. A bracket stays if the word opened it, as in `app/[id]`."""
    word = word.rstrip(_PUNCTUATION)
    while (last := word[-1:]) in _OPENERS and word.count(last) > word.count(_OPENERS[last]):
        word = word[:-1].rstrip(_PUNCTUATION)
    return _POSSESSIVE.sub("", word)


def _parse_line_range(token: str) -> tuple[int, int] | None:
    if not (match := _LINES.search(token)):
        return None
    first, last = sorted(max(int(number or match[1]), 1) for number in match.groups())
    return first, last
