"""What Keel has to say about a file that the user wrote for it."""

from typing import Literal

from msgspec import Struct


class TrustItem(Struct, frozen=True):
    """Something in a project's files that waits for the user's trust."""

    origin: str
    """The file, relative to the project."""
    what: str
    """What it would do, in full, since trust is bound to these words."""

    @property
    def untrusted_message(self) -> str:
        """For the finding on a file that is left out until this is trusted."""
        return f"Waits for your trust: it {self.what}."


class Finding(Struct, frozen=True, omit_defaults=True):
    path: str | None
    """None for the editor's settings."""
    message: str
    line: int = 0
    """From 0."""
    level: Literal["error", "warning", "info"] = "warning"
    state: Literal["shadowed", "skipped"] | None = None
    """Set where the whole file is left out."""
    claim: TrustItem | None = None
    """Set where trust would lift it."""
    blocks: bool = False
    """True if a deny or ask rule cannot be enforced, so that no prompt may run."""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line + 1}" if self.path else "The editor's Keel settings"
        return f"{place}: {self.message}"
