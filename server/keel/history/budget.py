"""Divides a model's context window. Each setting is a maximum, scaled down for small windows."""

from dataclasses import dataclass

from keel.config.settings import CompactionSettings

_MIN_REPLY_TOKENS = 256


@dataclass(frozen=True, slots=True)
class TokenBudget:
    """The shares of the context window, in tokens."""

    window: int
    usable: int
    """The most that a request may use, which leaves room for the reply."""
    protected: int
    """The amount of recent tool output that is never pruned."""
    min_prune: int
    """The least that a prune must free to be worth invalidating a warm cache."""
    tail: int
    """The amount of recent messages that a compaction keeps unchanged."""
    unseen_results: int
    """A larger `tail` for results that the model has not seen yet, and would only request again."""
    summary: int
    """The share for a compaction's summary."""
    carried_state: int
    """The limit for each kind of state that is carried over a compaction."""

    @classmethod
    def for_window(
        cls, window: int, max_output: int, settings: CompactionSettings
    ) -> "TokenBudget":
        reserved = settings.reserved or min(max_output, window // 4)
        usable = window - min(reserved, window // 2)
        return cls(
            window=window,
            usable=usable,
            protected=min(settings.prune_protect, usable // 4),
            min_prune=min(settings.prune_minimum, usable // 8),
            tail=min(settings.preserve_recent_tokens, usable // 4),
            unseen_results=usable // 2,
            summary=min(4000, usable // 8),
            carried_state=usable // 8,
        )

    def reply_limit(self, requested: int, prompt_tokens: int) -> int:
        """Return an output limit that fits into the window together with the prompt.

        Strict servers reject a request whose sum is too large. The prompt's size is an estimate,
        so anything beyond the share that is reserved for the reply leaves a wide margin.
        """
        available = self.window - prompt_tokens
        reserved = self.window - self.usable
        # If nothing is available, the estimate may be too high, so the server gets to decide.
        guaranteed = min(reserved, max(available, _MIN_REPLY_TOKENS))
        return min(requested, max(guaranteed, available - prompt_tokens // 2))
