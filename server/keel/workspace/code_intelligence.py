"""What the user's own language servers know, as the editor passes it on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

LookupOperation = Literal["definition", "references", "hover", "symbols"]


@dataclass(frozen=True, slots=True)
class LookupRequest:
    operation: LookupOperation
    path: Path
    text: str
    """Of the file."""
    offset: int
    """Of the symbol in that text."""
    query: str = ""
    """With one, `symbols` searches the whole workspace."""


@dataclass(frozen=True, slots=True)
class CodeResult:
    """An error, a place, a symbol or a hover."""

    path: Path
    line: int
    """From 0."""
    text: str = ""
