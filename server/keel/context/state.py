"""Derives from the log what context the model has been given so far."""

from pathlib import Path

from keel.context.seen_files import SeenFiles
from keel.conversation.entries import (
    Compaction,
    ContextUpdate,
    Entry,
    Epoch,
    Prompt,
    Prune,
    Reminder,
    Reply,
    SourceSnapshot,
    ToolResult,
)
from keel.conversation.log_reducer import LogReducer
from keel.conversation.parts import Attachment


class ContextState(LogReducer):
    """Tracks the current `Epoch`, and the context that the model has been sent since it began."""

    def _reset(self, branch: list[Entry]) -> None:
        self.epoch: Epoch | None = None
        self.epochs = 0
        self.compacted = False
        """True if a compaction has ended the current epoch."""
        self.snapshot: dict[str, SourceSnapshot] = {}
        self.updated_at: dict[str, int] = {}
        """The step of the last update, for each source that changed since the baseline."""
        self.steps = 0
        self.files = SeenFiles()
        self.touched: tuple[Path, ...] = ()
        """The files that tools read or changed, whose folders' rules therefore apply.

        The tuple is replaced when a file is added or at a compaction, so `is` detects a change.
        """
        self.skills: tuple[str, ...] = ()
        self._touched: set[str] = set()

    def _apply(self, entry: Entry) -> None:
        match entry:
            case Epoch():
                self.epoch, self.snapshot, self.updated_at = entry, dict(entry.snapshot), {}
                self.epochs, self.compacted = self.epochs + 1, False
            case Prune():
                cleared = set(entry.cleared)
                self.files.forget(lambda position: position in cleared)
            case Compaction():
                self.files.forget(lambda position: position < entry.kept_from)
                self.touched, self._touched = tuple(map(Path, entry.touched)), set(entry.touched)
                self.skills, self.compacted = entry.skills, True
            case ContextUpdate():
                for key, snapshot in entry.snapshot.items():
                    if snapshot:
                        self.snapshot[key], self.updated_at[key] = snapshot, self.steps + 1
                    else:
                        del self.snapshot[key]
            case Reply():
                if entry.is_completed_step:
                    self.steps += 1
                self.files.last_reply = entry.position
                self.files.changed_by_commands.clear()
            case ToolResult():
                self._add_skills(entry.skills)
                for name in entry.touched:
                    self._touch(name)
                is_read, is_own = bool(entry.covers), bool(entry.diff)
                self.files.record(entry.seen, entry.shown, entry.position, is_read, is_own)
                self.files.changed_by_commands.update(map(Path, entry.changed))
            case Reminder():
                self.files.record_diffs(entry.seen, entry.position)
            case Prompt():
                self._add_skills(entry.skills)
                for attachment in entry.attachments:
                    if isinstance(attachment, Attachment) and attachment.path:
                        self._record_attachment(attachment.path, attachment, entry.position)

    def _record_attachment(self, path: str, attachment: Attachment, position: int) -> None:
        self._touch(path)
        digest, lines = attachment.digest, attachment.shown
        if digest and not self.files.would_hide_change(Path(path), digest, lines):
            self.files.record(
                {path: digest}, {path: lines} if lines else {}, position, is_read=True
            )

    def _touch(self, path: str) -> None:
        if path not in self._touched:
            self._touched.add(path)
            self.touched += (Path(path),)

    def _add_skills(self, skills: tuple[str, ...]) -> None:
        self.skills += tuple(name for name in skills if name not in self.skills)
