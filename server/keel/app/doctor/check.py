"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    state: Literal["ok", "warn", "FAIL", "skip"]
    """FAIL means that Keel cannot work, and warn means that it may not work as expected."""
    message: str
    """What was found and, if it is wrong, the fix."""
