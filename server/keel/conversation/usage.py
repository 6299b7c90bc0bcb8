"""Describes the tokens that a model call used, and how it ended."""

from typing import Literal

from msgspec import Struct


class Usage(Struct, frozen=True, omit_defaults=True):
    """Token counts. The four input counts do not overlap, whatever the provider reports."""

    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0
    """Tokens written to the provider's longer-lived, more expensive cache."""
    output: int = 0
    """This includes reasoning tokens."""
    estimated: bool = False
    """True if the server reported no usage, so Keel estimated these counts."""

    @property
    def input(self) -> int:
        return self.fresh + self.cache_read + self.cache_write + self.cache_write_long


StopReason = Literal[
    "done",  # The model ended its message, with tool calls or without.
    "length",  # It reached the output limit or the end of the context window.
    "refused",  # The provider withheld the rest; its calls must not run.
    "cancelled",
    "failed",
]


class Finish(Struct, frozen=True, omit_defaults=True, tag="finish"):
    """Records why one model call stopped, and what it used and cost."""

    stop: StopReason
    usage: Usage = Usage()
    cost: float | None = None
    """The cost in US dollars, or None if no price is known."""
    detail: str = ""
    """Tells the user why the call was refused or failed."""


class UsageTotal(Struct):
    input: int = 0
    cached: int = 0
    output: int = 0
    cost: float = 0.0
    estimated: bool = False
    unpriced: bool = False

    def add(self, usage: Usage, cost: float | None) -> None:
        self.input += usage.input
        self.cached += usage.cache_read
        self.output += usage.output
        self.cost += cost or 0.0
        self.estimated |= usage.estimated
        self.unpriced |= cost is None and usage.input > 0

    def __str__(self) -> str:
        cost = f"${self.cost:.4f} at list prices"
        if self.unpriced:
            cost = f"at least {cost}" if self.cost else "no price known"
        cached = f"{self.cached / max(self.input, 1):.0%} cached"
        tokens = f"{self.input:,} tokens in ({cached}), {self.output:,} out"
        return f"Estimated: {tokens}, {cost}" if self.estimated else f"{tokens}, {cost}"
