"""The editor's open files, and how each stands to the disk.

LSP has no "unsaved" flag, so a buffer remembers what both sides held when they last agreed.
"""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keel.workspace.disk import FileStamp, file_stamp
from keel.workspace.encoding import decode, encode, is_unicode, normalize_text
from keel.workspace.legacy_encoding import editor_codecs, may_be_legacy

_LARGEST_COMPARED = 128 * 2**20

SyncState = Literal[
    "clean",
    "unsaved",  # The buffer has changed, and wins.
    "stale",  # The disk has changed, and wins.
    "conflict",  # Both have.
]


@dataclass
class Buffer:
    path: Path
    text: str
    version: int
    _clean_text: str | None = None
    """None if the buffer already held unsaved work when it was opened."""
    _clean_disk: int | None = None
    _disk: int | None = None
    _disk_text: str | None = None
    legacy_text: str | None = None
    """The disk's text, if that may be in a legacy encoding."""
    _mixed_crlf: int = 0
    """How many of the disk's line ends are CRLF, where others are not."""
    _stamp: FileStamp | None = None

    @property
    def is_reencoded(self) -> bool:
        return not is_unicode(self.legacy_text or "")

    @property
    def is_lossy(self) -> bool:
        """Whether the editor could not decode the file, so that saving would destroy text."""
        return self.is_reencoded and "\ufffd" in self.text

    @property
    def may_change_bytes(self) -> bool:
        """Whether the editor may save other line ends or another encoding than the file has."""
        has_evened_out = self._mixed_crlf and self._mixed_crlf != self.text.count("\r\n")
        return bool(has_evened_out or self.legacy_text)

    def sync_state(self) -> SyncState:
        self.look_at_disk()
        if self._disk == self._clean_disk and self.text == self._clean_text:
            return "clean"
        if self._matches_disk():
            self.mark_clean()
            return "clean"
        if self._disk == self._clean_disk:
            return "unsaved"
        if self._is_a_reading_of_disk():
            self.mark_clean()
            return "clean"
        return "stale" if self.text == self._clean_text else "conflict"

    def mark_clean(self) -> None:
        self.look_at_disk()
        self._clean_text, self._clean_disk = self.text, self._disk

    def mark_opened(self, was_saved: bool) -> None:
        """`was_saved`: the disk once held this text, so it is nobody's unsaved work."""
        self.mark_clean()
        # Of a file that is not Unicode, the editor's reading cannot be checked.
        if self.is_reencoded or self._matches_disk():
            return
        if was_saved and self._disk is not None:
            self._clean_disk = None
        else:
            self._clean_text = None

    def look_at_disk(self) -> bool:
        """Returns whether the disk has changed since the two last agreed."""
        try:
            now = file_stamp(self.path)
            if now != self._stamp:
                data = self._on_disk(now)
                self._stamp, self._disk = now, None if data is None else hash(data)
                text = None if data is None else decode(data)
                self._disk_text, crlf = text and normalize_text(text), (text or "").count("\r\n")
                self.legacy_text = self._disk_text if text and may_be_legacy(text) else None
                self._mixed_crlf = crlf if text and crlf < text.count("\n") else 0
        except (OSError, UnicodeError):
            pass  # What the editor shows is all that is known of an unreadable file.
        return self._disk != self._clean_disk

    def _on_disk(self, now: FileStamp | None) -> bytes | None:
        """Of a file that is too large to hold, the stamp stands for the text."""
        if not self.path.is_file():
            return None
        is_too_large = self.path.stat().st_size > _LARGEST_COMPARED
        return repr(now).encode() if is_too_large else self.path.read_bytes()

    def _matches_disk(self) -> bool:
        return normalize_text(self.text) == (self._disk_text or "")

    def _is_a_reading_of_disk(self) -> bool:
        """Whether the editor has reloaded a legacy file, perhaps in the wrong encoding."""
        if not (self.legacy_text and self.is_reencoded):
            return False
        data, shown = encode(self.legacy_text, "utf-8"), normalize_text(self.text)
        codecs = ("utf-8", *editor_codecs(self.legacy_text))
        return any(data.decode(codec, "replace") == shown for codec in codecs)


class Buffers:
    """Fed by the front end. Paths have their symlinks resolved."""

    def __init__(self) -> None:
        self._open: dict[Path, Buffer] = {}
        self._once_saved: set[tuple[Path, int]] = set()
        self._waiting: dict[asyncio.Future[None], Callable[[], bool]] = {}

    def __iter__(self) -> Iterator[Buffer]:
        return iter(list(self._open.values()))

    def __len__(self) -> int:
        return len(self._open)

    def get(self, path: Path) -> Buffer | None:
        return self._open.get(path)

    def opened(self, path: Path, text: str, version: int) -> None:
        buffer = self._open[path] = Buffer(path, text, version)
        buffer.mark_opened(was_saved=(path, hash(normalize_text(text))) in self._once_saved)
        self._wake()

    def changed(self, path: Path, text: str, version: int) -> None:
        buffer = self._open[path]
        buffer.text, buffer.version = text, version
        if buffer.look_at_disk():
            buffer.sync_state()  # A reload has to be noticed before the user types again.
        self._wake()

    def saved(self, path: Path) -> None:
        self._open[path].mark_clean()
        self._wake()

    def closed(self, path: Path) -> None:
        if (buffer := self._open.pop(path)).sync_state() in ("clean", "stale"):
            self.record_disk_text(path, buffer.text)
        self._wake()

    def record_disk_text(self, path: Path, text: str) -> None:
        """A buffer that is later opened with this text is stale, if the disk has moved on."""
        self._once_saved.add((path, hash(normalize_text(text))))

    def wait_until(self, condition: Callable[[], bool]) -> asyncio.Future[None]:
        """Done at the first change after which `condition` holds. Cancel it when giving up."""
        future = asyncio.get_running_loop().create_future()
        self._waiting[future] = condition
        future.add_done_callback(self._waiting.pop)
        return future

    def _wake(self) -> None:
        for future, condition in self._waiting.items():
            if not future.done() and condition():
                future.set_result(None)
