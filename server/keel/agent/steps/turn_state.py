"""How far a conversation has come."""

from keel.conversation.entries import Entry, Prompt, Reply
from keel.conversation.log_reducer import LogReducer


class TurnState(LogReducer):
    def _reset(self, branch: list[Entry]) -> None:
        self.prompt: Prompt | None = None
        """The latest, which says who answers."""
        self.turn = -1
        """The position of the prompt that began the latest turn."""
        self.call_ids: set[str] = set()

    def _apply(self, entry: Entry) -> None:
        if isinstance(entry, Prompt):
            self.prompt, self.turn = entry, self.turn if entry.steering else entry.position
        elif isinstance(entry, Reply):
            self.call_ids.update(call.id for call in entry.calls)
