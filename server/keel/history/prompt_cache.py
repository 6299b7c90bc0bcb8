"""Estimates whether the provider's prompt cache is warm, and chooses its lifetime."""

from keel.conversation.model_request import CacheLifetime
from keel.history.ledger import Ledger
from keel.history.visible import VisibleHistory
from keel.providers.model import Model, Prices

# For a model without prices, these stand for the relative time that a local server takes.
_UNPRICED = Prices(input=1, output=10, cache_read=0.05, cache_write=1, cache_write_long=1)
_UNKNOWN_LIFETIME = 3600
# Until a session shows otherwise, one pause in four is taken to outlast the short lifetime.
_PRIOR_PAUSES = 1
_PRIOR_TURNS = 4


def prices_or_default(model: Model, tokens: int) -> Prices:
    return model.prices_for(tokens) or _UNPRICED


def cache_ttl_seconds(model: Model, lifetime: CacheLifetime) -> int:
    if model.caching is None:
        return _UNKNOWN_LIFETIME
    return (lifetime == "long" and model.caching.long_seconds) or model.caching.short_seconds


def is_cache_warm(view: VisibleHistory, model: Model, now: float) -> bool:
    """True if the next request would find the previous one in the cache."""
    last = view.last_reply
    if last is None or last.model != model.name or view.prefix_changed:
        return False
    return now - last.at < cache_ttl_seconds(model, last.cache)


def choose_cache_lifetime(
    view: VisibleHistory, ledger: Ledger, model: Model, now: float
) -> CacheLifetime:
    """Choose the long lifetime if the rebuilds that it avoids cost more than its extra price."""
    caching, last = model.caching, view.last_reply
    if caching is None or caching.long_seconds is None or last is None:
        return "short"  # Most sessions end after their first turn.
    if is_cache_warm(view, model, now) and (last.cache == "short" or not view.at_turn_start):
        return last.cache  # Caching the end for long is useless if the start expires sooner.
    gaps = [*ledger.pause_seconds, now - last.at]
    pauses = sum(caching.short_seconds <= gap < caching.long_seconds for gap in gaps)
    chance = (pauses + _PRIOR_PAUSES) / (ledger.turns + _PRIOR_TURNS)
    prices = prices_or_default(model, view.tokens)
    written_per_turn = ledger.input_growth / max(ledger.turns - 1, 1)
    saving = chance * max(ledger.mean_input, view.tokens) * (prices.cache_write - prices.cache_read)
    extra_cost = written_per_turn * (prices.cache_write_long - prices.cache_write)
    return "long" if saving > extra_cost else "short"
