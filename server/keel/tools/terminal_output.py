"""Turns what a command prints into the plain text that a terminal would be left showing."""

import codecs
import re

from keel.conversation.redaction import redact

# Control sequences such as colours; strings such as titles and links; the short escapes.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~]|)")
_LONGEST_HELD = 2**16
_LONGEST_ESCAPE = 256


class TerminalOutputFilter:
    """Holds back an unfinished line, since a carriage return may yet replace it."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, data: bytes) -> str:
        lines, end, held = (self._held + self._decoder.decode(data)).rpartition("\n")
        ready = lines + end
        if len(held) > _LONGEST_HELD:
            held = held[held.rstrip("\r").rfind("\r") + 1 :]
        if len(held) > _LONGEST_HELD:
            held = redact(held)  # What is kept back below may be the start of another key.
            escape = held.rfind("\x1b", -_LONGEST_ESCAPE)
            cut = escape if escape >= 0 else len(held) - _LONGEST_ESCAPE
            ready, held = ready + held[:cut], held[cut:]
        self._held = held
        return _plain(ready)

    def finish(self) -> str:
        return _plain(self._held + self._decoder.decode(b"", final=True))


def _plain(text: str) -> str:
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    # With a NUL in it, the managed file would count as binary and could not be read.
    return redact(text).replace("\0", "\N{SYMBOL FOR NULL}")
