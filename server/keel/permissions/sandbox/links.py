"""Resolves a path that is granted in advance, without trusting links that a command could make."""

import os
from collections.abc import Sequence
from pathlib import Path

_MAX_LINKS = 40


def resolve_trusted(path: Path, writable: Sequence[Path]) -> Path | None:
    """Return the real path, or None if it is reached through a link in a `writable` folder."""
    real, pending, links = Path(path.anchor), list(path.parts[1:]), 0
    while pending:
        step = Path(os.path.normpath(real / pending.pop(0)))
        if not os.path.islink(step):  # noqa: PTH114 - never raises
            real = step
        elif (links := links + 1) > _MAX_LINKS or any(map(real.is_relative_to, writable)):
            return None
        else:
            pending[:0] = step.readlink().parts
    return real
