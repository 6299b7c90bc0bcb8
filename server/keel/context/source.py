"""Defines a context source: one typed fact about the model's surroundings."""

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
    """The files that the session has read, changed or attached, oldest first."""
    skills: tuple[str, ...]
    """The names of the skills that the session has loaded."""
    model: str
    tools: tuple[str, ...]
    """The names of the tools that the model is offered."""
    settings: Settings
    permissions: PermissionRules
    trust: TrustStore
    files: WorkspaceFiles


class UnavailableError(Exception):
    """A source cannot be loaded for now. The message tells the user why."""


class Source(ABC, Generic[Value]):
    """A fact for the model. Rendering must be pure: the same values always give the same text."""

    key: str
    """An identifier that is stable across restarts and versions, such as `keel/date`."""
    label: str
    """The name that the user sees."""
    value_type: type[Value]
    """Any type that msgspec turns into JSON and back."""
    authority = False
    """True if the text may use the system role, as only local rules and environment facts may."""
    required = False
    """True if an epoch must not start while this source is unavailable."""
    path: Path | None = None
    """The file that the source comes from, if there is exactly one."""
    reach: str | None = None
    """A description of the files that the source applies to, or None for all files."""

    @abstractmethod
    def load(self, scope: Scope) -> Value | None:
        """Return the value, or None if there is none. It runs at every step, so must not block."""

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
        """Return the sources that apply now, always in the same order. It runs at every step."""

    def dormant(self, scope: Scope) -> Iterable[Source[Any]]:
        """Return, for display, the sources that apply once a file is touched or a skill loaded."""
        return ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        """Return notes for the user about what was skipped or looks wrong."""
        return ()

    def readable(self, scope: Scope) -> Iterable[Path]:
        """Return the real paths of folders that the context mentions, which the model may read."""
        return ()

    async def prepare(self, scope: Scope) -> None:  # noqa: B027
        """Do or start any slow work. It runs before each prompt."""

    async def close(self) -> None:  # noqa: B027
        """Stop whatever `prepare` started."""


class FixedFinder(Finder):
    def __init__(self, *sources: Source[Any]) -> None:
        self._sources = sources

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return self._sources
