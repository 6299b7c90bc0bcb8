"""Files as the user sees them, buffers over disk, and the one way in which they are changed."""

import asyncio
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.conversation.text import well_formed
from keel.wording import Wording
from keel.workspace import encoding
from keel.workspace.buffers import Buffer
from keel.workspace.disk import Stamp, stamp, write_atomically
from keel.workspace.editor import Change, Editor, NotAppliedError

_say = Wording("files")

LARGEST_EDITED = 20 * 2**20
CONFIRM_SECONDS = 10.0
LARGEST_KNOWN = 2**20


class UnconfirmedError(ToolError):
    """The change was sent to the editor, and may or may not have been made."""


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
    mode: int | None = field(default=None, compare=False)
    reencoded: bool = False
    """The text is the editor's reading of bytes that are not Unicode."""


class Files:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._awaiting: dict[Path, Stamp | None] = {}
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
        return [
            path
            for path, disk in sorted(self._awaiting.items())
            if (buffer := self.editor.buffers.get(path))
            and (standing := buffer.standing()) in ("unsaved", "conflict")
            and (standing == "conflict" or disk == self.disk_stamp(path))
        ]

    def expect_save(self, path: Path, disk: Stamp | None) -> None:
        """A change is in the buffer alone for as long as the disk stays as it was."""
        self._awaiting[path] = disk

    def disk_stamp(self, path: Path) -> Stamp | None:
        return stamp(path, settled=False)

    def version(self, path: Path) -> object:
        """Differs after any change to the file or its buffer. `path` has its symlinks resolved."""
        buffer = self.editor.buffers.get(path)
        try:
            return stamp(path), buffer and buffer.text
        except OSError:
            return None

    def load(self, path: Path, largest: int = LARGEST_EDITED) -> FileState:
        """The whole file, in order to change it."""
        path = path.resolve()
        self.unsaved(path)
        buffer = self.editor.buffers.get(path)
        # An empty buffer of a file that is not there is no file.
        if buffer and self._stands_for_file(buffer) and (buffer.text.strip() or path.exists()):
            mode = path.stat().st_mode if path.exists() else None
            return FileState(path, buffer.text, "utf-8", buffer.version, mode, buffer.is_reencoded)
        return self.load_saved(path, largest)

    def load_saved(self, path: Path, largest: int = LARGEST_EDITED) -> FileState:
        """From the disk, and so with the mark and encoding that a buffer hides."""
        if not path.exists():
            return FileState(path, None)
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise ToolError(_say("not-a-file", path=path))
        if status.st_size > largest:
            raise ToolError(_say("too-large", path=path, megabytes=largest // 2**20))
        data = path.read_bytes()
        return FileState(
            path, encoding.decode(data), encoding.encoding_of(data), mode=status.st_mode
        )

    def exists(self, path: Path) -> bool:
        """As a file on the disk, or so far only in the editor."""
        return os.path.isfile(path) or bool(self.editor.buffers.get(Path(os.path.realpath(path))))  # noqa: PTH113 - never raises

    def digest(self, path: Path) -> str | None:
        """Of the text as it is now; None unless it is small enough to be known whole."""
        with suppress(ToolError, OSError, UnicodeError):
            if (text := self.load(path, LARGEST_KNOWN).text) is not None:
                return encoding.digest(text)
        return None

    def recheck(self, state: FileState) -> None:
        is_saved = state.version is None and self.unsaved(state.path) is None
        now = self.load_saved(state.path) if is_saved else self.load(state.path)
        if (now.text, now.version) != (state.text, state.version):
            raise ToolError(_say("changed-meanwhile", path=state.path))

    async def change(self, state: FileState, text: str | None) -> None:
        """Gives the file `text`, or deletes it for None, unless it is no longer as in `state`."""
        async with self._changing:
            self.recheck(state)
            path, buffer = state.path, self.editor.buffers.get(state.path)
            standing = buffer.standing() if buffer else None
            if text is None:
                if buffer and standing == "unsaved":
                    await self._apply(Change(path, buffer.text, "", buffer.version, save=False))
                path.unlink(missing_ok=True)
            elif buffer and state.version is not None:
                # Saving the user's own unsaved work is for the user to decide.
                save = self.editor.can_save and standing == "clean"
                await self._apply(Change(path, buffer.text, text, buffer.version, save))
            elif self.editor.can_save and not buffer and _editor_keeps_bytes(state, text):
                await self._apply(Change(path, state.text, text, None, save=True))
            else:
                write_atomically(path, encoding.encode(text, state.encoding))
                self.editor.buffers.was_on_disk(path, state.text or "")
            if state.text is None and state.mode is not None and path.exists():
                path.chmod(stat.S_IMODE(state.mode))  # A file that was moved, or is brought back.

    def _stands_for_file(self, buffer: Buffer) -> bool:
        """An editor that can save also reloads, so the disk can be written behind it."""
        standing = buffer.standing()
        would_mangle = standing == "clean" and self.editor.can_save and buffer.is_lossy
        return standing != "stale" and not would_mangle

    async def _apply(self, change: Change) -> None:
        """Editors report edits as applied that were not, so only the text counts."""
        expected = encoding.as_shown(change.after)

        def has_landed() -> bool:
            buffer = self.editor.buffers.get(change.path)
            if buffer and buffer.standing() != "stale":
                return encoding.as_shown(buffer.text) == expected
            return encoding.as_shown(self.load(change.path).text or "") == expected

        landed = self.editor.buffers.when(has_landed)
        self.expect_save(change.path, self.disk_stamp(change.path))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(CONFIRM_SECONDS):
                    await self.editor.apply(change)
                    if not has_landed():
                        await asyncio.shield(landed)
            if not landed.done() and not has_landed():
                raise UnconfirmedError(_say("unconfirmed", path=change.path))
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
    return (
        state.encoding == "utf-8"
        and same_ends
        and after.endswith("\n")
        and is_plain(before)
        and is_plain(after)
    )
