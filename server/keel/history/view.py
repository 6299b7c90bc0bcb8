"""What is in the model's view, entry by entry, and how large it is."""

from dataclasses import dataclass

from keel.conversation.entries import (
    Compaction,
    CompactionDue,
    CompactionFailed,
    Entry,
    Epoch,
    Pin,
    Prompt,
    Prune,
    ReasoningDropped,
    Reply,
    ToolResult,
    Update,
    WindowLearned,
)
from keel.conversation.follower import Follower
from keel.conversation.text import estimate_tokens
from keel.history.tokens import entry_tokens, tool_tokens
from keel.providers.model import Model


@dataclass(slots=True)
class Held:
    """An entry that is in view."""

    entry: Entry
    tokens: int
    cleared: bool = False


class View(Follower):
    def _restart(self, branch: list[Entry]) -> None:
        self.held: list[Held] = []
        self.fixed = 0
        """The tokens of the system text and the tools."""
        self.compaction: Compaction | None = None
        self.due: CompactionDue | None = None
        self.pins: dict[int, None] = {}
        self.windows: dict[str, WindowLearned] = {}
        """For models whose provider refused less than they are said to take."""
        self.last: Reply | None = None
        """The latest step."""
        self.rewritten = False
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
        self._results: dict[str, Held] = {}

    @property
    def tokens(self) -> int:
        """Of the next request: what was last reported, plus an estimate of what is new."""
        return max(self.fixed + self._estimated, self._reported or 0)

    @property
    def is_answered(self) -> bool:
        """Whether the model has had the last word. In an inline edit, clean changes are one."""
        for entry in (held.entry for held in reversed(self.held)):
            if not (self._is_inline and _is_clean_change(entry)):
                return entry is self.last
        return False

    def window_of(self, model: Model) -> int:
        learned = self.windows.get(model.name)
        return learned.tokens if learned and learned.instead_of == model.window else model.window

    def copy_of(self, text: str) -> ToolResult | None:
        """An earlier result with this very text, if it is still in view."""
        held = self._results.get(text)
        return held.entry if held and isinstance(held.entry, ToolResult) else None

    def _take(self, entry: Entry) -> None:
        if tokens := entry_tokens(entry):
            self.held.append(Held(entry, tokens))
            self._grow(tokens)
        if isinstance(entry, Prompt):
            self._is_inline = entry.inline
        match entry:
            case Prompt(steering=False):
                self.at_turn_start = True
                self.compacted_since_step, self.failed_compactions = False, 0
            case Reply(finish=finish) if finish and entry.answered:
                self.steps_since_rewrite = 1 if self.rewritten else self.steps_since_rewrite + 1
                self.last, self.rewritten = entry, False
                self.at_turn_start = self.compacted_since_step = False
                self._reported = finish.usage.input + finish.usage.output
                if (
                    learned := self.windows.get(entry.model)
                ) and finish.usage.input > learned.tokens:
                    del self.windows[entry.model]  # The server has since been given more room.
            case ToolResult():
                self._results[entry.text] = self.held[-1]
            case Epoch():
                self.fixed = estimate_tokens(entry.system) + tool_tokens(entry.tools)
                self._estimated -= sum(h.tokens for h in self.held if isinstance(h.entry, Update))
                self.held = [held for held in self.held if not isinstance(held.entry, Update)]
                self.rewritten = True
            case ReasoningDropped():
                self.rewritten = True
            case Prune():
                self._prune(entry)
            case CompactionDue():
                self.due = entry
            case CompactionFailed():
                self.due, self.compacted_since_step = None, True
                self.failed_compactions += 1
            case Compaction():
                self._compact(entry)
            case Pin():
                self.pins.pop(entry.target, None)
                self.pins |= {entry.target: None} if entry.pinned else {}
            case WindowLearned():
                self.windows[entry.model] = entry

    def _grow(self, tokens: int) -> None:
        self._estimated += tokens
        if self._reported is not None:
            self._reported += tokens

    def _prune(self, prune: Prune) -> None:
        cleared = set(prune.cleared)
        for held in self.held:
            if held.entry.position in cleared:
                tokens = entry_tokens(held.entry, cleared=True)
                self._grow(tokens - held.tokens)
                held.tokens, held.cleared = tokens, True
        self._results = {text: held for text, held in self._results.items() if not held.cleared}
        self.rewritten = True

    def _compact(self, compaction: Compaction) -> None:
        *before, itself = self.held
        self.held = [itself, *(held for held in before if compaction.keeps(held.entry))]
        self._results = {
            t: held for t, held in self._results.items() if compaction.keeps(held.entry)
        }
        self._estimated, self._reported = sum(held.tokens for held in self.held), None
        self.compaction, self.due = compaction, None
        self.rewritten = self.compacted_since_step = True


def _is_clean_change(entry: Entry) -> bool:
    return isinstance(entry, ToolResult) and bool(entry.diff) and not entry.broke
