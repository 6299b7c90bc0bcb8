"""A model's limits, capabilities and prices."""

from typing import Literal

from msgspec import Struct

from keel.conversation.model_request import Effort
from keel.conversation.usage import Usage

WindowSource = Literal["settings", "server", "catalogue", "default"]


class Prices(Struct, frozen=True):
    """Prices in US dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_long: float
    above: int = 0
    """These prices apply to the whole request once its input exceeds this many tokens."""


class CacheDurations(Struct, frozen=True):
    """How long the provider keeps a prompt after its last use."""

    short_seconds: int
    long_seconds: int | None = None
    """None if the provider offers no longer lifetime."""


class Model(Struct, frozen=True):
    provider: str
    id: str
    window: int
    max_output: int
    """The output limit that a request asks for."""
    tiers: tuple[Prices, ...] = ()
    """The price tiers in ascending order of `above`. It is empty if no price is known."""
    caching: CacheDurations | None = None
    system_updates: bool = False
    """True if the model accepts system or developer messages in the middle of a conversation."""
    images: bool = False
    pdfs: bool = False
    window_source: WindowSource = "default"
    """`default` means that the window is a guess."""
    stands_for: str | None = None
    """The catalogue id of the model behind a gateway's or a deployment's custom id."""
    lowest_effort: Effort | None = None
    """The lowest effort that the model is known to accept, or None if that is unknown."""
    self_hosted: bool = False
    """True if the server is local or unknown to Keel, and so may silently truncate prompts."""

    @property
    def known_id(self) -> str:
        """The id to use for detecting the model's family."""
        return self.stands_for or self.id

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    def prices_for(self, input_tokens: int) -> Prices | None:
        reached = [tier for tier in self.tiers if tier.above < max(input_tokens, 1)]
        return reached[-1] if reached else None

    def cost(self, usage: Usage) -> float | None:
        prices = self.prices_for(usage.input)
        if prices is None:
            return None
        return (
            usage.fresh * prices.input
            + usage.cache_read * prices.cache_read
            + usage.cache_write * prices.cache_write
            + usage.cache_write_long * prices.cache_write_long
            + usage.output * prices.output
        ) / 1e6
