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
    """What the editor has to hold, without a byte-order mark; None for a file to create."""
    after: str
    version: int | None
    """Of the open buffer; None for a file that is closed or new."""
    save: bool
    """Save in the same step. Only asked of an editor that can."""


class NotAppliedError(Exception):
    """The editor said that it changed nothing. The message is its reason."""


class Editor(Protocol):
    buffers: Buffers

    @property
    def can_save(self) -> bool:
        """Whether it can be told to save, and so be trusted with closed and new files."""

    @property
    def has_code_intelligence(self) -> bool:
        """Whether it can ask its other language servers for diagnostics and lookups."""

    async def apply(self, change: EditorChange) -> None:
        """Sends the change once. Returning proves nothing: `WorkspaceFiles` confirms it from
        the text.
        """

    async def save(self, path: Path) -> None:
        """Saves an open buffer without formatting it. Only asked of an editor that can."""

    async def errors(self, path: Path, wait: float) -> list[CodeResult]:
        """Once they have settled, or after `wait` seconds. Only if it `knows_code`."""

    async def look_up(self, asked: LookupRequest) -> list[CodeResult]:
        """Only if it `knows_code`. Both raise `OSError` if the editor cannot answer."""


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

    async def look_up(self, asked: LookupRequest) -> list[CodeResult]:
        return []
