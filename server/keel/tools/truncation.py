"""Truncates a long result to its head and tail, and saves the full text to a file."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from keel.conversation.redaction import redact
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.tools.tool import OutputLimits, ToolContext, ToolOutcome

_prompt = PromptFile("tools/bounded")

MAX_SAVED_BYTES = 2 * 2**30
"""A command that prints without end must not fill the disk."""


def truncate_output(text: str, context: ToolContext) -> ToolOutcome:
    with OutputSpool(context) as spool:
        spool.write(redact(sanitize_unicode(text)))
        return spool.finish()


class OutputSpool:
    """Collects well-formed text piece by piece, and holds only its head and tail in memory."""

    def __init__(self, context: ToolContext) -> None:
        self._limits = context.limits
        self._outputs = context.outputs
        self._head = self._tail = b""
        self._size = self._newlines = 0
        self._path: Path | None = None
        self._file: BinaryIO | None = None
        self._failure: str | None = None

    def __enter__(self) -> "OutputSpool":
        return self

    def __exit__(self, *_: object) -> None:
        self._discard()

    @property
    def mid_line(self) -> bool:
        return bool(self._tail) and not self._tail.endswith(b"\n")

    def write(self, text: str) -> None:
        data, max_bytes = text.encode(), self._limits.bytes
        self._size += len(data)
        self._newlines += data.count(b"\n")
        self._tail = (self._tail + data[-max_bytes:])[-max_bytes:]
        if self._overflows and self._failure is None:
            self._save(data)
        self._head += data[: max_bytes - len(self._head)]

    def finish(self) -> ToolOutcome:
        if not self._overflows:
            return ToolOutcome(self._head.decode())
        # The note is measured with the largest numbers that it could hold.
        longest_note = self._note(self._lines, self._lines, self._size)
        lines = max(self._limits.lines - longest_note.count("\n") - 1, 0)
        size = max(self._limits.bytes - len(longest_note.encode()) - 2, 0)
        head = _fit_head(self._head, OutputLimits(lines // 2, size // 2))
        tail = _fit_tail(self._tail, OutputLimits(lines - lines // 2, size - size // 2))
        omitted = self._size - len(head) - len(tail)
        last = self._newlines - self._tail[-len(tail) - 1 :].count(b"\n") + 1
        note = self._note(head.count(b"\n") + 1, last, omitted)
        pieces = (
            head.decode(errors="ignore").removesuffix("\n"),
            note,
            tail.decode(errors="ignore"),
        )
        if self._file:
            self._file.close()
        saved, self._file, self._path = self._path, None, None
        return ToolOutcome("\n".join(filter(None, pieces)), output=saved.name if saved else None)

    @property
    def _lines(self) -> int:
        return self._newlines + self.mid_line

    @property
    def _overflows(self) -> bool:
        return self._size > self._limits.bytes or self._lines > self._limits.lines

    def _save(self, data: bytes) -> None:
        if self._size > MAX_SAVED_BYTES:
            self._fail(_prompt("too-large", gigabytes=MAX_SAVED_BYTES // 2**30))
            return
        try:
            if self._file is None:
                self._path = self._outputs.new_path()
                self._file = self._path.open("xb")
                self._file.write(self._head)  # Until now, all of the output fitted in the head.
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            self._fail(error.strerror or str(error))

    def _fail(self, reason: str) -> None:
        self._failure = reason
        self._discard()

    def _discard(self) -> None:
        if self._file and self._path:
            with suppress(OSError):  # Closing tries a failed write once more.
                self._file.close()
            with suppress(OSError):
                self._path.unlink()
        self._file = self._path = None

    def _note(self, first: int, last: int, size: int) -> str:
        if self._path is None:
            return _prompt("lost", first=first, last=last, size=size, reason=self._failure)
        path = sanitize_unicode(str(self._path))
        return _prompt("kept", first=first, last=last, size=size, path=path)


def _fit_head(data: bytes, limits: OutputLimits) -> bytes:
    """Return the start that fits, in whole lines unless that would waste half of the space."""
    data = data[: limits.bytes]
    *lines, rest = data.split(b"\n", limits.lines)
    if len(lines) == limits.lines or len(rest) < limits.bytes // 2:
        return data[: len(data) - len(rest)]
    return data


def _fit_tail(data: bytes, limits: OutputLimits) -> bytes:
    if not limits.lines or not limits.bytes:
        return b""
    data = data[-limits.bytes :]
    rest, *lines = data.removesuffix(b"\n").rsplit(b"\n", limits.lines)
    if lines and (len(lines) == limits.lines or len(rest) < limits.bytes // 2):
        return data[len(rest) + 1 :]
    return data
