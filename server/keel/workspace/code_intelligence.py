"""Requests to the editor's other language servers, and their results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

LookupOperation = Literal["definition", "references", "hover", "symbols"]


@dataclass(frozen=True, slots=True)
class LookupRequest:
    operation: LookupOperation
    path: Path
    text: str
    """The text of the whole file."""
    offset: int
    """The symbol's offset in `text`."""
    query: str = ""
    """If this is set, `symbols` searches the whole workspace."""


@dataclass(frozen=True, slots=True)
class CodeResult:
    """A diagnostic, a location, a symbol or a hover text."""

    path: Path
    line: int
    """The line number, counted from 0."""
    text: str = ""
