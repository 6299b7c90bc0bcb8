"""What the core needs from a front end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from keel.workspace.buffers import Buffers
from keel.workspace.code_intelligence import CodeResult, LookupRequest


@dataclass(frozen=True, slots=True)
class EditorChange:
    path: Path
    before: str | None
    """The text that the editor must hold, without a byte-order mark, or None for a new file."""
    after: str
    version: int | None
    """The open buffer's version, or None if the file is closed or new."""
    save: bool
    """True to save in the same step. This is only set if the editor `can_save`."""


class NotAppliedError(Exception):
    """The editor said that it changed nothing. The message is its reason."""


class Editor(Protocol):
    buffers: Buffers

    @property
    def can_save(self) -> bool:
        """True if the editor saves on request, so that it can also edit closed and new files."""

    @property
    def has_code_intelligence(self) -> bool:
        """True if the editor can ask its other language servers for diagnostics and lookups."""

    async def apply(self, change: EditorChange) -> None:
        """Send the change once. The caller must confirm from the text that it was applied."""

    async def save(self, path: Path) -> None:
        """Save an open buffer without formatting it. This requires `can_save`."""

    async def errors(self, path: Path, wait: float) -> list[CodeResult]:
        """Return the file's errors once they have settled, or after `wait` seconds."""

    async def look_up(self, request: LookupRequest) -> list[CodeResult]:
        """Like `errors`, this needs `has_code_intelligence`, and may raise `OSError`."""


class NoEditor:
    """Stands in when the front end has no buffers, so that every file is used from the disk."""

    can_save = has_code_intelligence = False

    def __init__(self) -> None:
        self.buffers = Buffers()

    async def apply(self, change: EditorChange) -> None:
        raise NotAppliedError("there is no editor")

    async def save(self, path: Path) -> None:
        raise NotAppliedError("there is no editor")

    async def errors(self, path: Path, wait: float) -> list[CodeResult]:
        return []

    async def look_up(self, request: LookupRequest) -> list[CodeResult]:
        return []
