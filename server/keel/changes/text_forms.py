"""Converts between a file's bytes, its lines, and the text that an editor shows for it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from keel.workspace import encoding
from keel.workspace.buffers import Buffer
from keel.workspace.diffs import split_keeping_ends
from keel.workspace.editable import line_decoder_for
from keel.workspace.encoding import BOM, is_unicode, normalize_text
from keel.workspace.files import MAX_EDIT_BYTES
from keel.workspace.legacy_encoding import editor_codecs

_LINE_ENDINGS = ("\n", "\r")


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    lines: list[str]
    encoding: str

    @classmethod
    def of(cls, data: bytes | None) -> "Text | None":
        """Return None if the bytes cannot be merged line by line."""
        if data is None or len(data) > MAX_EDIT_BYTES:
            return None
        with suppress(UnicodeError):
            if "\0" not in (text := encoding.decode(data)):
                return cls(text, split_keeping_ends(text), encoding.detect_encoding(data))
        return None

    @classmethod
    def of_lines(cls, lines: list[str], encoding: str) -> "Text":
        return cls("".join(lines), lines, encoding)

    @property
    def line_ending(self) -> str | None:
        """The ending that every line has, or None if they differ or there is none."""
        lf, crlf = self.text.count("\n"), self.text.count("\r\n")
        return {0: "\n", lf: "\r\n"}.get(crlf) if lf else None

    def encode_lines(self, lines: list[str]) -> bytes:
        """Join merged lines. One that used to be the last gets an ending if it no longer is."""
        ending = self.line_ending or "\n"
        if self.text.startswith(BOM) and self.lines[0] in lines[1:]:  # The mark stays in front.
            first, *rest = (line.removeprefix(BOM) for line in lines)
            lines = [BOM + first, *rest]
        whole = [line if line.endswith(_LINE_ENDINGS) else line + ending for line in lines[:-1]]
        return encoding.encode("".join([*whole, *lines[-1:]]), self.encoding)


def is_same_text(first: bytes | None, second: bytes | None) -> bool:
    """True if the bytes differ at most in what an editor or git changes when it saves."""
    if first == second:
        return True
    one, other = Text.of(first), Text.of(second)
    return bool(one and other and normalize_text(one.text) == normalize_text(other.text))


def restyler(stored: Text, current: Text) -> Callable[[list[str]], list[str]]:
    """Return a function that gives lines what has since been done to the whole file.

    That is a change of line endings, byte-order mark, final newline or encoding. The function
    applies to both versions of the change whose result was `stored`, and keeps the line count.
    """
    old_ending, ending = stored.line_ending, current.line_ending
    has_mark = current.text.startswith(BOM)
    is_converted = not is_unicode(stored.text) and is_unicode(current.text)
    decode = line_decoder_for(stored.text) if is_converted and not current.text.isascii() else None
    gains_newline = current.text.endswith("\n") and not stored.text.endswith(_LINE_ENDINGS)

    def restyle(lines: list[str]) -> list[str]:
        if not (lines and stored.lines and current.lines):
            return lines
        lines = list(map(decode, lines)) if decode else lines.copy()
        if ending and ending != old_ending and (old_ending or "\n" in stored.text):
            lines = [_with_ending(line, ending) for line in lines]
        if has_mark != stored.text.startswith(BOM):
            lines[0] = (BOM if has_mark else "") + lines[0].removeprefix(BOM)
        if gains_newline and not lines[-1].endswith(_LINE_ENDINGS):
            lines[-1] += ending or "\n"
        return lines

    return restyle


def _with_ending(line: str, ending: str) -> str:
    return line.removesuffix("\n").removesuffix("\r") + ending if line.endswith("\n") else line


@dataclass(frozen=True, slots=True)
class BufferForm:
    """How the editor turns a buffer's text into the file's bytes."""

    codec: str
    hidden_mark: str
    """The byte-order mark, if the file has one that the buffer does not show."""

    @classmethod
    def of(cls, buffer: Buffer, saved: bytes) -> "BufferForm":
        if buffer.legacy_text:
            # Editors do not say which encoding they chose, so take the one that fits most lines.
            lines = set(buffer.text.splitlines())

            def agreement(codec: str) -> int:
                return len(lines.intersection(saved.decode(codec, "replace").splitlines()))

            return cls(max((*editor_codecs(buffer.legacy_text), "utf-8"), key=agreement), "")
        codec = encoding.detect_encoding(saved)
        hides_mark = saved.startswith(BOM.encode(codec)) and not buffer.text.startswith(BOM)
        return cls(codec, BOM if hides_mark else "")

    def encode(self, text: str) -> bytes:
        try:
            return encoding.encode(self.hidden_mark + text, self.codec)
        except UnicodeError:  # The editor will not be able to save it in that encoding either.
            return encoding.encode(text, "utf-8")

    def decode(self, data: bytes) -> str | None:
        """Return None if the buffer cannot hold these bytes."""
        with suppress(UnicodeError):
            return data.decode(self.codec).removeprefix(self.hidden_mark)
        return None
