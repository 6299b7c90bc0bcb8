"""A file as the model reads and edits it, and the way back to the file's own form.

Most files are the same in both forms. A file in a legacy encoding is decoded, and a notebook is
shown as cells.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.workspace.encoding import BOM, encode, is_unicode
from keel.workspace.files import FileState
from keel.workspace.legacy_encoding import (
    LegacyEncoding,
    as_decoded,
    as_file_text,
    declared_encoding,
    detect_legacy_encoding,
    may_be_legacy,
)
from keel.workspace.notebook import NOTEBOOK_SUFFIX, RawNotebook, open_notebook

_prompt = PromptFile("files")


class EditableText(Protocol):
    @property
    def text(self) -> str:
        """The text that the model is shown, and that its edits are matched against."""

    @property
    def note(self) -> str:
        """A note that tells the model how `text` differs from the file, if it does."""

    def to_file_text(self, edited: str) -> str:
        """Return the file's new text. Raises `ToolError` if the file cannot hold the edit."""


def to_editable(state: FileState) -> EditableText:
    text = state.text or ""
    if state.path.suffix.lower() == NOTEBOOK_SUFFIX:
        return open_notebook(text) or RawNotebook(text)
    if state.encoding != "utf-8" or text.startswith(BOM):  # A byte-order mark leaves no doubt.
        return _UnicodeText(text)
    if state.version is not None:
        return _BufferText(text, detect_legacy_encoding(state.legacy_text or ""))
    return _DiskText(state.path, text)


def line_decoder_for(file_text: str) -> Callable[[str], str]:
    """Return a function that makes some lines of that file, or of another version, readable."""
    legacy = detect_legacy_encoding(file_text)
    if not (legacy and (codec := legacy.name)):
        return lambda lines: lines
    return lambda lines: (
        lines if is_unicode(lines) else encode(lines, "utf-8").decode(codec, "replace")
    )


class _UnicodeText:
    note = ""

    def __init__(self, text: str) -> None:
        self.text = text

    def to_file_text(self, edited: str) -> str:
        return edited


class _BufferText:
    """The editor has decoded the file and will encode it, so new text is only checked."""

    note = ""

    def __init__(self, text: str, legacy: LegacyEncoding | None) -> None:
        self.text, self._legacy = text, legacy

    def to_file_text(self, edited: str) -> str:
        if self._legacy:
            _check_new_characters(self.text, edited, LegacyEncoding(self._legacy.name))
        return edited


class _DiskText:
    def __init__(self, path: Path, file_text: str) -> None:
        legacy = detect_legacy_encoding(file_text) if may_be_legacy(path, file_text) else None
        self._path, self._file_text, self._legacy = path, file_text, legacy
        self._codec = legacy.name if legacy and legacy.name else "utf-8"
        self.text, self.note = file_text, ""
        if self._codec != "utf-8":
            self.text = as_decoded(file_text, self._codec)
            self.note = _prompt("decoded", encoding=self._codec)

    def to_file_text(self, edited: str) -> str:
        declared = declared_encoding(self._path, edited)
        if declared and declared != declared_encoding(self._path, self.text) and is_unicode(edited):
            # The edit changes the file's header, and the bytes have to follow it.
            _check_new_characters("", edited, LegacyEncoding(declared))
            return as_file_text(edited, declared)
        if self._legacy:
            _check_new_characters(self.text, edited, self._legacy)
        if self._codec == "utf-8":
            return edited
        # Some encodings have two spellings of one character, so unchanged lines keep their bytes.
        unchanged = dict(zip(self.text.split("\n"), self._file_text.split("\n"), strict=True))
        lines = edited.split("\n")
        return "\n".join(unchanged.get(line) or as_file_text(line, self._codec) for line in lines)


def _check_new_characters(before: str, after: str, legacy: LegacyEncoding) -> None:
    new = "".join(sorted(char for char in set(after) - set(before) if not char.isascii()))
    if not new:
        return
    if legacy.name is None:
        raise ToolError(_prompt("unknown-encoding", characters=new[:20]))
    if missing := "".join(char for char in new if not char.encode(legacy.name, "ignore")):
        raise ToolError(_prompt("cannot-encode", encoding=legacy.name, characters=missing[:20]))
    for other in legacy.alternatives:
        can_hold = all(char.encode(other, "ignore") for char in new)
        if can_hold and new.encode(other) != new.encode(legacy.name):
            raise ToolError(
                _prompt("doubtful-encoding", first=legacy.name, second=other, characters=new[:20])
            )
