"""Finds the paths that a command may not read or change, for the operating system to enforce."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator, Iterable
from enum import Enum, auto
from functools import cache, partial
from pathlib import Path
from typing import Literal

from keel.changes.ignore_rules import is_installation_or_cache, looks_rebuildable
from keel.changes.scanning.checkpoints import Checkpoints
from keel.changes.scanning.differences import Stamp
from keel.changes.scanning.scanner import VERSION_CONTROL_FOLDERS
from keel.permissions.paths import ANY_FILE, PathPolicy, Restriction
from keel.permissions.sensitive_files import SETTINGS_FOLDERS, has_sensitive_name, is_settings_file
from keel.store.snapshot import SnapshotCursor, SnapshotEntry
from keel.tools.sandboxing.walk import Found, Walk, Walker

_ENTRIES_PER_YIELD = 200
MAX_WALKED_ENTRIES, MAX_WALKED_IN_HOME = 100_000, 2000
_PRUNED_DEPTH = 2
"""Asking whether a rule can match in a folder is slow, so deeper ones are simply entered."""

Permission = Literal["read", "edit"]


class _Scope(Enum):
    """What is looked for in a folder."""

    EVERYTHING = auto()
    BUILT = auto()
    """Rules, secrets and repositories. A build must be able to replace other protected names."""
    RULES = auto()
    """Packages are full of sample keys and their authors' settings, which are not the user's."""


class Restrictions:
    """What the rules and the defaults say about the paths in one folder tree."""

    def __init__(self, root: Path, walker: Walker) -> None:
        self.root, self._walker = root, walker
        self.by_rule: dict[Permission, dict[Path, Restriction | None]] = {"read": {}, "edit": {}}
        """None marks a path that a rule exempts from its folder's restriction."""
        self.secrets: set[Path] = set()
        self.secret_folders: set[Path] = set()
        self.protected: set[Path] = set()
        self.links: set[str] = set()
        self.uncopied: set[Path] = set()
        """What checkpoints have no copy of, so that a change to it could not be undone."""
        self.rebuildable: set[Path] = set()
        self._walks: dict[str, tuple[Walk, _Scope]] = {}
        self._settings_files: set[str] = set()
        self._cursor: SnapshotCursor | None = None
        self._is_new, self._has_new_settings = True, False

    async def updated(self, checkpoints: Checkpoints | None, policy: PathPolicy) -> "Restrictions":
        """Add what has appeared since the last call. Without checkpoints, the root is walked."""
        if self._is_new:
            await self._add([Found(str(self.root), self.root.is_dir())], _Scope.EVERYTHING, policy)
            if not checkpoints and self.root.is_dir():
                self._start_walk(str(self.root), _Scope.EVERYTHING, policy)
        cursor, self._has_new_settings = self._cursor, False
        if checkpoints:
            await self._add_from_snapshot(checkpoints, policy)
        await self._add_from_walks(policy)
        # A folder's settings hold rules of their own, which apply to what was already found.
        is_stale = self._has_new_settings or not all(map(os.path.lexists, self._settings_files))
        is_remade = cursor and self._cursor and cursor.generation != self._cursor.generation
        if not self._is_new and (is_stale or is_remade):
            return await Restrictions(self.root, self._walker).updated(checkpoints, policy)
        self._is_new = False
        return self

    def covers(self, path: Path) -> bool:
        """True if a search that began at the path would find nothing more."""
        is_missed = any(path != top and path.is_relative_to(top) for top in self.partly_searched())
        return path.is_relative_to(self.root) and not is_missed

    def partly_searched(self) -> list[Path]:
        """Return the folders that were too large to search to the end."""
        return [Path(root) for root, (walk, _) in self._walks.items() if walk.is_cut_short]

    async def _add_from_snapshot(self, checkpoints: Checkpoints, policy: PathPolicy) -> None:
        self._cursor, entries, repositories = await checkpoints.listing(self.root, self._cursor)
        self.protected.update(
            root / ".git" for root in repositories if root.is_relative_to(self.root)
        )
        found = await asyncio.to_thread(_paths, entries) if len(entries) > 1000 else _paths(entries)
        for entry, (name, is_folder, _) in zip(entries, found, strict=True):
            if entry.size is not None:
                self._walks.pop(name, None)
                if self.uncopied:
                    self.uncopied.discard(Path(name))
                continue
            is_rebuildable = is_folder and looks_rebuildable(Path(name))
            (self.rebuildable if is_rebuildable else self.uncopied).add(Path(name))
            if is_folder and Path(name).name not in VERSION_CONTROL_FOLDERS:
                is_installed = is_installation_or_cache(Path(name))
                self._start_walk(name, _Scope.RULES if is_installed else _Scope.BUILT, policy)
        await self._add(found, _Scope.EVERYTHING, policy)

    def _start_walk(self, folder: str, scope: _Scope, policy: PathPolicy) -> None:
        if scope is not _Scope.RULES or policy.may_single_out_in(Path(folder)):
            is_broad = Path.home().resolve().is_relative_to(folder)
            limit = MAX_WALKED_IN_HOME if is_broad else MAX_WALKED_ENTRIES
            self._walks[folder] = self._walker.walk(folder, limit), scope

    async def _add_from_walks(self, policy: PathPolicy) -> None:
        self._walker.collect_changes()
        done: set[str] = set()
        while roots := sorted(self._walks.keys() - done):  # One walk can start others.
            done.update(roots)
            for walk, scope in [self._walks[root] for root in roots]:
                entries = walk.new_entries(partial(self._enters, walk.root, scope, policy))
                if found := [entry async for entry in _paced(entries)]:
                    await self._add(found, scope, policy)

    def _enters(self, root: str, scope: _Scope, policy: PathPolicy, folder: str) -> bool:
        if folder.rpartition(os.sep)[2] in VERSION_CONTROL_FOLDERS:
            return False
        if scope is _Scope.RULES:
            is_deep = folder.count(os.sep, len(root)) > _PRUNED_DEPTH
            return is_deep or policy.may_single_out_in(Path(folder))
        if not is_installation_or_cache(Path(folder)):
            return True
        self._start_walk(folder, _Scope.RULES, policy)
        return False

    async def _add(self, found: list[Found], scope: _Scope, policy: PathPolicy) -> None:
        if scope is not _Scope.RULES:
            settings_files = [item.path for item in found if is_settings_file(item.path)]
            self._settings_files.update(settings_files)
            self._has_new_settings |= bool(settings_files)
        # The project's own settings are in `policy.rules`. Those of other folders are not.
        own = {base / name for base in policy.bases[:1] for name in (".", *SETTINGS_FOLDERS)}
        has_nested = any(Path(path).parent not in own for path in self._settings_files)
        rule_filter = cache(lambda folder: policy.rule_filter(Path(folder)))
        is_mixed = cache(lambda folder: policy.may_single_out_in(Path(folder)))
        root = str(self.root)
        async for item in _paced(found):
            inside = item.path + os.sep if item.is_folder or item.is_link else item.path
            if scope is not _Scope.RULES and (
                has_sensitive_name(item.path) or (item.is_folder and has_sensitive_name(inside))
            ):
                self._add_sensitive(item, scope, policy)
            if item.is_link and scope is _Scope.EVERYTHING:
                self.links.add(item.path)
            above = item.path.rpartition(os.sep)[0]
            folder = item.path if item.is_folder else above
            # Where a rule takes a walked folder whole, what is in it need not be remembered.
            if rule_filter(folder if has_nested else root)(inside) and (
                scope is _Scope.EVERYTHING or has_nested or is_mixed(above)
            ):
                self._add_ruled(item, policy)
            if item.is_link and policy.has_rule_through(item.path) and Path(item.path).is_dir():
                self._start_walk(item.path, _Scope.RULES, policy)

    def _add_sensitive(self, item: Found, scope: _Scope, policy: PathPolicy) -> None:
        path = Path(item.path)
        if policy.is_withheld_secret(path / ANY_FILE if item.is_folder else path):
            (self.secret_folders if item.is_folder else self.secrets).add(path)
        counts = scope is _Scope.EVERYTHING or path.name == ".git"
        if counts and policy.is_protected(path) and self.protected.isdisjoint(path.parents):
            self.protected.add(path)

    def _add_ruled(self, item: Found, policy: PathPolicy) -> None:
        path = Path(item.path)
        is_linked_folder = item.is_link and os.path.isdir(path)  # noqa: PTH112 - never raises
        subject = path / ANY_FILE if item.is_folder or is_linked_folder else path
        for permission, paths in self.by_rule.items():
            if not policy.has_path_rules(permission, subject.parent):
                continue
            restriction = policy.restriction(permission, subject)
            if is_linked_folder and restriction and restriction.is_catch_all:
                continue  # It says nothing about the target, which may be an exception.
            if restriction or paths.get(path.parent):
                paths[path] = restriction
            else:
                paths.pop(path, None)


def outermost(paths: Iterable[Path]) -> list[Path]:
    unique = set(paths)
    return sorted(path for path in unique if unique.isdisjoint(path.parents))


async def _paced(found: Iterable[Found]) -> AsyncIterator[Found]:
    """Let other tasks run during a long loop."""
    for count, item in enumerate(found, 1):
        yield item
        if count % _ENTRIES_PER_YIELD == 0:
            await asyncio.sleep(0)


def _paths(entries: list[SnapshotEntry]) -> list[Found]:
    separator, found = os.sep.encode(), []
    for entry in entries:
        path, mode = entry.folder + separator + entry.name, Stamp.unpack(entry.stamp).mode
        found.append(Found(os.fsdecode(path), stat.S_ISDIR(mode), stat.S_ISLNK(mode)))
    return found
