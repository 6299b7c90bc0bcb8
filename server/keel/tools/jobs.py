"""Placeholder."""

from keel.conversation.entries import Reminder
from keel.store.outputs import Outputs


class Jobs:
    """One session's background commands."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs

    def news(self) -> Reminder | None:
        """Called at each boundary: which jobs have ended since the last."""
        return None

    async def close(self) -> None:
        """Called when the window closes."""
