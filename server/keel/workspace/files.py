"""Files as the user sees them, buffers over disk, and the one way in which they are changed."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.conversation.text import well_formed
from keel.wording import Wording
from keel.workspace import encoding
from keel.workspace.disk import write_atomically
from keel.workspace.editor import Change, Editor, NotAppliedError

_say = Wording("files")

LARGEST_EDITED = 20 * 2**20
CONFIRM_SECONDS = 10.0
_LARGEST_KNOWN = 2**20


@dataclass(frozen=True, slots=True)
class FileState:
    """A file at one moment."""

    path: Path
    """With symlinks resolved."""
    text: str | None
    """None if there is no such file."""
    encoding: str = "utf-8"
    version: int | None = None
    """Set where the text is that of an open buffer."""


class Files:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._changed_in_buffer: set[Path] = set()
        self._changing = asyncio.Lock()

    def unsaved(self, path: Path) -> str | None:
        """The buffer's text where it wins over the disk. A conflict is a `ToolError`."""
        buffer = self.editor.buffers.get(path.resolve()) if self.editor.buffers else None
        if buffer is None:
            return None
        standing = buffer.standing()
        if standing == "conflict":
            raise ToolError(_say("conflict", path=path))
        return buffer.text if standing == "unsaved" else None

    def all_unsaved(self) -> Iterator[tuple[Path, str]]:
        """Every buffer that holds work which is not on the disk."""
        for buffer in self.editor.buffers:
            if buffer.standing() in ("unsaved", "conflict"):
                yield buffer.path, buffer.text

    def awaiting_save(self) -> list[Path]:
        """The files in which changes made through `change` have not reached the disk."""
        self._changed_in_buffer &= {path for path, _ in self.all_unsaved()}
        return sorted(self._changed_in_buffer)

    def load(self, path: Path, largest: int = LARGEST_EDITED) -> FileState:
        """The whole file, in order to change it."""
        path = path.resolve()
        self.unsaved(path)
        buffer = self.editor.buffers.get(path)
        if buffer and buffer.standing() != "stale":
            return FileState(path, buffer.text, version=buffer.version)
        if not path.exists():
            return FileState(path, None)
        if not path.is_file():
            raise ToolError(_say("not-a-file", path=path))
        if path.stat().st_size > largest:
            raise ToolError(_say("too-large", path=path, megabytes=largest // 2**20))
        data = path.read_bytes()
        return FileState(path, encoding.decode(data), encoding.encoding_of(data))

    def digest(self, path: Path) -> str | None:
        """Of the text as it is now; None unless it is small enough to be known whole."""
        with suppress(ToolError, OSError, UnicodeError):
            if (text := self.load(path, _LARGEST_KNOWN).text) is not None:
                return encoding.digest(text)
        return None

    async def change(self, state: FileState, text: str) -> None:
        """Gives the file `text`, unless it is no longer as in `state`."""
        async with self._changing:
            if self.load(state.path) != state:
                raise ToolError(_say("changed-meanwhile", path=state.path))
            buffer = self.editor.buffers.get(state.path)
            if buffer and state.version is not None:
                # Saving the user's own unsaved work is for the user to decide.
                save = self.editor.can_save and buffer.standing() == "clean"
                await self._apply(Change(state.path, state.text, text, state.version, save))
            elif self.editor.can_save and not buffer and _editor_keeps_bytes(state, text):
                await self._apply(Change(state.path, state.text, text, None, save=True))
            else:
                write_atomically(state.path, encoding.encode(text, state.encoding))

    async def _apply(self, change: Change) -> None:
        """Editors report edits as applied that were not, so only the text counts."""
        expected = encoding.as_shown(change.after)

        def has_landed() -> bool:
            if buffer := self.editor.buffers.get(change.path):
                return encoding.as_shown(buffer.text) == expected
            return encoding.as_shown(self.load(change.path).text or "") == expected

        landed = self.editor.buffers.when(has_landed)
        self._changed_in_buffer.add(change.path)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(CONFIRM_SECONDS):
                    await self.editor.apply(change)
                    if not has_landed():
                        await asyncio.shield(landed)
            if not landed.done() and not has_landed():
                raise ToolError(_say("unconfirmed", path=change.path))
        except NotAppliedError as reason:
            raise ToolError(_say("not-applied", path=change.path, reason=reason)) from None
        finally:
            landed.cancel()


def _editor_keeps_bytes(state: FileState, after: str) -> bool:
    """Editors even out line ends and guess at encodings, which would alter other bytes."""

    def is_plain(text: str) -> bool:
        crlf = text.count("\r\n")
        even_ends = text.count("\r") == crlf and crlf in (0, text.count("\n"))
        return even_ends and not text.startswith(encoding.BOM) and well_formed(text) == text

    before = state.text or ""
    same_ends = ("\r" in before) == ("\r" in after)
    # Neovim, for one, adds a final line end when it saves.
    return same_ends and after.endswith("\n") and is_plain(before) and is_plain(after)
