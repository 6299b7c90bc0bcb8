"""What the provider's cache holds, and which lifetime is worth buying."""

from keel.conversation.request import CacheLifetime
from keel.history.ledger import Ledger
from keel.history.view import View
from keel.providers.model import Model, Rates

# Without prices, what is saved is time. These are in proportion to it, for a local server.
_UNPRICED = Rates(input=1, output=10, cache_read=0.05, cache_write=1, cache_write_long=1)
_UNKNOWN_LIFETIME = 3600
# Until a session shows otherwise, one pause in four is taken to outlast the short lifetime.
_PRIOR_PAUSES, _PRIOR_TURNS = 1, 4


def rates_of(model: Model, tokens: int) -> Rates:
    return model.rates(tokens) or _UNPRICED


def seconds_kept(model: Model, lifetime: CacheLifetime) -> int:
    if model.caching is None:
        return _UNKNOWN_LIFETIME
    return (lifetime == "long" and model.caching.long_seconds) or model.caching.short_seconds


def is_warm(view: View, model: Model, now: float) -> bool:
    """Whether the next request would find the last one in the cache."""
    last = view.last
    if last is None or last.model != model.name or view.rewritten:
        return False
    return now - last.at < seconds_kept(model, last.cache)


def lifetime_for(view: View, ledger: Ledger, model: Model, now: float) -> CacheLifetime:
    """Long when the rewrites that it spares cost more than its dearer writes."""
    caching, last = model.caching, view.last
    if caching is None or caching.long_seconds is None or last is None:
        return "short"  # Most sessions of one turn stay that.
    if is_warm(view, model, now) and (last.cache == "short" or not view.at_turn_start):
        return last.cache  # A long-lived end is no use on a short-lived start.
    gaps = [*ledger.gaps, now - last.at]
    pauses = sum(caching.short_seconds <= gap < caching.long_seconds for gap in gaps)
    chance = (pauses + _PRIOR_PAUSES) / (ledger.turns + _PRIOR_TURNS)
    rates = rates_of(model, view.tokens)
    written_a_turn = ledger.growth / max(ledger.turns - 1, 1)
    spared = chance * max(ledger.mean_input, view.tokens) * (rates.cache_write - rates.cache_read)
    return (
        "long"
        if spared > written_a_turn * (rates.cache_write_long - rates.cache_write)
        else "short"
    )
