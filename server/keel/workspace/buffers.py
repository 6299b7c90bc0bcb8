"""Tracks the editor's open files, and whether each is in sync with the disk.

LSP has no "unsaved" flag, so a buffer remembers both texts from when they last matched.
"""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from keel.workspace.disk import FileStamp, file_stamp
from keel.workspace.encoding import decode, encode, is_unicode, normalize_text
from keel.workspace.legacy_encoding import editor_codecs, may_be_legacy

_MAX_COMPARED_BYTES = 128 * 2**20

SyncState = Literal[
    "clean",
    "unsaved",  # The buffer has changed, and wins.
    "stale",  # The disk has changed, and wins.
    "conflict",  # Both have changed.
]


@dataclass
class Buffer:
    path: Path
    text: str
    version: int
    _clean_text: str | None = None
    """The text when it last matched the disk, or None if it was opened with unsaved work."""
    _clean_disk_hash: int | None = None
    _disk_hash: int | None = None
    _disk_text: str = ""
    legacy_text: str | None = None
    """The disk's text, if that may be in a legacy encoding."""
    _mixed_crlf: int = 0
    """The number of CRLF endings on disk if the file mixes line endings, and otherwise 0."""
    _stamp: FileStamp | None = None
    is_edited: bool = False
    """True if it has been edited since it was last saved or reloaded."""
    matched_stamp: FileStamp | None = None
    """The file's stamp when a change last made the buffer match it, unless it was saved since.

    That is a reload, or else an edit that was reported only after its save had been written.
    """

    @property
    def is_reencoded(self) -> bool:
        return not is_unicode(self.legacy_text or "")

    @property
    def is_lossy(self) -> bool:
        """True if the editor could not decode the file, so that saving would destroy text."""
        return self.is_reencoded and "\ufffd" in self.text

    @property
    def may_change_bytes(self) -> bool:
        """True if the editor may save different line endings or encoding than the file has."""
        normalized_endings = self._mixed_crlf and self._mixed_crlf != self.text.count("\r\n")
        return bool(normalized_endings or self.legacy_text)

    def sync_state(self) -> SyncState:
        self.refresh_disk_state()
        if self._disk_hash == self._clean_disk_hash and self.text == self._clean_text:
            return "clean"
        if self._matches_disk():
            self.mark_clean()
            return "clean"
        if self._disk_hash == self._clean_disk_hash:
            return "unsaved"
        if self._is_reloaded_legacy_file():
            self.mark_clean()
            return "clean"
        return "stale" if self.text == self._clean_text else "conflict"

    def mark_clean(self) -> None:
        self.refresh_disk_state()
        self._clean_text, self._clean_disk_hash = self.text, self._disk_hash

    def mark_opened(self, was_saved: bool) -> None:
        """Set the initial state. `was_saved` means that this text was on disk at some time."""
        self.mark_clean()
        # If the file is not Unicode, the editor's decoding cannot be checked.
        if self.is_reencoded or self._matches_disk():
            return
        if was_saved and self._disk_hash is not None:
            self._clean_disk_hash = None
        else:
            self._clean_text = None

    def refresh_disk_state(self) -> bool:
        """Refresh the disk's state, and return True if it changed since the buffer was clean."""
        try:
            stamp = file_stamp(self.path)
            if stamp != self._stamp:
                data = self._read_disk(stamp)
                self._stamp, self._disk_hash = stamp, None if data is None else hash(data)
                text = "" if data is None else decode(data)
                self._disk_text = normalize_text(text)
                self.legacy_text = self._disk_text if may_be_legacy(self.path, text) else None
                crlf = text.count("\r\n")
                self._mixed_crlf = crlf if crlf < text.count("\n") else 0
        except (OSError, UnicodeError):
            pass  # What the editor shows is all that is known of an unreadable file.
        return self._disk_hash != self._clean_disk_hash

    def _read_disk(self, stamp: FileStamp | None) -> bytes | None:
        """Return the file's bytes, or its stamp as a stand-in if the file is too large."""
        if not self.path.is_file():
            return None
        is_too_large = self.path.stat().st_size > _MAX_COMPARED_BYTES
        return repr(stamp).encode() if is_too_large else self.path.read_bytes()

    def _matches_disk(self) -> bool:
        return normalize_text(self.text) == self._disk_text

    def _is_reloaded_legacy_file(self) -> bool:
        """True if the editor has reloaded a legacy file, perhaps in the wrong encoding."""
        if not (self.legacy_text and self.is_reencoded):
            return False
        data, text = encode(self.legacy_text, "utf-8"), normalize_text(self.text)
        codecs = ("utf-8", *editor_codecs(self.legacy_text))
        return any(data.decode(codec, "replace") == text for codec in codecs)


class BufferListener(Protocol):
    def text_changed(self, buffer: Buffer, previous: str | None, is_new_base: bool) -> None:
        """The buffer has new text. `previous` is None if it has just been opened.

        `is_new_base` is True if it has been loaded, or has had its first edit since then.
        """

    def file_written(self, path: Path, buffer: Buffer | None) -> None:
        """The editor has written the user's text: a buffer's edits, or a file that is not open."""

    def closed(self, buffer: Buffer) -> None: ...


class Buffers:
    """The open buffers, kept up to date by the front end. Paths have their symlinks resolved."""

    def __init__(self) -> None:
        self._open: dict[Path, Buffer] = {}
        self._saved_hashes: set[tuple[Path, int]] = set()
        self.listener: BufferListener | None = None
        self._waiters: dict[asyncio.Future[None], Callable[[], bool]] = {}

    def __iter__(self) -> Iterator[Buffer]:
        return iter(list(self._open.values()))

    def __len__(self) -> int:
        return len(self._open)

    def get(self, path: Path) -> Buffer | None:
        return self._open.get(path)

    def opened(self, path: Path, text: str, version: int) -> None:
        buffer = self._open[path] = Buffer(path, text, version)
        buffer.mark_opened(was_saved=(path, hash(normalize_text(text))) in self._saved_hashes)
        buffer.is_edited = buffer.sync_state() == "unsaved"
        if self.listener:
            self.listener.text_changed(buffer, None, is_new_base=True)
        self._wake_waiters()

    def changed(self, path: Path, text: str, version: int) -> None:
        buffer = self._open[path]
        previous, buffer.text, buffer.version = buffer.text, text, version
        # A reload has to be noticed before the user types again.
        matches_disk = buffer.refresh_disk_state() and buffer.sync_state() == "clean"
        if text != previous:
            was_edited, buffer.is_edited = buffer.is_edited, not matches_disk
            buffer.matched_stamp = _stamp_of(path) if matches_disk else None
            if self.listener:
                self.listener.text_changed(buffer, previous, matches_disk or not was_edited)
        self._wake_waiters()

    def saved(self, path: Path) -> None:
        buffer = self._open[path]
        buffer.mark_clean()
        # A save after a reload writes the file again. If nothing has, the change was this save's.
        was_late = buffer.matched_stamp is not None and buffer.matched_stamp == _stamp_of(path)
        has_edits, buffer.is_edited, buffer.matched_stamp = buffer.is_edited, False, None
        if (has_edits or was_late) and self.listener:
            self.listener.file_written(path, buffer)
        self._wake_waiters()

    def written(self, path: Path) -> None:
        """The user has made a file from the editor in a way that `saved` does not report."""
        if self.listener:
            self.listener.file_written(path, None)

    def closed(self, path: Path) -> None:
        if (buffer := self._open.pop(path)).sync_state() in ("clean", "stale"):
            self.record_disk_text(path, buffer.text)
        if self.listener:
            self.listener.closed(buffer)
        self._wake_waiters()

    def record_disk_text(self, path: Path, text: str) -> None:
        """Remember a saved text, so that a buffer opened with it later is stale, not unsaved."""
        self._saved_hashes.add((path, hash(normalize_text(text))))

    def wait_until(self, condition: Callable[[], bool]) -> asyncio.Future[None]:
        """Return a future that resolves once a change makes `condition` true. Cancel to give up."""
        future = asyncio.get_running_loop().create_future()
        self._waiters[future] = condition
        future.add_done_callback(self._waiters.pop)
        return future

    def _wake_waiters(self) -> None:
        for future, condition in self._waiters.items():
            if not future.done() and condition():
                future.set_result(None)


def _stamp_of(path: Path) -> FileStamp | None:
    try:
        return file_stamp(path, settled=False)
    except OSError:
        return None
