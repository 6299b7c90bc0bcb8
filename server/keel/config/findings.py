"""Defines the problems and notes that Keel reports about the user's configuration files."""

from typing import Literal

from msgspec import Struct


class TrustItem(Struct, frozen=True):
    """Something in a project's files that waits for the user's trust."""

    origin: str
    """The file, relative to the project."""
    what: str
    """The full description of what it would do. Trust is bound to this exact text."""

    @property
    def untrusted_message(self) -> str:
        """Return the message for a file that is ignored until this item is trusted."""
        return f"Waits for your trust: it {self.what}."


class Finding(Struct, frozen=True, omit_defaults=True):
    path: str | None
    """The file's path, or None for the editor's settings."""
    message: str
    line: int = 0
    """The line number, counted from 0."""
    level: Literal["error", "warning", "info"] = "warning"
    state: Literal["shadowed", "skipped"] | None = None
    """This is set if the whole file is ignored."""
    claim: TrustItem | None = None
    """This is set if trusting the item would resolve the finding."""
    blocks: bool = False
    """True if a deny or ask rule cannot be enforced, so that no prompt may run."""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line + 1}" if self.path else "The editor's Keel settings"
        return f"{place}: {self.message}"
