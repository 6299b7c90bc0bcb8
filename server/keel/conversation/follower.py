"""State that is derived from a branch of the log, and kept up at the cost of what is new."""

from abc import ABC, abstractmethod
from typing import Self

from keel.conversation.entries import Entry


class Follower(ABC):
    def __init__(self) -> None:
        self._branch: list[Entry] = []
        self._seen = 0
        self._restart([])

    def follow(self, branch: list[Entry]) -> Self:
        """`branch` is the list that was given last time, grown; any other is read afresh."""
        if branch is not self._branch or any(map(self._rewrites, branch[self._seen :])):
            self._branch, self._seen = branch, 0
            self._restart(branch)
        for entry in branch[self._seen :]:
            self._take(entry)
        self._seen = len(branch)
        return self

    @abstractmethod
    def _restart(self, branch: list[Entry]) -> None:
        """Forgets everything, before all of `branch` is taken."""

    @abstractmethod
    def _take(self, entry: Entry) -> None: ...

    def _rewrites(self, entry: Entry) -> bool:
        """Whether the entry changes what earlier ones mean."""
        return False
