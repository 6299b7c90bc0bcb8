"""Tracks which log entries the model can still see, and how many tokens they take."""

from dataclasses import dataclass

from keel.conversation.entries import (
    FILES_CHANGED,
    Compaction,
    CompactionDue,
    CompactionFailed,
    ContextUpdate,
    ContextWindowLearned,
    Entry,
    Epoch,
    Pin,
    Prompt,
    Prune,
    ReasoningDropped,
    Reminder,
    Reply,
    ToolResult,
)
from keel.conversation.log_reducer import LogReducer
from keel.conversation.text import estimate_tokens
from keel.history.tokens import entry_tokens, tool_tokens
from keel.providers.model import Model


@dataclass(slots=True)
class VisibleEntry:
    """A log entry that is still sent to the model. If `cleared`, a prune shortened it."""

    entry: Entry
    tokens: int
    cleared: bool = False


class VisibleHistory(LogReducer):
    def _reset(self, branch: list[Entry]) -> None:
        self.entries: list[VisibleEntry] = []
        self.fixed_tokens = 0
        """The tokens of the system text and the tools."""
        self.compaction: Compaction | None = None
        self.pending_compaction: CompactionDue | None = None
        self.pins: dict[int, None] = {}
        self.learned_windows: dict[str, ContextWindowLearned] = {}
        """The real limit of each model whose provider rejected a request within its window."""
        self.last_reply: Reply | None = None
        """The reply of the last completed step."""
        self.prefix_changed = False
        """True if the next request will not begin with the last step's request."""
        self.steps_since_rewrite = 0
        self.at_turn_start = False
        self.compacted_since_step = False
        """True if a compaction ran or failed since the last step."""
        self.failed_compactions = 0
        """The number of compactions that failed in this turn."""
        self._is_inline = False
        self._estimated = 0
        self._reported: int | None = None
        self._results: dict[str, VisibleEntry] = {}

    @property
    def tokens(self) -> int:
        """The size of the next request: the last reported count, plus an estimate for the rest."""
        return max(self.fixed_tokens + self._estimated, self._reported or 0)

    @property
    def is_answered(self) -> bool:
        """True if the model has finished. In an inline edit, a clean change counts as an answer."""
        for entry in (item.entry for item in reversed(self.entries)):
            is_file_report = isinstance(entry, Reminder) and entry.kind == FILES_CHANGED
            if not (self._is_inline and (is_file_report or _is_clean_change(entry))):
                return entry is self.last_reply
        return False

    def context_window(self, model: Model) -> int:
        learned = self.learned_windows.get(model.name)
        return learned.tokens if learned and learned.instead_of == model.window else model.window

    def find_identical_result(self, text: str) -> ToolResult | None:
        """Return an earlier result with exactly this text, if the model can still see it."""
        item = self._results.get(text)
        return item.entry if item and isinstance(item.entry, ToolResult) else None

    def _apply(self, entry: Entry) -> None:
        if tokens := entry_tokens(entry):
            self.entries.append(VisibleEntry(entry, tokens))
            self._grow(tokens)
        if isinstance(entry, Prompt):
            self._is_inline = entry.inline
        match entry:
            case Prompt(steering=False):
                self.at_turn_start = True
                self.compacted_since_step, self.failed_compactions = False, 0
            case Reply(finish=finish) if finish and entry.is_completed_step:
                if self.prefix_changed:
                    self.steps_since_rewrite = 0
                self.steps_since_rewrite += 1
                self.last_reply, self.prefix_changed = entry, False
                self.at_turn_start = self.compacted_since_step = False
                self._reported = finish.usage.input + finish.usage.output
                learned = self.learned_windows.get(entry.model)
                if learned and finish.usage.input > learned.tokens:
                    del self.learned_windows[entry.model]  # The server's window has since grown.
            case ToolResult():
                self._results[entry.text] = self.entries[-1]
            case Epoch():
                self.fixed_tokens = estimate_tokens(entry.system) + tool_tokens(entry.tools)
                self.entries = [
                    item for item in self.entries if not isinstance(item.entry, ContextUpdate)
                ]
                self._estimated = sum(item.tokens for item in self.entries)
                self.prefix_changed = True
            case ReasoningDropped():
                self.prefix_changed = True
            case Prune():
                self._prune(entry)
            case CompactionDue():
                self.pending_compaction = entry
            case CompactionFailed():
                self.pending_compaction, self.compacted_since_step = None, True
                self.failed_compactions += 1
            case Compaction():
                self._compact(entry)
            case Pin():
                self.pins.pop(entry.target, None)
                if entry.pinned:
                    self.pins[entry.target] = None
            case ContextWindowLearned():
                self.learned_windows[entry.model] = entry

    def _grow(self, tokens: int) -> None:
        self._estimated += tokens
        if self._reported is not None:
            self._reported += tokens

    def _prune(self, prune: Prune) -> None:
        cleared = set(prune.cleared)
        for item in self.entries:
            if item.entry.position in cleared:
                tokens = entry_tokens(item.entry, cleared=True)
                self._grow(tokens - item.tokens)
                item.tokens, item.cleared = tokens, True
        self._results = {text: item for text, item in self._results.items() if not item.cleared}
        self.prefix_changed = True

    def _compact(self, compaction: Compaction) -> None:
        *before, summary = self.entries
        self.entries = [summary, *(item for item in before if compaction.keeps(item.entry))]
        self._results = {
            text: item for text, item in self._results.items() if compaction.keeps(item.entry)
        }
        self._estimated, self._reported = sum(item.tokens for item in self.entries), None
        self.compaction, self.pending_compaction = compaction, None
        self.prefix_changed = self.compacted_since_step = True


def _is_clean_change(entry: Entry) -> bool:
    return isinstance(entry, ToolResult) and bool(entry.diff) and not entry.broke
