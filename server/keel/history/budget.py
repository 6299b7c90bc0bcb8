"""The shares of a model's window. Each setting is a ceiling, scaled down for small windows."""

from dataclasses import dataclass

from keel.config.settings import CompactionSettings

_SHORTEST_REPLY = 256


@dataclass(frozen=True, slots=True)
class TokenBudget:
    """In tokens."""

    window: int
    usable: int
    """What a request may fill, leaving room for the reply."""
    protected: int
    """The newest tool output, which no prune takes."""
    min_prune: int
    """By a prune that breaks a warm cache."""
    tail: int
    """The newest messages, which a compaction keeps as they are."""
    unseen_results: int
    """The same, for results that the model has yet to see and would only ask for again."""
    summary: int
    carried_state: int
    """Each kind of state that is carried over a compaction."""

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

    def reply_limit(self, wanted: int, prompt_tokens: int) -> int:
        """Return an output limit that fits into the window together with the prompt.

        Strict servers reject a request whose sum is too large. The prompt's size is an estimate,
        so anything beyond the share that is reserved for the reply leaves a wide margin.
        """
        room = self.window - prompt_tokens
        reserved = self.window - self.usable
        # With no room, the server is to judge the prompt, and the estimate may be too high.
        certain = min(reserved, max(room, _SHORTEST_REPLY))
        return min(wanted, max(certain, room - prompt_tokens // 2))
