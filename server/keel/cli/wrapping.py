"""Breaks streaming text between words, where a terminal would break it in the middle of one."""

import re

_PIECE = re.compile(r"\n| +|[^ \n]+")
_LONGEST_HELD = 30
"""A longer run, such as a URL or Chinese, is left to the terminal."""
_FENCES = ("```", "~~~")


class Wrapper:
    """Code and tables stay as they are, so that they can be copied."""

    def __init__(self) -> None:
        self._held = self._line = ""
        """What may be the start of a word, and the line so far."""
        self._column, self._in_code = 0, False

    def feed(self, text: str, columns: int, is_all: bool = False) -> str:
        """Returns what can be printed now. Unless it `is_all`, the last word waits for its end."""
        text = self._held + text
        whole = text[: max(text.rfind(" "), text.rfind("\n")) + 1].rstrip(" ")
        if is_all or len(text) - len(whole) > _LONGEST_HELD:
            whole = text
        self._held, printed = text[len(whole) :], ""
        for piece in _PIECE.findall(whole):
            if piece == "\n":
                self._in_code ^= self._line.lstrip().startswith(_FENCES)
                self._line, self._column = "", 0
            else:
                is_prose = not (self._in_code or self._line.startswith(("|", "    ")))
                is_word = printed.endswith(" ") and len(piece) <= _LONGEST_HELD
                if is_prose and is_word and self._column + len(piece) > columns:
                    printed, self._column = f"{printed.rstrip(' ')}\n", 0
                self._line += piece
                self._column += len(piece)
            printed += piece
        return printed
