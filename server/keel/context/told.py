"""What the model has been told so far, derived from the log."""

from pathlib import Path

from keel.conversation.entries import Entry, Epoch, Known, Prompt, Reply, ToolResult, Update
from keel.conversation.follower import Follower
from keel.conversation.parts import Attachment


class Told(Follower):
    def _restart(self, branch: list[Entry]) -> None:
        self.epoch: Epoch | None = None
        self.epochs = 0
        self.snapshot: dict[str, Known] = {}
        self.updated_at: dict[str, int] = {}
        """For keys that changed since the baseline, the step that brought the last change."""
        self.steps = 0
        self.seen: dict[Path, str] = {}
        """Files whose text the model knows, each with a digest of that text."""
        self.touched: tuple[Path, ...] = ()
        """The same object until a file is added, so that finders can tell cheaply."""
        self.skills: tuple[str, ...] = ()
        self._touched: set[str] = set()

    def _take(self, entry: Entry) -> None:
        match entry:
            case Epoch():
                self.epoch, self.snapshot, self.updated_at = entry, dict(entry.snapshot), {}
                self.epochs += 1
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
                for path in entry.touched:
                    self._touch(path)
                self.seen |= {Path(path): digest for path, digest in entry.seen.items()}
            case Prompt():
                self._load(entry.skills)
                for attachment in entry.attachments:
                    if isinstance(attachment, Attachment) and attachment.path:
                        self._touch(attachment.path)
                        if attachment.digest:
                            self.seen[Path(attachment.path)] = attachment.digest

    def _touch(self, path: str) -> None:
        if path not in self._touched:
            self._touched.add(path)
            self.touched += (Path(path),)

    def _load(self, skills: tuple[str, ...]) -> None:
        self.skills += tuple(name for name in skills if name not in self.skills)
