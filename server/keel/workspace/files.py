"""Files as the user sees them, buffers over disk, and the one way in which they are changed."""

import asyncio
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.workspace import encoding
from keel.workspace.buffers import Buffer
from keel.workspace.disk import FileStamp, file_stamp, write_atomically
from keel.workspace.editor import Editor, EditorChange, NotAppliedError
from keel.workspace.metadata import FileMetadata
from keel.workspace.offload import offload_to_completion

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
    legacy_text: str | None = None
    """For an open buffer: the disk's text, if that may be in a legacy encoding."""
    metadata: FileMetadata | None = None
    """For a file that is about to be moved here or brought back: what to create it with."""
    moved_from: Path | None = None
    """For a file that is about to be moved here unchanged."""

    @property
    def reencoded(self) -> bool:
        """Whether the text is the editor's reading of bytes that are not Unicode."""
        return not encoding.is_unicode(self.legacy_text or "")


class WorkspaceFiles:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._awaiting: dict[Path, FileStamp | None] = {}

    def unsaved_text(self, path: Path) -> str | None:
        """The buffer's text where it wins over the disk. A conflict is a `ToolError`."""
        buffer = self.editor.buffers.get(path.resolve()) if self.editor.buffers else None
        if buffer is None:
            return None
        standing = buffer.sync_state()
        if standing == "conflict":
            raise ToolError(_prompt("conflict", path=path))
        return buffer.text if standing == "unsaved" else None

    def all_unsaved(self) -> Iterator[tuple[Path, str]]:
        """Every buffer that holds work which is not on the disk."""
        for buffer in self.editor.buffers:
            if buffer.sync_state() in ("unsaved", "conflict"):
                yield buffer.path, buffer.text

    def awaiting_save(self) -> list[Path]:
        """The files in which changes made through `change` have not reached the disk."""
        return sorted(filter(self.is_awaiting_save, self._awaiting))

    def is_awaiting_save(self, path: Path) -> bool:
        if path not in self._awaiting or not (buffer := self.editor.buffers.get(path)):
            return False
        standing = buffer.sync_state()
        is_disk_unchanged = self._awaiting[path] == self.disk_stamp(path)
        return standing == "conflict" or (standing == "unsaved" and is_disk_unchanged)

    def expect_save(self, path: Path, disk: FileStamp | None) -> None:
        """A change is in the buffer alone for as long as the disk stays as it was."""
        self._awaiting[path] = disk

    def disk_stamp(self, path: Path) -> FileStamp | None:
        return file_stamp(path, settled=False)

    def version(self, path: Path) -> object:
        """Differs after any change to the file or its buffer. `path` has its symlinks resolved."""
        buffer = self.editor.buffers.get(path)
        try:
            return file_stamp(path), buffer and buffer.text
        except OSError:
            return None

    def load(self, path: Path, largest: int = MAX_EDIT_BYTES) -> FileState:
        """The whole file, in order to change it."""
        path = path.resolve()
        self.unsaved_text(path)
        buffer = self.editor.buffers.get(path)
        # An empty buffer of a file that is not there is no file.
        if buffer and self._stands_for_file(buffer) and (buffer.text.strip() or path.exists()):
            mode = path.stat().st_mode if path.exists() else None
            return FileState(path, buffer.text, "utf-8", buffer.version, mode, buffer.legacy_text)
        return self.load_saved(path, largest)

    def load_saved(self, path: Path, largest: int = MAX_EDIT_BYTES) -> FileState:
        """From the disk, and so with the mark and encoding that a buffer hides."""
        if not path.exists():
            return FileState(path, None)
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise ToolError(_prompt("not-a-file", path=path))
        if status.st_size > largest:
            raise ToolError(_prompt("too-large", path=path, megabytes=largest // 2**20))
        data = path.read_bytes()
        return FileState(
            path, encoding.decode(data), encoding.detect_encoding(data), mode=status.st_mode
        )

    def exists(self, path: Path) -> bool:
        """As a file on the disk, or so far only in the editor."""
        return os.path.isfile(path) or bool(self.editor.buffers.get(Path(os.path.realpath(path))))  # noqa: PTH113 - never raises

    def text_if_readable(self, path: Path, largest: int = MAX_EDIT_BYTES) -> str | None:
        with suppress(ToolError, OSError, UnicodeError):
            return self.load(path, largest).text
        return None

    def digest(self, path: Path) -> str | None:
        """Of the text as it is now; None unless it is small enough to be known whole."""
        text = self.text_if_readable(path, MAX_TRACKED_BYTES)
        return None if text is None else encoding.text_digest(text)

    def check_unchanged(self, state: FileState) -> None:
        is_saved = state.version is None and self.unsaved_text(state.path) is None
        now = self.load_saved(state.path) if is_saved else self.load(state.path)
        if (now.text, now.version) != (state.text, state.version):
            raise FileChangedError(state.path)

    async def change(self, state: FileState, text: str | None) -> None:
        """Give the file `text`, or delete it for None, unless it is no longer as in `state`.

        The caller holds the file's `write_lock`.
        """
        checked = self.disk_stamp(state.path)
        self.check_unchanged(state)
        path, buffer = state.path, self.editor.buffers.get(state.path)
        standing = buffer.sync_state() if buffer else None
        if text is None:
            if buffer and standing == "unsaved":
                await self._apply(EditorChange(path, buffer.text, "", buffer.version, save=False))
            path.unlink(missing_ok=True)
        elif buffer and state.version is not None:
            # Saving the user's own unsaved work is for the user to decide.
            save = self.editor.can_save and standing == "clean"
            await self._apply(EditorChange(path, buffer.text, text, buffer.version, save))
        elif self.editor.can_save and not buffer and _editor_keeps_bytes(state, text):
            await self._apply(EditorChange(path, state.text, text, None, save=True))
        else:
            await offload_to_completion(len(text), lambda: self._write(state, text, checked))
            self.editor.buffers.record_disk_text(path, state.text or "")
        if state.text is None and state.mode is not None and path.exists():
            with suppress(PermissionError):  # A file that was moved may be another user's.
                path.chmod(stat.S_IMODE(state.mode))

    def _write(self, state: FileState, text: str, checked: FileStamp | None) -> None:
        def last_check() -> None:
            # The user's editor and formatters do not take Keel's lock.
            if self.disk_stamp(state.path) != checked:
                raise FileChangedError(state.path)

        if state.moved_from:
            with suppress(OSError):  # Across file systems, it has to be copied.
                state.path.hardlink_to(state.moved_from)
                return
        data = encoding.encode(text, state.encoding)
        write_atomically(state.path, data, state.metadata, last_check)

    def _stands_for_file(self, buffer: Buffer) -> bool:
        """Whether changes go into this buffer, rather than to the disk behind it."""
        standing = buffer.sync_state()
        if standing != "clean":
            return standing != "stale"
        # An editor that can save also reloads. Other editors are bypassed only to save text.
        return not (buffer.may_change_bytes if self.editor.can_save else buffer.is_lossy)

    async def _apply(self, change: EditorChange) -> None:
        """Editors report edits as applied that were not, so only the text counts."""
        expected = encoding.normalize_text(change.after)

        def has_landed() -> bool:
            buffer = self.editor.buffers.get(change.path)
            if buffer and buffer.sync_state() != "stale":
                return encoding.normalize_text(buffer.text) == expected
            return encoding.normalize_text(self.load(change.path).text or "") == expected

        landed = self.editor.buffers.wait_until(has_landed)
        self.expect_save(change.path, self.disk_stamp(change.path))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(CONFIRM_SECONDS):
                    await self.editor.apply(change)
                    if not has_landed():
                        await asyncio.shield(landed)
            if not landed.done() and not has_landed():
                raise UnconfirmedEditError(_prompt("unconfirmed", path=change.path))
        except NotAppliedError as reason:
            raise ToolError(_prompt("not-applied", path=change.path, reason=reason)) from None
        finally:
            landed.cancel()


def _editor_keeps_bytes(state: FileState, after: str) -> bool:
    """Editors even out line ends and guess at encodings, which would alter other bytes."""

    def is_plain(text: str) -> bool:
        crlf = text.count("\r\n")
        even_ends = text.count("\r") == crlf and crlf in (0, text.count("\n"))
        return even_ends and not text.startswith(encoding.BOM) and encoding.is_unicode(text)

    before = state.text or ""
    same_ends = ("\r" in before) == ("\r" in after)
    # Neovim, for one, adds a final line end when it saves.
    return (
        state.encoding == "utf-8"
        and state.metadata is None
        and same_ends
        and after.endswith("\n")
        and is_plain(before)
        and is_plain(after)
    )
