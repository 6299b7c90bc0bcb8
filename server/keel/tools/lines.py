"""Lines of text as the tools show them."""

import json
from collections.abc import Iterable, Iterator

from keel.conversation.text import well_formed
from keel.wording import Wording

_say = Wording("tools/read")

LONGEST_LINE = 2000
"""In characters."""


class Lines:
    """The lines of a text that arrives in chunks. As in ripgrep, only a line feed ends one."""

    def __init__(self, chunks: Iterable[str]) -> None:
        self._chunks = chunks
        self.count = 0
        """How many have gone by, given or skipped."""

    def starting_at(self, first: int) -> Iterator[str]:
        """Counts from 1. Of a long line, only enough is kept for `clipped` to see that it is."""
        unfinished = ""
        for chunk in self._chunks:
            ends = chunk.count("\n")
            if ends and self.count + ends < first:
                self.count += ends
                unfinished, chunk = "", chunk.rpartition("\n")[2]
            *whole, rest = (unfinished + chunk).split("\n")
            for line in whole:
                self.count += 1
                if self.count >= first:
                    yield line
            unfinished = rest[: LONGEST_LINE + 2]
        if unfinished:
            self.count += 1
            if self.count >= first:
                yield unfinished


def clipped(line: str) -> str:
    line = line.removesuffix("\r")
    return line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE] + _say("line-cut")


def on_one_line(name: str) -> str:
    """A file's name, quoted as the model would write it if it holds a line end."""
    name = well_formed(name)
    return json.dumps(name, ensure_ascii=False) if "\n" in name or "\r" in name else name
