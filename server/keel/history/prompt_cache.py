"""What the provider's cache holds, and which lifetime is worth buying."""

from keel.conversation.model_request import CacheLifetime
from keel.history.ledger import Ledger
from keel.history.visible import VisibleHistory
from keel.providers.model import Model, Prices

# Without prices, what is saved is time. These are in proportion to it, for a local server.
_UNPRICED = Prices(input=1, output=10, cache_read=0.05, cache_write=1, cache_write_long=1)
_UNKNOWN_LIFETIME = 3600
# Until a session shows otherwise, one pause in four is taken to outlast the short lifetime.
_PRIOR_PAUSES, _PRIOR_TURNS = 1, 4


def prices_or_default(model: Model, tokens: int) -> Prices:
    return model.prices_for(tokens) or _UNPRICED


def cache_ttl_seconds(model: Model, lifetime: CacheLifetime) -> int:
    if model.caching is None:
        return _UNKNOWN_LIFETIME
    return (lifetime == "long" and model.caching.long_seconds) or model.caching.short_seconds


def is_cache_warm(view: VisibleHistory, model: Model, now: float) -> bool:
    """Whether the next request would find the last one in the cache."""
    last = view.last_reply
    if last is None or last.model != model.name or view.prefix_changed:
        return False
    return now - last.at < cache_ttl_seconds(model, last.cache)


def choose_cache_lifetime(
    view: VisibleHistory, ledger: Ledger, model: Model, now: float
) -> CacheLifetime:
    """Long when the rewrites that it spares cost more than its dearer writes."""
    caching, last = model.caching, view.last_reply
    if caching is None or caching.long_seconds is None or last is None:
        return "short"  # Most sessions of one turn stay that.
    if is_cache_warm(view, model, now) and (last.cache == "short" or not view.at_turn_start):
        return last.cache  # A long-lived end is no use on a short-lived start.
    gaps = [*ledger.pause_seconds, now - last.at]
    pauses = sum(caching.short_seconds <= gap < caching.long_seconds for gap in gaps)
    chance = (pauses + _PRIOR_PAUSES) / (ledger.turns + _PRIOR_TURNS)
    rates = prices_or_default(model, view.tokens)
    written_a_turn = ledger.input_growth / max(ledger.turns - 1, 1)
    spared = chance * max(ledger.mean_input, view.tokens) * (rates.cache_write - rates.cache_read)
    return (
        "long"
        if spared > written_a_turn * (rates.cache_write_long - rates.cache_write)
        else "short"
    )
