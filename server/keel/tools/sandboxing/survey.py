"""Keeps what is known about a project's paths from one command to the next."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from keel.changes.scanning.checkpoints import Checkpoints
from keel.permissions.paths import PathPolicy
from keel.tools.sandboxing.hard_links import installation_stamp, replace_outside_links
from keel.tools.sandboxing.own_files import CommandTimes
from keel.tools.sandboxing.restrictions import Restrictions
from keel.tools.sandboxing.toolchains import toolchain_paths
from keel.tools.sandboxing.walk import Walker

_FRESH_SECONDS = 10
"""How long a look at the toolchains, which nothing watches, is trusted."""
_MAX_CACHED = 64


class PathSurvey:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._walker = Walker()
        self._known: dict[object, Restrictions] = {}
        self._reported: set[Path] = set()
        self._toolchains: tuple[object, float, list[Path]] = None, 0, []
        self._installations: dict[Path, object] = {}
        self.command_times = CommandTimes()

    async def workspace(
        self, root: Path, checkpoints: Checkpoints, policy: PathPolicy
    ) -> Restrictions:
        return await self._updated(root, None, checkpoints, policy)

    async def outside(self, path: Path, policy: PathPolicy) -> Restrictions:
        inode = 0
        with suppress(OSError):  # No watch reports that a folder above it was replaced.
            inode = path.stat().st_ino
        return await self._updated(path, inode, None, policy)

    async def _updated(
        self, root: Path, inode: int | None, checkpoints: Checkpoints | None, policy: PathPolicy
    ) -> Restrictions:
        key = root, inode, policy.rules, tuple(policy.folders)
        async with self._lock:
            known = self._known.pop(key, None) or Restrictions(root, self._walker)
            self._known[key] = known = await known.updated(checkpoints, policy)
            if len(self._known) > _MAX_CACHED:
                del self._known[next(iter(self._known))]
            return known

    def report_limits(
        self, found: Restrictions, policy: PathPolicy, notify: Callable[[str], None]
    ) -> None:
        """Tell the user, once for each folder, where a deny may not hold."""
        for folder in found.partly_searched():
            if folder not in self._reported and policy.may_single_out_in(folder):
                self._reported.add(folder)
                notify(
                    f"{folder} is too large to search for every path that your rules restrict, so "
                    "a command may reach some of them. Name their folders in the rules, with no "
                    "wildcard before the last part."
                )

    def close(self) -> None:
        self._walker.close()

    def toolchains(self, environment: Mapping[str, str], folders: Sequence[Path]) -> list[Path]:
        key, at, paths = self._toolchains
        if key != (environment, folders) or at < time.monotonic() - _FRESH_SECONDS:
            paths = toolchain_paths(environment, folders)
            self._toolchains = (environment, folders), time.monotonic(), paths
        return paths

    async def separate_from_caches(self, found: Restrictions) -> None:
        for folder in found.rebuildable:
            is_installation = folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()
            if is_installation and self._installations.get(folder) != installation_stamp(folder):
                await asyncio.to_thread(replace_outside_links, folder)
                self._installations[folder] = installation_stamp(folder)
