"""What one model call used, and how it ended."""

from typing import Literal

from msgspec import Struct


class Usage(Struct, frozen=True, omit_defaults=True):
    """Token counts. The four input counts do not overlap, whatever the provider reports."""

    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0
    """Written with the provider's longer, dearer lifetime."""
    output: int = 0
    """Reasoning included."""
    estimated: bool = False
    """The server reported nothing, so these are Keel's own guesses."""

    @property
    def input(self) -> int:
        return self.fresh + self.cache_read + self.cache_write + self.cache_write_long


Stop = Literal[
    "done",  # The model ended its message, with tool calls or without.
    "length",  # It ran into the output limit or the end of the window.
    "refused",  # The provider withheld the rest; its calls must not run.
    "cancelled",
    "failed",
]


class Finish(Struct, frozen=True, omit_defaults=True, tag="finish"):
    stop: Stop
    usage: Usage = Usage()
    cost: float | None = None
    """In US dollars; None where no price is known."""
    detail: str = ""
    """Why it was refused or failed, for the user."""


def summary_of(finishes: list[Finish]) -> str:
    """Tokens and cost in one line, for the user."""
    given = sum(finish.usage.input for finish in finishes)
    cached = sum(finish.usage.cache_read for finish in finishes)
    output = sum(finish.usage.output for finish in finishes)
    text = f"{given:,} tokens in ({cached / max(given, 1):.0%} cached), {output:,} out"
    if costs := [finish.cost for finish in finishes if finish.cost is not None]:
        text += f", ${sum(costs):.4f}"
    return f"{text} (estimated)" if any(finish.usage.estimated for finish in finishes) else text
