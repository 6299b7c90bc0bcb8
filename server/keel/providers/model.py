"""What Keel knows about a model."""

from typing import Literal

from msgspec import Struct

from keel.conversation.model_request import Effort
from keel.conversation.usage import Usage

WindowSource = Literal["settings", "server", "catalogue", "default"]


class Prices(Struct, frozen=True):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_long: float
    above: int = 0
    """These rates apply to a whole request once its input is larger than this."""


class CacheDurations(Struct, frozen=True):
    """How long the provider keeps a prompt after its last use."""

    short_seconds: int
    long_seconds: int | None = None
    """None where no longer lifetime is for sale."""


class Model(Struct, frozen=True):
    provider: str
    id: str
    window: int
    max_output: int
    """The output limit that a request asks for."""
    tiers: tuple[Prices, ...] = ()
    """In rising order of `above`; empty where no price is known."""
    caching: CacheDurations | None = None
    system_updates: bool = False
    """It takes system or developer messages in the middle of a conversation."""
    images: bool = False
    pdfs: bool = False
    window_source: WindowSource = "default"
    """`default` means that the window is a guess."""
    stands_for: str | None = None
    """The id of the known model behind a gateway's or a deployment's own."""
    lowest_effort: Effort | None = None
    """The least reasoning that it is known to accept; None where that is not known."""
    self_hosted: bool = False
    """It is on a local server or on one that Keel does not know, which may cut prompts short."""

    @property
    def known_id(self) -> str:
        """The id from which to tell what kind of model it is."""
        return self.stands_for or self.id

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    def prices_for(self, input_tokens: int) -> Prices | None:
        reached = [tier for tier in self.tiers if tier.above < max(input_tokens, 1)]
        return reached[-1] if reached else None

    def cost(self, usage: Usage) -> float | None:
        rates = self.prices_for(usage.input)
        if rates is None:
            return None
        return (
            usage.fresh * rates.input
            + usage.cache_read * rates.cache_read
            + usage.cache_write * rates.cache_write
            + usage.cache_write_long * rates.cache_write_long
            + usage.output * rates.output
        ) / 1e6
