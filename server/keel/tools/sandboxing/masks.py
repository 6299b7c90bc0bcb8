"""Turns restrictions into the few mounts that enforce them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from keel.permissions.paths import Restriction
from keel.permissions.sandbox.access import Access
from keel.permissions.sensitive_files import is_env_file
from keel.tools.sandboxing.restrictions import Restrictions, outermost
from keel.workspace.folders import is_within

_MAX_UNCOPIED_MOUNTS = 100
_SAMPLE_BYTES = 2**20
# Most files with these names hold a certificate or a registry's address, which programs need.
_SECRET_ONLY_IF = {".pem": re.compile(rb"PRIVATE KEY"), ".npmrc": re.compile(rb"_auth|_password")}


@dataclass
class Masks:
    denied: dict[Path, Restriction] = field(default_factory=dict)
    """A rule keeps these from being read."""
    secrets: set[Path] = field(default_factory=set)
    read_only: set[Path] = field(default_factory=set)
    exempt: set[Path] = field(default_factory=set)
    """A rule allows changing these, inside a folder that is read-only."""
    pinned: set[Path] = field(default_factory=set)

    @property
    def hidden(self) -> list[Path]:
        return outermost([*self.denied, *self.secrets])

    def add_rules(self, found: Restrictions, access: Access) -> None:
        """With full access only denies hold. Otherwise an ask rule holds until it is granted."""

        def holds(path: Path, restriction: Restriction | None, granted: Iterable[Path]) -> bool:
            is_granted = access.full or path in granted
            return restriction is not None and (restriction.is_deny or not is_granted)

        reads, edits = found.by_rule["read"], found.by_rule["edit"]
        open_paths = [path for path, restriction in reads.items() if restriction is None]
        must_stay_open = {parent for path in open_paths for parent in path.parents}
        granted = {*access.read, *access.write}
        hidden = {
            path: restriction
            for path, restriction in reads.items()
            if restriction
            and path not in must_stay_open
            and holds(path, restriction, granted)
            and (
                restriction.is_deny or granted.isdisjoint(path.parents) or path.parent not in reads
            )
        }
        for path in outermost(hidden):
            self.denied |= dict.fromkeys(self._pin(path, found.root), hidden[path])
        for path, restriction in edits.items():
            above = edits.get(path.parent)
            if restriction == above and restriction:
                continue  # Its folder's mount covers it.
            if holds(path, restriction, access.write):
                self.read_only |= self._pin(path, found.root)
            elif above and os.path.lexists(path) and not path.is_symlink():
                self.exempt.add(path)

    def add_defaults(self, found: Restrictions, access: Access, tracked: set[Path]) -> None:
        for path in found.secrets - tracked:
            real = Path(os.path.realpath(path))
            if not _holds_a_secret(path) or real in access.write:
                continue
            is_granted = real in access.read or (access.secrets and is_env_file(path))
            (self.read_only if is_granted else self.secrets).add(real)
        for path in found.protected:
            self.protect(path, found.root, access)
        uncopied = found.uncopied - tracked
        while len(uncopied) > _MAX_UNCOPIED_MOUNTS:
            deepest = max(len(path.parts) for path in uncopied)
            uncopied = {path.parent if len(path.parts) == deepest else path for path in uncopied}
        for path in uncopied:
            if not is_within(path, set(access.write) - {found.root}):
                self.read_only |= self._pin(path, found.root)

    def protect(self, path: Path, root: Path, access: Access) -> None:
        if Path(os.path.realpath(path)) not in access.write:
            self.read_only |= self._pin(path, root)

    def _pin(self, path: Path, root: Path) -> set[Path]:
        """Pin the folders above a path, and return what to mount: nothing, or its real path."""
        if not os.path.exists(path):  # noqa: PTH110 - never raises
            return set()
        real = Path(os.path.realpath(path))
        self.pinned.update(p for p in real.parents if p != root and p.is_relative_to(root))
        return {real}


def _holds_a_secret(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 - never raises
        return False
    if pattern := _SECRET_ONLY_IF.get(path.suffix or path.name):
        with suppress(OSError), path.open("rb") as file:
            return bool(pattern.search(file.read(_SAMPLE_BYTES)))
    return True
