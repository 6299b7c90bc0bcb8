"""The Context Source: one typed fact about the model's surroundings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from keel.config.settings import Settings
from keel.wording import Wording
from keel.workspace.files import Files

_say = Wording("context")

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Scope:
    """Where and how a session is running."""

    home: Path
    folders: tuple[Path, ...]
    """All open workspace folders."""
    touched: tuple[Path, ...]
    """Files that the session has read, changed or been shown, the earliest first."""
    model: str
    settings: Settings
    files: Files


class UnavailableError(Exception):
    """A source cannot be loaded for now. The message tells the user why."""


class Source(ABC, Generic[Value]):
    """The renderers are pure: the same values give the same text, on any machine and day."""

    key: str
    """Stable across restarts and versions, such as `keel/date`."""
    label: str
    """What the user sees it as."""
    value_type: type[Value]
    """Any type that msgspec turns into JSON and back."""
    authority = False
    """Only local rules and facts about the environment may speak in the system role."""
    required = False
    """An epoch must not start while this is unavailable."""
    path: Path | None = None
    """The file behind it, if there is just one."""

    @abstractmethod
    def load(self, scope: Scope) -> Value | None:
        """None if there is nothing to tell. It runs at every step, so it must not wait."""

    @abstractmethod
    def baseline(self, value: Value) -> str: ...

    def update(self, old: Value, new: Value) -> str:
        return _say("replaced", text=self.baseline(new))

    def removal(self, value: Value) -> str:
        return _say("removed", label=self.label)


# Gives the sources that apply in a scope, always in the same order.
Finder = Callable[[Scope], Iterable[Source[Any]]]
