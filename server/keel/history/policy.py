"""Decides, at a safe boundary, whether to prune or compact. docs/long-sessions.md explains it."""

from dataclasses import dataclass

from keel.config.settings import CompactionSettings
from keel.conversation.entries import CompactionDue, Prune
from keel.history.budget import TokenBudget
from keel.history.prompt_cache import is_cache_warm, prices_or_default
from keel.history.prune import plan_prune
from keel.history.visible import VisibleHistory
from keel.providers.model import Model

_SUMMARY_TOKENS = 2000
# A turn may well grow the context by this much, and so into dearer prices.
_HEADROOM = 1.25
# The share of what leaves the view that the model is expected to need, and read, again.
_READ_AGAIN = 0.25


@dataclass(frozen=True, slots=True)
class CompactionPolicy:
    view: VisibleHistory
    model: Model
    budget: TokenBudget
    settings: CompactionSettings
    now: float

    def decide(self) -> Prune | CompactionDue | None:
        if self.view.tokens > self.budget.usable:
            return self._for_room()
        if self.view.at_turn_start and not self.view.compacted_since_step:
            return self._for_price()
        return None

    def _for_room(self) -> Prune | CompactionDue | None:
        for turns in (self.settings.prune_turns, 0) if self.settings.prune else ():
            prune = plan_prune(self.view, self.budget, turns, "the window was full")
            if self.view.tokens - prune.freed <= self.budget.usable - self.budget.min_prune:
                return prune
        return CompactionDue("window") if self.settings.auto else None

    def _for_price(self) -> Prune | CompactionDue | None:
        view, budget, settings = self.view, self.budget, self.settings
        warm = is_cache_warm(view, self.model, self.now)
        reason = "it pays for itself" if warm else "the cache was cold anyway"
        prune = plan_prune(view, budget, settings.prune_turns, reason)
        pruned = view.tokens - prune.freed
        if settings.prune and prune.freed and not warm:
            return prune
        if settings.prune and prune.freed >= budget.min_prune and self._pays(pruned, 0):
            return prune
        may_compact = settings.auto and settings.economy and self.model.tiers
        if not may_compact:
            return None
        if view.tokens < settings.economy_tokens and not self._nears_dearer_prices():
            return None
        rates = prices_or_default(self.model, view.tokens)
        reading = view.tokens * (rates.cache_read if warm else rates.input)
        compacted = view.fixed_tokens + budget.tail + _SUMMARY_TOKENS
        pays = self._pays(compacted, reading + _SUMMARY_TOKENS * rates.output)
        return CompactionDue("price") if pays else None

    def _pays(self, smaller: int, extra: float) -> bool:
        """Whether carrying what would go has by now cost as much as being rid of it would.

        That needs no forecast, and is never far from the best that hindsight could do.
        """
        view = self.view
        now, then = (
            prices_or_default(self.model, int(view.tokens * _HEADROOM)),
            prices_or_default(self.model, smaller),
        )
        a_step = view.tokens * now.cache_read - smaller * then.cache_read
        is_long = view.last_reply and view.last_reply.cache == "long"
        write = then.cache_write_long if is_long else then.cache_write
        standing = then.cache_read if is_cache_warm(view, self.model, self.now) else write
        written = smaller + (view.tokens - smaller) * _READ_AGAIN
        cost = extra + written * write - view.tokens * standing
        # It grew from nothing over these steps, so on average half of it was there.
        return a_step * view.steps_since_rewrite / 2 >= cost

    def _nears_dearer_prices(self) -> bool:
        return any(0 < tier.above < self.view.tokens * _HEADROOM for tier in self.model.tiers)
