"""Turns what a command prints into the plain text that a terminal would be left showing."""

import codecs
import re

from keel.conversation.redaction import redact

# This matches control sequences such as colours, strings such as titles, and short escapes.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~]|)")
_MAX_PENDING_CHARS = 2**16
_MAX_ESCAPE_CHARS = 256


class TerminalOutputFilter:
    """Holds back an unfinished line, since a carriage return may yet replace it."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pending = ""

    def feed(self, data: bytes) -> str:
        lines, end, pending = (self._pending + self._decoder.decode(data)).rpartition("\n")
        ready = lines + end
        if len(pending) > _MAX_PENDING_CHARS:
            pending = pending[pending.rstrip("\r").rfind("\r") + 1 :]
        if len(pending) > _MAX_PENDING_CHARS:
            pending = redact(pending)  # The part kept below may be the start of another key.
            escape = pending.rfind("\x1b", -_MAX_ESCAPE_CHARS)
            cut = escape if escape >= 0 else len(pending) - _MAX_ESCAPE_CHARS
            ready, pending = ready + pending[:cut], pending[cut:]
        self._pending = pending
        return _to_plain_text(ready)

    def finish(self) -> str:
        return _to_plain_text(self._pending + self._decoder.decode(b"", final=True))


def _to_plain_text(text: str) -> str:
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    # With a NUL in it, the saved output would count as binary and could not be read.
    return redact(text).replace("\0", "\N{SYMBOL FOR NULL}")
