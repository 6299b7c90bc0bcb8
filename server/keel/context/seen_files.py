"""Tracks which version of each file the model has seen, and which lines of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from keel.conversation.parts import LineRange


@dataclass(frozen=True, slots=True)
class _Page:
    lines: LineRange
    position: int
    """The position of the log entry that holds it."""
    is_own: bool
    """True if the model wrote this text, and so knew it before the entry was sent."""


class SeenFiles:
    def __init__(self) -> None:
        self.digests: dict[Path, str] = {}
        """For each file, a digest of the version that the model has seen, in whole or in part."""
        self.last_reply = -1
        """The model has yet to be sent the entries after this position."""
        self.changed_by_commands: set[Path] = set()
        """The files that the model's own commands changed, and that it has not been told about."""
        self._read_at: dict[Path, int] = {}
        self._diffed_at: dict[Path, int] = {}
        self._pages: dict[Path, list[_Page]] = {}

    def has_seen_all(self, path: Path, digest: str) -> bool:
        """True if the model had seen every line of this version when it last replied."""
        if self._diffed_at.get(path, -1) > self.last_reply:
            return False
        pages = self._pages.get(path, [])
        seen = [page for page in pages if page.is_own or page.position < self.last_reply]
        return self.digests.get(path) == digest and _covers_whole_file(seen)

    def record(
        self,
        digests: Mapping[str, str | None],
        shown: Mapping[str, LineRange],
        position: int,
        is_read: bool,
        is_own: bool = False,
    ) -> None:
        """Record the files in one log entry. A digest of None means the file is no longer known."""
        for name, digest in digests.items():
            path = Path(name)
            if digest is None:
                self._forget_file(path)
                continue
            self.changed_by_commands.discard(path)
            pages = self._pages.setdefault(path, [])
            # After its own edit or a diff, a model that knew the whole file still does.
            is_still_whole = not is_read and name not in shown and _covers_whole_file(pages)
            if digest != self.digests.get(path) and not is_still_whole:
                pages.clear()
            if name in shown:
                pages.append(_Page(shown[name], position, is_own))
            self.digests[path] = digest
            if is_read or path not in self._read_at:
                self._read_at[path] = position

    def record_diffs(self, digests: Mapping[str, str | None], position: int) -> None:
        """Record the files of a reminder, which the model reads only at its next step."""
        self.record(digests, {}, position, is_read=False)
        self._diffed_at.update((Path(name), position) for name in digests if digests[name])

    def would_hide_change(self, path: Path, digest: str, shown: LineRange | None) -> bool:
        """True if this is only part of a file that has changed since the model saw it."""
        return self.digests.get(path, digest) != digest and shown != LineRange()

    def forget(self, is_removed: Callable[[int], bool]) -> None:
        """Forget what was in the entries that a prune or a compaction removed from the context."""
        for path, position in list(self._read_at.items()):
            if is_removed(position):
                self._forget_file(path)
            else:
                pages = self._pages[path]
                self._pages[path] = [page for page in pages if not is_removed(page.position)]

    def _forget_file(self, path: Path) -> None:
        self.digests.pop(path, None)
        self._read_at.pop(path, None)
        self._diffed_at.pop(path, None)
        self._pages.pop(path, None)
        self.changed_by_commands.discard(path)


def _covers_whole_file(pages: list[_Page]) -> bool:
    next_line = 1
    for lines in sorted((page.lines for page in pages), key=lambda lines: lines.first):
        if lines.first > next_line:
            return False
        if lines.last is None:
            return True
        next_line = max(next_line, lines.last + 1)
    return False
