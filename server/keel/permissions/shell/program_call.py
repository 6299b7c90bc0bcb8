"""Describes one run of a program: its expanded arguments and its working folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from keel.permissions.sensitive_files import is_secret_file
from keel.permissions.shell.disk_probe import DiskProbe, UnprovenError
from keel.permissions.shell.options import ParsedOptions


@dataclass(frozen=True)
class ProgramCall:
    program: str
    arguments: tuple[str, ...]
    glob_matches: frozenset[str]
    """The arguments that a glob expanded to. Their order depends on the locale."""
    folder: Path
    start: Path
    """Where the whole command starts, before any `cd`."""
    disk: DiskProbe
    indirect_reads: list[Path] = field(default_factory=list)
    """Files that it would print without naming them."""

    def require_no_secret(self) -> None:
        require(not any(map(is_secret_file, self.indirect_reads)))

    def paths(self, names: Iterable[str]) -> list[Path]:
        return [resolve_argument(self.folder, name) for name in names if name not in ("", "-")]

    def existing_paths(self, names: Iterable[str]) -> list[Path]:
        return self.paths(name for name in names if os.path.lexists(self.folder / name))

    def files(self, parsed: ParsedOptions, skip: int = 0) -> list[Path]:
        """Return the files among the operands, ignoring the first `skip` operands."""
        late = sorted(set(parsed.after_first_operand).difference(parsed.operands))
        return self.paths(parsed.operands[skip:]) + self.existing_paths(late)


def resolve_argument(folder: Path, name: str) -> Path:
    """Return an argument's path. Like the system, follow links before applying `..`."""
    path = folder / name
    if ".." not in path.parts:
        return path
    last = len(path.parts) - path.parts[::-1].index("..")
    return Path(os.path.realpath(Path(*path.parts[:last])), *path.parts[last:])


def require(condition: object) -> None:
    if not condition:
        raise UnprovenError
