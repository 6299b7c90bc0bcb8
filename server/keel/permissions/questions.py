"""What Keel asks of the user, through whichever front end is there."""

import re
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

_UNUSUAL = re.compile(r"[^\t\n -~]")
_UNSEEN_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp", "Zs")
# Letters, marks and symbols that are drawn as a blank or as nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\ufff0-\ufff8\U000e0000-\U000e0fff]"
)
_EMOJI_STYLE = "\ufe0f"
_BARE_DIFF_LINE = re.compile(r"^(?!--- |\+\+\+ )[-+ ].*(?<!\r)\n", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Question:
    kind: Literal["approval", "save", "trust", "spending", "loop", "question", "session"]
    title: str
    detail: str
    """The whole command or diff. It is text: never run or rendered as markup."""
    choices: tuple[str, ...]
    """The first one is the plain yes, and the last one the no."""
    session: str | None = None
    """The session that waits for the answer, where it is about a tool call."""
    path: Path | None = None
    """The file that is to be changed, where `detail` is its diff."""

    def escaped(self) -> "Question":
        """Returns it as every front end shows it. The choices keep their order."""
        detail = self.detail
        if self.path and not _BARE_DIFF_LINE.search(detail):
            detail = detail.replace("\r\n", "\n")  # The file ends all its lines that way.
        # Only the model's own questions have several lines in their title.
        title = visible(self.title) if self.kind == "question" else _on_one_line(self.title)
        choices = tuple(map(_on_one_line, self.choices))
        return replace(self, title=title, detail=visible(detail), choices=choices)


@dataclass(frozen=True, slots=True)
class Answer:
    choice: str
    note: str = ""
    """A word from the user to the model."""


# None: the question was dismissed, or there is nobody to ask. It never times out.
Ask = Callable[[Question], Awaitable[Answer | None]]


def visible(text: str) -> str:
    """Spells out the characters with which a command could hide or reorder a part of itself."""

    def spelled(found: re.Match[str]) -> str:
        character, before = found[0], text[found.start() - 1 : found.start()]
        if character == _EMOJI_STYLE and before and unicodedata.category(before) == "So":
            return character
        hides = unicodedata.category(character) in _UNSEEN_CATEGORIES or _BLANK.match(character)
        return f"<U+{ord(character):04X}>" if hides else character

    return _UNUSUAL.sub(spelled, text)


def _on_one_line(text: str) -> str:
    """A line break in a file's name or in a label could pass for another choice."""
    return visible(text).replace("\n", "<U+000A>")
