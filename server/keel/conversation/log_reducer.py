"""Derives state from a branch of the log, processing only the entries that are new."""

from abc import ABC, abstractmethod
from typing import Self

from keel.conversation.entries import Entry


class LogReducer(ABC):
    """Folds a branch, which is a session's log without its rewound entries, into some state."""

    def __init__(self) -> None:
        self._branch: list[Entry] = []
        self._seen = 0
        self._reset([])

    def update(self, branch: list[Entry]) -> Self:
        """Apply the new entries. A different list from last time is replayed from the start."""
        if branch is self._branch and len(branch) == self._seen:
            return self
        if branch is not self._branch or any(map(self._requires_replay, branch[self._seen :])):
            self._branch, self._seen = branch, 0
            self._reset(branch)
        for entry in branch[self._seen :]:
            self._apply(entry)
        self._seen = len(branch)
        return self

    @abstractmethod
    def _reset(self, branch: list[Entry]) -> None:
        """Clear the state, before all of `branch` is applied."""

    @abstractmethod
    def _apply(self, entry: Entry) -> None: ...

    def _requires_replay(self, entry: Entry) -> bool:
        """True if the entry changes the meaning of earlier ones."""
        return False
