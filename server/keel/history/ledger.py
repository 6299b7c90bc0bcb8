"""Records each request's token usage and cost, and the reason for any cache miss."""

from typing import Literal

from msgspec import Struct

from keel.conversation.entries import (
    ChildEnded,
    Compaction,
    CompactionFailed,
    Entry,
    Epoch,
    Prompt,
    Prune,
    ReasoningDropped,
    Reply,
    Rewind,
    SpendingAllowed,
)
from keel.conversation.log_reducer import LogReducer
from keel.conversation.usage import Finish, Usage, UsageTotal

Miss = Literal["expired", "prune", "new epoch", "model switch", "rewind", "unexplained"]

# Providers do not cache a short prompt at all, and round what they do cache.
_MIN_CACHED_TOKENS = 4096
_MIN_HIT_RATIO = 0.8


class LedgerRow(Struct, frozen=True):
    """The usage and cost of one model call: a step, a compaction's summary or a sub-agent's."""

    kind: Literal["step", "summary", "task"]
    model: str
    usage: Usage
    cost: float | None
    miss: Miss | None = None


class Ledger(LogReducer):
    """Totals usage over all entries, including rewound ones, since those were still paid for."""

    def _reset(self, branch: list[Entry]) -> None:
        self.rows: list[LedgerRow] = []
        self.spent = UsageTotal()
        self.cap_baseline = 0.0
        """The cost, in US dollars, from which the spending cap counts."""
        self.turns = 0
        self.input_growth = 0
        """The total number of tokens by which requests grew from step to step."""
        self.pause_seconds: list[float] = []
        """The length of each pause of over a minute between two steps."""
        self._last: tuple[Reply, Usage] | None = None
        self._miss_cause: Miss | None = None

    @property
    def mean_input(self) -> float:
        return self.spent.input / max(len(self.rows), 1)

    @property
    def cache_seems_broken(self) -> bool:
        """True if three requests in a row shared a prefix, and none read from the cache."""
        last = self.rows[-3:]
        repeats = [row.miss == "unexplained" for row in last[1:]]
        return repeats == [True, True] and not any(row.usage.cache_read for row in last)

    def _apply(self, entry: Entry) -> None:
        match entry:
            case Prompt(steering=False):
                self.turns += 1
            case Reply(finish=Finish(usage=usage) as finish) if usage.input:
                miss = self._miss_reason(entry, usage)
                self._add(LedgerRow("step", entry.model, usage, finish.cost, miss))
                previous, previous_usage = self._last or (entry, Usage())
                self.input_growth += max(usage.input - previous_usage.input, 0)
                if (pause := entry.at - previous.at) > 60:
                    self.pause_seconds.append(pause)
                self._last, self._miss_cause = (entry, usage), None
            case Compaction() | CompactionFailed():
                for finish in entry.calls:
                    self._add(LedgerRow("summary", entry.model, finish.usage, finish.cost))
            case ChildEnded():
                for finish in entry.calls:
                    self._add(LedgerRow("task", entry.model, finish.usage, finish.cost))
            case Prune():
                self._miss_cause = self._miss_cause or "prune"
            case Epoch() | ReasoningDropped():
                self._miss_cause = "new epoch"
            case Rewind():
                self._miss_cause = "rewind"
            case SpendingAllowed():
                self.cap_baseline = entry.spent

    def _add(self, row: LedgerRow) -> None:
        self.rows.append(row)
        self.spent.add(row.usage, row.cost)

    def _miss_reason(self, reply: Reply, usage: Usage) -> Miss | None:
        if self._last is None or usage.estimated:
            return None
        previous, previous_usage = self._last
        expected = min(previous_usage.input, usage.input)
        if expected < _MIN_CACHED_TOKENS or usage.cache_read >= expected * _MIN_HIT_RATIO:
            return None
        if reply.model != previous.model:
            return "model switch"
        if previous.cache_seconds and reply.at - previous.at >= previous.cache_seconds:
            return "expired"
        return self._miss_cause or "unexplained"
