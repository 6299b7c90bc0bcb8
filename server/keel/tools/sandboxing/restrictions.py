"""Finds the paths that a command may not read or change, for the operating system to enforce."""

import asyncio
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from keel.changes.checkpoints import Checkpoints
from keel.changes.differences import Stamp
from keel.changes.ignore_rules import REBUILDABLE_FOLDERS, looks_rebuildable
from keel.permissions.paths import PathPolicy, Restriction
from keel.permissions.sensitive_files import SETTINGS_FOLDERS, has_sensitive_name, is_settings_file
from keel.store.snapshot import SnapshotCursor, SnapshotEntry

_ENTRIES_PER_YIELD = 200
_MAX_WALKED_ENTRIES, _MAX_WALKED_IN_HOME = 50_000, 2000
_ANY_FILE = "\x01"
"""No rule names this file, so it stands for whatever a folder holds or will hold."""

Permission = Literal["read", "edit"]


class Found(NamedTuple):
    path: str
    is_folder: bool


class Restrictions:
    """What the rules and the defaults say about the paths in one folder tree."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.by_rule: dict[Permission, dict[Path, Restriction | None]] = {"read": {}, "edit": {}}
        """None marks a path that a rule exempts from its folder's restriction."""
        self.secrets: set[Path] = set()
        self.protected: set[Path] = set()
        self.uncopied: set[Path] = set()
        """What checkpoints have no copy of, so that a change to it could not be undone."""
        self.rebuildable: set[Path] = set()
        self._settings_files: set[str] = set()
        self._cursor: SnapshotCursor | None = None

    @classmethod
    async def by_walking(cls, root: Path, policy: PathPolicy) -> "Restrictions":
        """Look at a folder that has no snapshot, as far as a limit allows."""
        restrictions = cls(root)
        await restrictions._add(await asyncio.to_thread(lambda: list(_walk(root))), policy)
        return restrictions

    async def updated(self, checkpoints: Checkpoints, policy: PathPolicy) -> "Restrictions":
        """Add what has appeared in the snapshot since the last call."""
        cursor, entries, repositories = await checkpoints.listing(self.root, self._cursor)
        self.protected.update(
            root / ".git" for root in repositories if root.is_relative_to(self.root)
        )
        found = await asyncio.to_thread(_paths, entries) if len(entries) > 1000 else _paths(entries)
        if self._cursor and (cursor.generation != self._cursor.generation or self._is_stale(found)):
            return await Restrictions(self.root).updated(checkpoints, policy)
        for entry, (name, is_folder) in zip(entries, found, strict=True):
            if entry.size is None:
                is_rebuildable = is_folder and looks_rebuildable(Path(name))
                (self.rebuildable if is_rebuildable else self.uncopied).add(Path(name))
            elif self.uncopied:
                self.uncopied.discard(Path(name))
        await self._add(found if self._cursor else [Found(str(self.root), True), *found], policy)
        self._cursor = cursor
        return self

    def _is_stale(self, found: list[Found]) -> bool:
        """A folder's settings hold rules of their own, which apply to what was already found."""
        is_gone = not all(map(os.path.lexists, self._settings_files))
        return is_gone or any(is_settings_file(path) for path, _ in found)

    async def _add(self, found: list[Found], policy: PathPolicy) -> None:
        self._settings_files.update(path for path, _ in found if is_settings_file(path))
        # The project's own settings are in `policy.rules`. Those of other folders are not.
        own = {base / name for base in policy.bases[:1] for name in (".", *SETTINGS_FOLDERS)}
        has_nested = any(Path(path).parent not in own for path in self._settings_files)
        is_ruled = has_nested or policy.has_path_rules()
        for count, (name, is_folder) in enumerate(found, 1):
            if has_sensitive_name(name):
                self._add_sensitive(Path(name), is_folder, policy)
            if is_ruled:
                self._add_ruled(Path(name), is_folder, policy)
            if count % _ENTRIES_PER_YIELD == 0:
                await asyncio.sleep(0)

    def _add_sensitive(self, path: Path, is_folder: bool, policy: PathPolicy) -> None:
        if not is_folder and policy.is_withheld_secret(path):
            self.secrets.add(path)
        if policy.is_protected(path) and self.protected.isdisjoint(path.parents):
            self.protected.add(path)

    def _add_ruled(self, path: Path, is_folder: bool, policy: PathPolicy) -> None:
        for permission, paths in self.by_rule.items():
            if not policy.has_path_rules(permission, path if is_folder else path.parent):
                continue
            restriction = policy.restriction(permission, path / _ANY_FILE if is_folder else path)
            if restriction or paths.get(path.parent):
                paths[path] = restriction
            else:
                paths.pop(path, None)


def outermost(paths: Iterable[Path]) -> list[Path]:
    unique = set(paths)
    return sorted(path for path in unique if unique.isdisjoint(path.parents))


def _paths(entries: list[SnapshotEntry]) -> list[Found]:
    separator = os.sep.encode()
    return [
        Found(
            os.fsdecode(entry.folder + separator + entry.name), Stamp.unpack(entry.stamp).is_folder
        )
        for entry in entries
    ]


def _walk(root: Path) -> Iterator[Found]:
    """Yield the paths nearest to the root first, without following links."""
    yield Found(str(root), root.is_dir())
    is_broad = Path.home().resolve().is_relative_to(root)
    folders, count = deque([str(root)]), 0
    while folders and count < (_MAX_WALKED_IN_HOME if is_broad else _MAX_WALKED_ENTRIES):
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                count += 1
                yield Found(entry.path, is_folder := entry.is_dir(follow_symlinks=False))
                if is_folder and entry.name != ".git" and entry.name not in REBUILDABLE_FOLDERS:
                    folders.append(entry.path)
