"""Reads and changes files as the user sees them, with open buffers layered over the disk."""

import asyncio
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.store.change_types import FileMetadata
from keel.workspace import encoding
from keel.workspace.buffers import Buffer
from keel.workspace.disk import FileStamp, file_stamp, write_atomically
from keel.workspace.editor import Editor, EditorChange, NotAppliedError
from keel.workspace.offload import offload_to_completion
from keel.workspace.stamps import StampCache

_prompt = PromptFile("files")

MAX_EDIT_BYTES = 20 * 2**20
CONFIRM_SECONDS = 10.0
MAX_TRACKED_BYTES = 2**20


class UnconfirmedEditError(ToolError):
    """The change was sent to the editor, and may or may not have been made."""


class FileChangedError(ToolError):
    """Someone else changed the file after it was loaded, so nothing was written."""

    def __init__(self, path: Path) -> None:
        super().__init__(_prompt("changed-meanwhile", path=path))
        self.path = path


@dataclass(frozen=True, slots=True)
class FileState:
    """A file at one moment."""

    path: Path
    """The path, with symlinks resolved."""
    text: str | None
    """The text, or None if there is no such file."""
    encoding: str = "utf-8"
    version: int | None = None
    """The buffer's version, if the text comes from an open buffer."""
    mode: int | None = field(default=None, compare=False)
    legacy_text: str | None = None
    """The text on disk, if the file is open and may be in a legacy encoding."""
    metadata: FileMetadata | None = None
    """The metadata to create the file with, if it is about to be moved here or restored."""
    moved_from: Path | None = None
    """The source path, if the file is about to be moved here unchanged."""

    @property
    def reencoded(self) -> bool:
        """True if the text is the editor's decoding of bytes that are not Unicode."""
        return not encoding.is_unicode(self.legacy_text or "")


class WorkspaceFiles:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.stamps = StampCache()
        self._awaiting_save: dict[Path, FileStamp | None] = {}

    def unsaved_text(self, path: Path) -> str | None:
        """Return the buffer's text if it has unsaved changes. Raise `ToolError` on a conflict."""
        buffer = self.editor.buffers.get(path.resolve()) if self.editor.buffers else None
        if buffer is None:
            return None
        sync_state = buffer.sync_state()
        if sync_state == "conflict":
            raise ToolError(_prompt("conflict", path=path))
        return buffer.text if sync_state == "unsaved" else None

    def all_unsaved(self) -> Iterator[tuple[Path, str]]:
        """Yield the path and text of every buffer that has unsaved changes."""
        for buffer in self.editor.buffers:
            if buffer.sync_state() in ("unsaved", "conflict"):
                yield buffer.path, buffer.text

    def awaiting_save(self) -> list[Path]:
        """Return the files in which changes made through `change` have not reached the disk."""
        return sorted(filter(self.is_awaiting_save, self._awaiting_save))

    def is_awaiting_save(self, path: Path) -> bool:
        if path not in self._awaiting_save or not (buffer := self.editor.buffers.get(path)):
            return False
        sync_state = buffer.sync_state()
        is_disk_unchanged = self._awaiting_save[path] == self.disk_stamp(path)
        return sync_state == "conflict" or (sync_state == "unsaved" and is_disk_unchanged)

    def expect_save(self, path: Path, disk: FileStamp | None) -> None:
        """Treat a change as unsaved for as long as the file keeps the stamp `disk`."""
        self._awaiting_save[path] = disk

    def disk_stamp(self, path: Path) -> FileStamp | None:
        return file_stamp(path, settled=False)

    def version(self, path: Path) -> object:
        """Return a value that differs after any change to the resolved `path` or its buffer."""
        buffer = self.editor.buffers.get(path)
        try:
            return self.stamps.get(str(path)), buffer and buffer.text
        except OSError:
            return None

    def load(self, path: Path, max_bytes: int = MAX_EDIT_BYTES) -> FileState:
        """Load the whole file, from its buffer if that is where changes should go."""
        path = path.resolve()
        self.unsaved_text(path)
        buffer = self.editor.buffers.get(path)
        # An empty buffer whose file does not exist counts as a missing file.
        if buffer and self._should_edit_buffer(buffer) and (buffer.text.strip() or path.exists()):
            mode = path.stat().st_mode if path.exists() else None
            return FileState(path, buffer.text, "utf-8", buffer.version, mode, buffer.legacy_text)
        return self.load_saved(path, max_bytes)

    def load_saved(self, path: Path, max_bytes: int = MAX_EDIT_BYTES) -> FileState:
        """Load the file from disk, with the byte-order mark and encoding that a buffer hides."""
        if not path.exists():
            return FileState(path, None)
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise ToolError(_prompt("not-a-file", path=path))
        if status.st_size > max_bytes:
            raise ToolError(_prompt("too-large", path=path, megabytes=max_bytes // 2**20))
        data = path.read_bytes()
        text = encoding.decode(data)
        return FileState(path, text, encoding.detect_encoding(data), mode=status.st_mode)

    def exists(self, path: Path) -> bool:
        """True if the file is on disk, or so far exists only in the editor."""
        return os.path.isfile(path) or bool(self.editor.buffers.get(Path(os.path.realpath(path))))  # noqa: PTH113 - never raises

    def text_if_readable(self, path: Path, max_bytes: int = MAX_EDIT_BYTES) -> str | None:
        with suppress(ToolError, OSError, UnicodeError):
            return self.load(path, max_bytes).text
        return None

    def digest(self, path: Path) -> str | None:
        """Return the digest of the current text, or None if it is unreadable or too large."""
        text = self.text_if_readable(path, MAX_TRACKED_BYTES)
        return None if text is None else encoding.text_digest(text)

    def check_unchanged(self, state: FileState) -> None:
        is_saved = state.version is None and self.unsaved_text(state.path) is None
        current = self.load_saved(state.path) if is_saved else self.load(state.path)
        if (current.text, current.version) != (state.text, state.version):
            raise FileChangedError(state.path)

    async def change(self, state: FileState, text: str | None) -> None:
        """Give the file `text`, or delete it for None, unless it is no longer as in `state`.

        The caller holds the file's `write_lock`.
        """
        checked_stamp = self.disk_stamp(state.path)
        self.check_unchanged(state)
        path, buffer = state.path, self.editor.buffers.get(state.path)
        sync_state = buffer.sync_state() if buffer else None
        if text is None:
            if buffer and sync_state == "unsaved":
                await self._apply(EditorChange(path, buffer.text, "", buffer.version, save=False))
            path.unlink(missing_ok=True)
        elif buffer and state.version is not None:
            # Saving the user's own unsaved work is for the user to decide.
            save = self.editor.can_save and sync_state == "clean"
            await self._apply(EditorChange(path, buffer.text, text, buffer.version, save))
        elif self.editor.can_save and not buffer and _editor_keeps_bytes(state, text):
            await self._apply(EditorChange(path, state.text, text, None, save=True))
        else:
            await offload_to_completion(len(text), lambda: self._write(state, text, checked_stamp))
            self.editor.buffers.record_disk_text(path, state.text or "")
        if state.text is None and state.mode is not None and path.exists():
            with suppress(PermissionError):  # A file that was moved may be another user's.
                path.chmod(stat.S_IMODE(state.mode))

    async def refill(self, buffer: Buffer, text: str) -> None:
        """Give a recreated file's text to the buffer that its deletion emptied, if one did."""
        if text.strip() and not buffer.text.strip():
            await self._apply(EditorChange(buffer.path, buffer.text, text, buffer.version, False))

    def _write(self, state: FileState, text: str, checked_stamp: FileStamp | None) -> None:
        def last_check() -> None:
            # The user's editor and formatters do not take Keel's lock.
            if self.disk_stamp(state.path) != checked_stamp:
                raise FileChangedError(state.path)

        if state.moved_from:
            with suppress(OSError):  # Across file systems, it has to be copied.
                state.path.hardlink_to(state.moved_from)
                return
        data = encoding.encode(text, state.encoding)
        write_atomically(state.path, data, state.metadata, last_check)

    def _should_edit_buffer(self, buffer: Buffer) -> bool:
        """True if changes go into this buffer, rather than to the disk behind it."""
        sync_state = buffer.sync_state()
        if sync_state != "clean":
            return sync_state != "stale"
        # An editor that can save also reloads. Others are bypassed only to avoid losing text.
        return not (buffer.may_change_bytes if self.editor.can_save else buffer.is_lossy)

    async def _apply(self, change: EditorChange) -> None:
        """Apply a change and confirm it from the text, since editors report false successes."""
        expected = encoding.normalize_text(change.after)

        def is_applied() -> bool:
            buffer = self.editor.buffers.get(change.path)
            if buffer and buffer.sync_state() != "stale":
                return encoding.normalize_text(buffer.text) == expected
            return encoding.normalize_text(self.load(change.path).text or "") == expected

        applied = self.editor.buffers.wait_until(is_applied)
        self.expect_save(change.path, self.disk_stamp(change.path))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(CONFIRM_SECONDS):
                    await self.editor.apply(change)
                    if not is_applied():
                        await asyncio.shield(applied)
            if not applied.done() and not is_applied():
                raise UnconfirmedEditError(_prompt("unconfirmed", path=change.path))
        except NotAppliedError as reason:
            raise ToolError(_prompt("not-applied", path=change.path, reason=reason)) from None
        finally:
            applied.cancel()


def _editor_keeps_bytes(state: FileState, after: str) -> bool:
    """False if the editor might alter other bytes, by normalizing line endings or encoding."""

    def is_plain(text: str) -> bool:
        crlf = text.count("\r\n")
        uniform_endings = text.count("\r") == crlf and crlf in (0, text.count("\n"))
        return uniform_endings and not text.startswith(encoding.BOM) and encoding.is_unicode(text)

    before = state.text or ""
    same_endings = ("\r" in before) == ("\r" in after)
    # Neovim, for one, adds a final line end when it saves.
    return (
        state.encoding == "utf-8"
        and state.metadata is None
        and same_endings
        and after.endswith("\n")
        and is_plain(before)
        and is_plain(after)
    )
