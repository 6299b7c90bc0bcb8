"""The Context Source: one typed fact about the model's surroundings."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from keel.config.findings import Finding
from keel.config.settings import Settings
from keel.config.trust import TrustStore
from keel.permissions.rules import PermissionRules
from keel.prompt_files import PromptFile
from keel.workspace.files import WorkspaceFiles

_prompt = PromptFile("context")

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Scope:
    """Where and how a session is running."""

    home: Path
    folders: tuple[Path, ...]
    """All open workspace folders."""
    touched: tuple[Path, ...]
    """Files that the session has read, changed or been shown, the earliest first."""
    skills: tuple[str, ...]
    """The names of those that the session has loaded."""
    model: str
    tools: tuple[str, ...]
    """The names of those that the model is offered."""
    settings: Settings
    permissions: PermissionRules
    trust: TrustStore
    files: WorkspaceFiles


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
    reach: str | None = None
    """The files that it is for, where that is not all of them."""

    @abstractmethod
    def load(self, scope: Scope) -> Value | None:
        """None if there is nothing to tell. It runs at every step, so it must not wait."""

    @abstractmethod
    def baseline(self, value: Value) -> str: ...

    def update(self, old: Value, new: Value) -> str:
        return _prompt("replaced", text=self.baseline(new))

    def removal(self, value: Value) -> str:
        return _prompt("removed", label=self.label)


class Finder(ABC):
    """Finds the sources of one kind, for all sessions with one home folder."""

    @abstractmethod
    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        """Those that apply now, always in the same order. It runs at every step."""

    def dormant(self, scope: Scope) -> Iterable[Source[Any]]:
        """Those that would apply once a file is touched or a skill is loaded. For the user."""
        return ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        """What was left out or looks wrong. For the user."""
        return ()

    def readable(self, scope: Scope) -> Iterable[Path]:
        """Folders that the model is told of, and may therefore read. Symlinks are resolved."""
        return ()

    async def prepare(self, scope: Scope) -> None:  # noqa: B027
        """Runs before each prompt: the place for slow work, or for starting it."""

    async def close(self) -> None:  # noqa: B027
        """Ends what `prepare` has started."""


class Fixed(Finder):
    def __init__(self, *sources: Source[Any]) -> None:
        self._sources = sources

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return self._sources
