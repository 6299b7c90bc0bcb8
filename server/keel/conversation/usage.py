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
