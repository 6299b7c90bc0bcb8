"""Keeps what is known about a project's paths from one command to the next."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from keel.changes.checkpoints import Checkpoints
from keel.permissions.paths import PathPolicy
from keel.tools.sandboxing.hard_links import installation_stamp, replace_outside_links
from keel.tools.sandboxing.restrictions import Restrictions
from keel.tools.sandboxing.toolchains import toolchain_paths

_FRESH_SECONDS = 10
"""How long a look at folders outside the workspace, which nothing watches, is trusted."""
_MAX_CACHED = 16


class PathSurvey:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._workspace: dict[object, Restrictions] = {}
        self._outside: dict[object, tuple[float, Restrictions]] = {}
        self._toolchains: tuple[object, float, list[Path]] = None, 0, []
        self._installations: dict[Path, object] = {}

    async def workspace(
        self, root: Path, checkpoints: Checkpoints, policy: PathPolicy
    ) -> Restrictions:
        key = root, policy.rules, tuple(policy.folders)
        async with self._lock:
            known = self._workspace.pop(key, None) or Restrictions(root)
            self._workspace[key] = known = await known.updated(checkpoints, policy)
            if len(self._workspace) > _MAX_CACHED:
                del self._workspace[next(iter(self._workspace))]
            return known

    async def outside(self, path: Path, policy: PathPolicy) -> Restrictions:
        now = time.monotonic()
        self._outside = {k: v for k, v in self._outside.items() if v[0] > now - _FRESH_SECONDS}
        if (key := (path, policy.rules)) not in self._outside:
            found = await Restrictions.by_walking(path, policy)
            self._outside[key] = time.monotonic(), found
            return found
        return self._outside[key][1]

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
