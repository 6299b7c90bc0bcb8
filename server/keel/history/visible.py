"""What is in the model's view, entry by entry, and how large it is."""

from dataclasses import dataclass

from keel.conversation.entries import (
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
    Reply,
    ToolResult,
)
from keel.conversation.log_reducer import LogReducer
from keel.conversation.text import estimate_tokens
from keel.history.tokens import entry_tokens, tool_tokens
from keel.providers.model import Model


@dataclass(slots=True)
class VisibleEntry:
    """An entry that is in view."""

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
        """For models whose provider refused less than they are said to take."""
        self.last_reply: Reply | None = None
        """The latest step."""
        self.prefix_changed = False
        """The next request will not begin with that step's."""
        self.steps_since_rewrite = 0
        self.at_turn_start = False
        self.compacted_since_step = False
        """Or tried to."""
        self.failed_compactions = 0
        """In this turn."""
        self._is_inline = False
        self._estimated = 0
        self._reported: int | None = None
        self._results: dict[str, VisibleEntry] = {}

    @property
    def tokens(self) -> int:
        """Of the next request: what was last reported, plus an estimate of what is new."""
        return max(self.fixed_tokens + self._estimated, self._reported or 0)

    @property
    def is_answered(self) -> bool:
        """Whether the model has had the last word. In an inline edit, clean changes are one."""
        for entry in (held.entry for held in reversed(self.entries)):
            if not (self._is_inline and _is_clean_change(entry)):
                return entry is self.last_reply
        return False

    def context_window(self, model: Model) -> int:
        learned = self.learned_windows.get(model.name)
        return learned.tokens if learned and learned.instead_of == model.window else model.window

    def find_identical_result(self, text: str) -> ToolResult | None:
        """An earlier result with this very text, if it is still in view."""
        held = self._results.get(text)
        return held.entry if held and isinstance(held.entry, ToolResult) else None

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
                self.steps_since_rewrite = (
                    1 if self.prefix_changed else self.steps_since_rewrite + 1
                )
                self.last_reply, self.prefix_changed = entry, False
                self.at_turn_start = self.compacted_since_step = False
                self._reported = finish.usage.input + finish.usage.output
                if (
                    learned := self.learned_windows.get(entry.model)
                ) and finish.usage.input > learned.tokens:
                    del self.learned_windows[
                        entry.model
                    ]  # The server has since been given more room.
            case ToolResult():
                self._results[entry.text] = self.entries[-1]
            case Epoch():
                self.fixed_tokens = estimate_tokens(entry.system) + tool_tokens(entry.tools)
                self._estimated -= sum(
                    h.tokens for h in self.entries if isinstance(h.entry, ContextUpdate)
                )
                self.entries = [
                    held for held in self.entries if not isinstance(held.entry, ContextUpdate)
                ]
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
                self.pins |= {entry.target: None} if entry.pinned else {}
            case ContextWindowLearned():
                self.learned_windows[entry.model] = entry

    def _grow(self, tokens: int) -> None:
        self._estimated += tokens
        if self._reported is not None:
            self._reported += tokens

    def _prune(self, prune: Prune) -> None:
        cleared = set(prune.cleared)
        for held in self.entries:
            if held.entry.position in cleared:
                tokens = entry_tokens(held.entry, cleared=True)
                self._grow(tokens - held.tokens)
                held.tokens, held.cleared = tokens, True
        self._results = {text: held for text, held in self._results.items() if not held.cleared}
        self.prefix_changed = True

    def _compact(self, compaction: Compaction) -> None:
        *before, itself = self.entries
        self.entries = [itself, *(held for held in before if compaction.keeps(held.entry))]
        self._results = {
            t: held for t, held in self._results.items() if compaction.keeps(held.entry)
        }
        self._estimated, self._reported = sum(held.tokens for held in self.entries), None
        self.compaction, self.pending_compaction = compaction, None
        self.prefix_changed = self.compacted_since_step = True


def _is_clean_change(entry: Entry) -> bool:
    return isinstance(entry, ToolResult) and bool(entry.diff) and not entry.broke
