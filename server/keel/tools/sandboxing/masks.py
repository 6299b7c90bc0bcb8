"""Turns restrictions into the few mounts that enforce them."""

import os
import re
from collections.abc import Collection, Iterable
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
    """A rule allows changing these, inside a folder that a rule makes read-only."""
    pinned: set[Path] = field(default_factory=set)
    _secret_folders: set[Path] = field(default_factory=set)
    """These hold nothing but `secrets`, so one mount does for each."""
    _protected: set[Path] = field(default_factory=set)
    """The part of `read_only` that no exception to a rule lifts."""

    @property
    def hidden(self) -> list[Path]:
        return outermost([*self.denied, *self.secrets, *self._secret_folders])

    def exceptions_in(self, writable: Collection[Path]) -> list[Path]:
        """Return the exempt paths that nothing but their folder's rule would keep from changing."""
        return [
            path
            for path in self.exempt
            if is_within(path, writable) and self._protected.isdisjoint((path, *path.parents))
        ]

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
            if restriction and above and (above.is_deny or restriction == above):
                continue  # Its folder's mount covers it.
            if holds(path, restriction, access.write):
                self.read_only |= self._pin(path, found.root)
            elif above and os.path.lexists(path) and not path.is_symlink():
                self.exempt.add(_real(path))

    def add_secrets(self, found: Restrictions, access: Access, known: set[Path]) -> None:
        """Withhold the secret files, apart from those whose content is `known` to the agent."""
        for path in found.secrets - known:
            if not _holds_a_secret(path) or (real := _real(path)) in access.write:
                continue
            if real in access.read or (access.secrets and is_env_file(path)):
                self.protect(path, found.root, access)
            else:
                self.secrets |= self._pin(path, found.root)
        for folder in outermost(found.secret_folders - {found.root, *access.read, *access.write}):
            files = {Path(above, name) for above, _, names in os.walk(folder) for name in names}
            if files and files <= self.secrets:
                self._secret_folders.add(folder)

    def add_protected(self, found: Restrictions, access: Access, tracked: set[Path]) -> None:
        for path in found.protected:
            self.protect(path, found.root, access)
        self._protect_link_targets(found, access)
        uncopied = found.uncopied - tracked
        while len(uncopied) > _MAX_UNCOPIED_MOUNTS:
            deepest = max(len(path.parts) for path in uncopied)
            uncopied = {path.parent if len(path.parts) == deepest else path for path in uncopied}
        for path in uncopied:
            if not is_within(path, set(access.write) - {found.root}):
                self._make_read_only(path, found.root)

    def protect(self, path: Path, root: Path, access: Access) -> None:
        """Make a path read-only, with the targets of the hooks or other links directly in it."""
        if (real := _real(path)) in access.write or real in self._protected:
            return
        self._make_read_only(path, root)
        for folder in (real, real / "hooks") if path.name == ".git" else (real,):
            with suppress(OSError), os.scandir(folder) as entries:
                for link in [Path(entry) for entry in entries if entry.is_symlink()]:
                    self._protect_target(link, root, access)

    def _protect_link_targets(self, found: Restrictions, access: Access) -> None:
        folders = {_real(path) for path in found.protected} & self._protected
        while folders:
            before, prefixes = set(self._protected), tuple(f"{f}{os.sep}" for f in folders)
            for link in found.links:
                if link.startswith(prefixes):
                    self._protect_target(Path(link), found.root, access)
            folders = self._protected - before

    def _protect_target(self, link: Path, root: Path, access: Access) -> None:
        """A link to a folder above it, such as the project's, does not make settings of that."""
        target = _real(link)
        if not link.is_relative_to(target) and self._protected.isdisjoint(target.parents):
            self.protect(target, root, access)

    def _make_read_only(self, path: Path, root: Path) -> None:
        self._protected |= (real := self._pin(path, root))
        self.read_only |= real

    def _pin(self, path: Path, root: Path) -> set[Path]:
        """Pin the folders above a path, and return what to mount: nothing, or its real path."""
        if not os.path.exists(path):  # noqa: PTH110 - never raises
            return set()
        real = _real(path)
        self.pinned.update(p for p in real.parents if p != root and p.is_relative_to(root))
        return {real}


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _holds_a_secret(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 - never raises
        return False
    if pattern := _SECRET_ONLY_IF.get(path.suffix or path.name):
        with suppress(OSError), path.open("rb") as file:
            return bool(pattern.search(file.read(_SAMPLE_BYTES)))
    return True
