"""Breaks streaming text between words, where a terminal would break it in the middle of one."""

import re

_PIECE = re.compile(r"\n| +|[^ \n]+")
_MAX_WORD_LENGTH = 30
"""A longer run, such as a URL or Chinese, is left to the terminal."""
_FENCES = ("```", "~~~")


class Wrapper:
    """Code and tables stay as they are, so that they can be copied."""

    def __init__(self) -> None:
        self._pending = ""
        """Text that is not printed yet, because it may be the start of a word."""
        self._line = ""
        self._column, self._in_code = 0, False

    def feed(self, text: str, columns: int, flush: bool = False) -> str:
        """Return what can be printed now. Without `flush`, the last word waits for its end."""
        text = self._pending + text
        ready = text[: max(text.rfind(" "), text.rfind("\n")) + 1].rstrip(" ")
        if flush or len(text) - len(ready) > _MAX_WORD_LENGTH:
            ready = text
        self._pending, printed = text[len(ready) :], ""
        for piece in _PIECE.findall(ready):
            if piece == "\n":
                if self._line.lstrip().startswith(_FENCES):
                    self._in_code = not self._in_code
                self._line, self._column = "", 0
            else:
                is_prose = not (self._in_code or self._line.startswith(("|", "    ")))
                is_word = printed.endswith(" ") and len(piece) <= _MAX_WORD_LENGTH
                if is_prose and is_word and self._column + len(piece) > columns:
                    printed, self._column = f"{printed.rstrip(' ')}\n", 0
                self._line += piece
                self._column += len(piece)
            printed += piece
        return printed
