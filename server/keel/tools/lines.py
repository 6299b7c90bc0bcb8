"""Lines of text as the tools show them."""

import json
from collections.abc import Iterable, Iterator

from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile

_prompt = PromptFile("tools/read")

MAX_LINE_CHARS = 2000


class LineReader:
    """Splits a text that arrives in chunks into lines. As in ripgrep, only LF ends a line."""

    def __init__(self, chunks: Iterable[str]) -> None:
        self._chunks = chunks
        self.count = 0
        """The number of lines read so far, including skipped ones."""

    def starting_at(self, first: int) -> Iterator[str]:
        """Yield lines from `first`, counted from 1. Only the start of an overlong line is exact."""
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
            unfinished = rest[: MAX_LINE_CHARS + 2]
        if unfinished:
            self.count += 1
            if self.count >= first:
                yield unfinished


def truncate_line(line: str) -> str:
    line = line.removesuffix("\r")
    return line if len(line) <= MAX_LINE_CHARS else line[:MAX_LINE_CHARS] + _prompt("line-cut")


def quote_if_multiline(name: str) -> str:
    """Quote a file name as a JSON string if it contains a line break."""
    name = sanitize_unicode(name)
    return json.dumps(name, ensure_ascii=False) if "\n" in name or "\r" in name else name
