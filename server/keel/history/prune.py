"""Chooses the old tool results and attachments that can give way to a placeholder."""

from collections.abc import Iterator

from keel.conversation.entries import Prompt, Prune, ToolResult
from keel.history.budget import TokenBudget
from keel.history.tokens import entry_tokens
from keel.history.visible import VisibleEntry, VisibleHistory


def plan_prune(view: VisibleHistory, budget: TokenBudget, turns: int, reason: str) -> Prune:
    """Spares the last `turns` turns, the newest output, pins, and what the model has yet to see."""
    savings = {
        held.entry.position: held.tokens - entry_tokens(held.entry, cleared=True)
        for held in _unprotected(view, budget, turns)
    }
    cleared = sorted(position for position, saved in savings.items() if saved > 0)
    return Prune(tuple(cleared), sum(savings[position] for position in cleared), reason)


def _unprotected(view: VisibleHistory, budget: TokenBudget, turns: int) -> Iterator[VisibleEntry]:
    unseen_from = view.last_reply.position if view.last_reply else -1
    output, prompts, read_again = 0, 0, set[str]()
    for held in reversed(view.entries):
        entry = held.entry
        is_old = prompts >= turns and entry.position < unseen_from
        is_free = is_old and not held.cleared and entry.position not in view.pins
        if isinstance(entry, ToolResult) and not held.cleared:
            is_superseded = entry.covers in read_again
            if entry.covers:
                read_again.add(entry.covers)
            if is_free and (is_superseded or output >= budget.protected):
                yield held
            output += 0 if is_superseded else held.tokens
        elif isinstance(entry, Prompt):
            if is_free and prompts and output >= budget.protected:
                yield held
            prompts += not entry.steering
