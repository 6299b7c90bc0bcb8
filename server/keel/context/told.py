"""What the model has been told so far, derived from the log."""

from collections.abc import Callable
from pathlib import Path

from keel.conversation.entries import (
    Compaction,
    Entry,
    Epoch,
    Known,
    Prompt,
    Prune,
    Reminder,
    Reply,
    ToolResult,
    Update,
)
from keel.conversation.follower import Follower
from keel.conversation.parts import Attachment


class Told(Follower):
    def _restart(self, branch: list[Entry]) -> None:
        self.epoch: Epoch | None = None
        self.epochs = 0
        self.compacted = False
        """Since the epoch began, which is therefore over."""
        self.snapshot: dict[str, Known] = {}
        self.updated_at: dict[str, int] = {}
        """For keys that changed since the baseline, the step that brought the last change."""
        self.steps = 0
        self.seen: dict[Path, str] = {}
        """Files whose text the model knows, each with a digest of that text."""
        self.touched: tuple[Path, ...] = ()
        """The same object until a file is added, so that finders can tell cheaply."""
        self.skills: tuple[str, ...] = ()
        self._read_at: dict[Path, int] = {}
        self._touched: set[str] = set()

    def _take(self, entry: Entry) -> None:
        match entry:
            case Epoch():
                self.epoch, self.snapshot, self.updated_at = entry, dict(entry.snapshot), {}
                self.epochs, self.compacted = self.epochs + 1, False
            case Prune():
                cleared = set(entry.cleared)
                self._forget(lambda position: position in cleared)
            case Compaction():
                self._forget(lambda position: position < entry.kept_from)
                self.touched, self._touched = tuple(map(Path, entry.touched)), set(entry.touched)
                self.skills, self.compacted = entry.skills, True
            case Update():
                for key, known in entry.snapshot.items():
                    if known:
                        self.snapshot[key], self.updated_at[key] = known, self.steps + 1
                    else:
                        del self.snapshot[key]
            case Reply():
                self.steps += entry.answered
            case ToolResult():
                self._load(entry.skills)
                for name in entry.touched:
                    self._touch(name)
                self._see(entry.seen, entry.position, is_read=bool(entry.covers))
            case Reminder():
                self._see(entry.seen, entry.position, is_read=False)
            case Prompt():
                self._load(entry.skills)
                for attachment in entry.attachments:
                    if isinstance(attachment, Attachment) and attachment.path:
                        self._touch(attachment.path)
                        if attachment.digest:
                            self._see({attachment.path: attachment.digest}, entry.position, True)

    def _see(self, digests: dict[str, str | None], position: int, is_read: bool) -> None:
        for name, digest in digests.items():
            if digest is None:
                self.seen.pop(Path(name), None)
                self._read_at.pop(Path(name), None)
                continue
            self.seen[path := Path(name)] = digest
            if is_read or path not in self._read_at:
                self._read_at[path] = position

    def _touch(self, path: str) -> None:
        if path not in self._touched:
            self._touched.add(path)
            self.touched += (Path(path),)

    def _forget(self, is_gone: Callable[[int], bool]) -> None:
        for path in [path for path, position in self._read_at.items() if is_gone(position)]:
            del self.seen[path], self._read_at[path]

    def _load(self, skills: tuple[str, ...]) -> None:
        self.skills += tuple(name for name in skills if name not in self.skills)
