"""Decides when to prune or compact, and what to prune. docs/long-sessions.md explains it."""

from collections.abc import Iterator
from dataclasses import dataclass

from keel.config.settings import CompactionSettings
from keel.conversation.entries import CompactionDue, Prompt, Prune, ToolResult
from keel.history.budget import TokenBudget
from keel.history.prompt_cache import is_cache_warm, prices_or_default
from keel.history.tokens import entry_tokens
from keel.history.visible import VisibleEntry, VisibleHistory
from keel.providers.model import Model

_SUMMARY_TOKENS = 2000
# One turn may grow the context by this factor, which can reach a more expensive price tier.
_HEADROOM = 1.25
# The model is expected to read this share of the removed tokens again.
_REREAD_RATIO = 0.25


@dataclass(frozen=True, slots=True)
class CompactionPolicy:
    view: VisibleHistory
    model: Model
    budget: TokenBudget
    settings: CompactionSettings
    now: float

    def decide(self) -> Prune | CompactionDue | None:
        if self.view.tokens > self.budget.usable:
            return self._free_space()
        if self.view.at_turn_start and not self.view.compacted_since_step:
            return self._save_money()
        return None

    def _free_space(self) -> Prune | CompactionDue | None:
        if self.settings.prune:
            for turns in (self.settings.prune_turns, 0):
                prune = plan_prune(self.view, self.budget, turns, "the window was full")
                if self.view.tokens - prune.freed <= self.budget.usable - self.budget.min_prune:
                    return prune
        return CompactionDue("window") if self.settings.auto else None

    def _save_money(self) -> Prune | CompactionDue | None:
        view, budget, settings = self.view, self.budget, self.settings
        warm = is_cache_warm(view, self.model, self.now)
        reason = "it pays for itself" if warm else "the cache was cold anyway"
        prune = plan_prune(view, budget, settings.prune_turns, reason)
        pruned = view.tokens - prune.freed
        if settings.prune and prune.freed and not warm:
            return prune
        if settings.prune and prune.freed >= budget.min_prune and self._pays_off(pruned, 0):
            return prune
        if not (settings.auto and settings.economy and self.model.tiers):
            return None
        if view.tokens < settings.economy_tokens and not self._nears_higher_price_tier():
            return None
        prices = prices_or_default(self.model, view.tokens)
        read_cost = view.tokens * (prices.cache_read if warm else prices.input)
        compacted = view.fixed_tokens + budget.tail + _SUMMARY_TOKENS
        pays = self._pays_off(compacted, read_cost + _SUMMARY_TOKENS * prices.output)
        return CompactionDue("price") if pays else None

    def _pays_off(self, new_tokens: int, extra_cost: float) -> bool:
        """True if keeping the removable tokens has by now cost as much as removing them would.

        This rule needs no forecast, and is never far from the best choice in hindsight.
        """
        view = self.view
        before = prices_or_default(self.model, int(view.tokens * _HEADROOM))
        after = prices_or_default(self.model, new_tokens)
        saving_per_step = view.tokens * before.cache_read - new_tokens * after.cache_read
        is_long = view.last_reply and view.last_reply.cache == "long"
        write_price = after.cache_write_long if is_long else after.cache_write
        price_if_kept = (
            after.cache_read if is_cache_warm(view, self.model, self.now) else write_price
        )
        written = new_tokens + (view.tokens - new_tokens) * _REREAD_RATIO
        cost = extra_cost + written * write_price - view.tokens * price_if_kept
        # The removable part grew from nothing over these steps, so on average half was there.
        return saving_per_step * view.steps_since_rewrite / 2 >= cost

    def _nears_higher_price_tier(self) -> bool:
        return any(0 < tier.above < self.view.tokens * _HEADROOM for tier in self.model.tiers)


def plan_prune(view: VisibleHistory, budget: TokenBudget, turns: int, reason: str) -> Prune:
    """Plan a prune that keeps the last `turns` turns, recent output, pins and unseen results."""
    savings = {
        item.entry.position: item.tokens - entry_tokens(item.entry, cleared=True)
        for item in _unprotected(view, budget, turns)
    }
    cleared = sorted(position for position, saved in savings.items() if saved > 0)
    return Prune(tuple(cleared), sum(savings[position] for position in cleared), reason)


def _unprotected(view: VisibleHistory, budget: TokenBudget, turns: int) -> Iterator[VisibleEntry]:
    unseen_from = view.last_reply.position if view.last_reply else -1
    output_tokens = 0
    prompts = 0
    read_again = set[str]()
    for item in reversed(view.entries):
        entry = item.entry
        is_old = prompts >= turns and entry.position < unseen_from
        is_prunable = is_old and not item.cleared and entry.position not in view.pins
        if isinstance(entry, ToolResult) and not item.cleared:
            is_superseded = entry.covers in read_again
            if entry.covers:
                read_again.add(entry.covers)
            if is_prunable and (is_superseded or output_tokens >= budget.protected):
                yield item
            if not is_superseded:
                output_tokens += item.tokens
        elif isinstance(entry, Prompt):
            if is_prunable and prompts and output_tokens >= budget.protected:
                yield item
            if not entry.steering:
                prompts += 1
