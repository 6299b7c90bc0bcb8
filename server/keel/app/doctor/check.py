"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    state: Literal["ok", "warn", "FAIL", "skip"]
    """What fails keeps Keel from working. A warning is about what may."""
    words: str
    """What was found and, if it is wrong, the fix."""
