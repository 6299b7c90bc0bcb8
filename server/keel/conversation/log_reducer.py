"""State that is derived from a branch of the log, and kept up at the cost of what is new."""

from abc import ABC, abstractmethod
from typing import Self

from keel.conversation.entries import Entry


class LogReducer(ABC):
    def __init__(self) -> None:
        self._branch: list[Entry] = []
        self._seen = 0
        self._reset([])

    def update(self, branch: list[Entry]) -> Self:
        """`branch` is the list that was given last time, grown; any other is read afresh."""
        if branch is not self._branch or any(map(self._requires_replay, branch[self._seen :])):
            self._branch, self._seen = branch, 0
            self._reset(branch)
        for entry in branch[self._seen :]:
            self._apply(entry)
        self._seen = len(branch)
        return self

    @abstractmethod
    def _reset(self, branch: list[Entry]) -> None:
        """Forgets everything, before all of `branch` is taken."""

    @abstractmethod
    def _apply(self, entry: Entry) -> None: ...

    def _requires_replay(self, entry: Entry) -> bool:
        """Whether the entry changes what earlier ones mean."""
        return False
