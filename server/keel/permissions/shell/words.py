"""Unquotes one word as bash would, and detects whether the shell would expand it further."""

import re
from dataclasses import dataclass

_PIECE = re.compile(
    r"""'(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\]|\\.)*+)"
    | \\(?P<escaped>.)
    | (?P<bare>[^'"\\]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])')
# Between double quotes a dollar sign that starts nothing is itself, as in "end$".
_EXPANDS_IN_QUOTES = re.compile(r"`|\$(?![|)/ ]|\\|\Z)")
# Matched against the word with its quoted characters masked.
_NOT_LITERAL = re.compile(r"""[\s$`'"\\;&|<>()]|\A#|\A~[^/]|[=:]~|\*\*|\A=\w""")
_BRACES = re.compile(r"[^{]*+\{.*?(?:,|\.\.)")
# Other ranges and classes depend on the locale.
_PLAIN_SET = re.compile(r"\[(?:\d-\d|[\w.])++\]", re.ASCII)
_EXIT_STATUS = re.compile(r"\$\?|\$\{(?:\?|PIPESTATUS\[[0-9]\])\}")
_MASK = "\0"


@dataclass(frozen=True)
class Word:
    """One word of a shell command. It is `literal` if only globs and `~` can expand in it."""

    text: str
    """The word without its quotes, or as written if it is not literal."""
    literal: bool = True
    glob: str | None = None
    """The word in `fnmatch` form, if it has an unquoted wildcard."""
    starts_with_tilde: bool = False
    """True if it starts with a `~` that stands for the home folder."""


def parse_word(source: str) -> Word:
    text, masked = "", ""
    for piece in _PIECE.finditer(source):
        content = piece[piece.lastgroup or 0]
        if piece.lastgroup == "double":
            if _EXPANDS_IN_QUOTES.search(_ESCAPE_IN_QUOTES.sub(_MASK, content)):
                return Word(source, literal=False)
            content = _ESCAPE_IN_QUOTES.sub(r"\1", content)
        text += content
        masked += content if piece.lastgroup == "bare" else _MASK * len(content)
    at_home = source == "~" or source.startswith("~/")
    odd_set = "]" in _PLAIN_SET.sub("", masked).partition("[")[2]
    odd_home = masked.startswith("~") and not at_home
    if odd_set or odd_home or _NOT_LITERAL.search(masked) or _BRACES.match(masked):
        return Word(source, literal=False)
    if "*" not in masked and "?" not in masked and not _PLAIN_SET.search(masked):
        return Word(text, starts_with_tilde=at_home)
    glob = "".join(
        f"[{character}]" if mask == _MASK and character in "*?[" else character
        for character, mask in zip(text, masked, strict=True)
    )
    return Word(text, glob=glob, starts_with_tilde=at_home)


def with_exit_status(word: Word) -> Word:
    """Return the word with a number in place of `$?`, if nothing else in it expands."""
    if word.literal:
        return word
    filled = parse_word(_EXIT_STATUS.sub("0", word.text))
    return filled if filled.literal else word


def join_words(words: tuple[Word, ...]) -> str:
    return " ".join(word.text for word in words)
