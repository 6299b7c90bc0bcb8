"""One program with its arguments as it gets them, in one folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from keel.permissions.secrets import is_secret
from keel.permissions.shell.disk import Disk, UnprovenError
from keel.permissions.shell.options import Arguments


@dataclass(frozen=True)
class Call:
    program: str
    arguments: tuple[str, ...]
    matched: frozenset[str]
    """The arguments that came of a glob. Their order depends on the locale."""
    folder: Path
    start: Path
    """Where the whole command starts, before any `cd`."""
    disk: Disk
    swept: list[Path] = field(default_factory=list)
    """Files that it would print without naming them."""

    def require_no_secret(self) -> None:
        require(not any(map(is_secret, self.swept)))

    def paths(self, names: Iterable[str]) -> list[Path]:
        return [absolute(self.folder, name) for name in names if name not in ("", "-")]

    def existing(self, names: Iterable[str]) -> list[Path]:
        return self.paths(name for name in names if os.path.lexists(self.folder / name))

    def files(self, parsed: Arguments, skip: int = 0) -> list[Path]:
        """The files among the operands, of which the first `skip` are something else."""
        late = sorted(set(parsed.late).difference(parsed.operands))
        return self.paths(parsed.operands[skip:]) + self.existing(late)


def absolute(folder: Path, name: str) -> Path:
    """`..` is taken as the system takes it: after the links before it."""
    path = folder / name
    if ".." not in path.parts:
        return path
    last = len(path.parts) - path.parts[::-1].index("..")
    return Path(os.path.realpath(Path(*path.parts[:last])), *path.parts[last:])


def require(condition: object) -> None:
    if not condition:
        raise UnprovenError
