"""What every request used and cost, and why it missed the cache."""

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
_SMALLEST_CACHED, _SHARE_OF_A_HIT = 4096, 0.8


class LedgerRow(Struct, frozen=True):
    kind: Literal["step", "summary", "task"]
    model: str
    usage: Usage
    cost: float | None
    miss: Miss | None = None


class Ledger(LogReducer):
    """It follows all entries, not the branch: what a rewind took back was still paid for."""

    def _reset(self, branch: list[Entry]) -> None:
        self.rows: list[LedgerRow] = []
        self.spent = UsageTotal()
        self.cap_baseline = 0.0
        self.turns = 0
        self.input_growth = 0
        """The tokens by which requests grew, step upon step."""
        self.pause_seconds: list[float] = []
        """The seconds between one step and the next, where that was over a minute."""
        self._last: tuple[Reply, Usage] | None = None
        self._cause: Miss | None = None

    @property
    def mean_input(self) -> float:
        return self.spent.input / max(len(self.rows), 1)

    @property
    def cache_seems_broken(self) -> bool:
        """Three requests in a row began the same, and none read from the cache."""
        last = self.rows[-3:]
        repeats = [line.miss == "unexplained" for line in last[1:]]
        return repeats == [True, True] and not any(line.usage.cache_read for line in last)

    def _apply(self, entry: Entry) -> None:
        match entry:
            case Prompt(steering=False):
                self.turns += 1
            case Reply(finish=Finish(usage=usage) as finish) if usage.input:
                self._add(
                    LedgerRow("step", entry.model, usage, finish.cost, self._miss(entry, usage))
                )
                before, used = self._last or (entry, Usage())
                self.input_growth += max(usage.input - used.input, 0)
                self.pause_seconds += [entry.at - before.at] * (entry.at - before.at > 60)
                self._last, self._cause = (entry, usage), None
            case Compaction() | CompactionFailed():
                for finish in entry.calls:
                    self._add(LedgerRow("summary", entry.model, finish.usage, finish.cost))
            case ChildEnded():
                for finish in entry.calls:
                    self._add(LedgerRow("task", entry.model, finish.usage, finish.cost))
            case Prune():
                self._cause = self._cause or "prune"
            case Epoch() | ReasoningDropped():
                self._cause = "new epoch"
            case Rewind():
                self._cause = "rewind"
            case SpendingAllowed():
                self.cap_baseline = entry.spent

    def _add(self, line: LedgerRow) -> None:
        self.rows.append(line)
        self.spent.add(line.usage, line.cost)

    def _miss(self, reply: Reply, usage: Usage) -> Miss | None:
        if self._last is None or usage.estimated:
            return None
        before, used = self._last
        expected = min(used.input, usage.input)
        if expected < _SMALLEST_CACHED or usage.cache_read >= expected * _SHARE_OF_A_HIT:
            return None
        if reply.model != before.model:
            return "model switch"
        if before.cache_seconds and reply.at - before.at >= before.cache_seconds:
            return "expired"
        return self._cause or "unexplained"
