"""Finds the local instruction files: the user's, the project's and each touched folder's."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from keel.config.findings import Finding, TrustItem
from keel.context.epoch import render_change
from keel.context.registry import sample_source
from keel.context.rules.discovery import DiscoveryCache, RuleDiscovery
from keel.context.rules.file import RuleFile
from keel.context.rules.locations import (
    FOREIGN_RULE_NAMES,
    RuleLocation,
    folder_location,
    folders_from_root,
    global_location,
)
from keel.context.source import Finder, Scope
from keel.conversation.entries import SourceSnapshot
from keel.workspace.folders import containing_folder, display_path, repository_root

# A link is a folder's location and the files that its rules apply to. A chain is the links from a
# project root down to one folder.
Link = tuple[RuleLocation, str | None]
Chain = tuple[Link, ...]
Paths = tuple[Path, ...]


class RuleFileFinder(Finder):
    def __init__(self, home: Path) -> None:
        self._home, self._root = home, repository_root(home) or home
        self._global, self._cache = global_location(), DiscoveryCache()
        self.trust_items: set[TrustItem] = set()
        """The items that were still untrusted at the last call to `sources`."""
        self._links: dict[Path, Link] = {}
        self._chains: dict[tuple[Path, tuple[Path, ...]], Chain] = {}
        self._last: tuple[Paths, Paths, dict[RuleLocation, None], dict[Chain, None]]
        self._last = (), (), {}, {}
        self._instruction_files: dict[str, list[Path]] = {}
        """The files that each local entry of the `instructions` setting expands to."""

    def sources(self, scope: Scope) -> Iterable[RuleFile]:
        discovery = self._discover(scope, explain=False)
        self.trust_items = discovery.trust_items
        return discovery.active.values()

    def trust_items_for(self, path: Path, scope: Scope) -> set[TrustItem]:
        return self._discover(replace(scope, touched=(path,)), explain=False).trust_items

    def for_file(self, path: Path, scope: Scope) -> list[RuleFile]:
        """Return the rules for one file, as the model would get them if it were touched now."""
        for_path = self._discover(replace(scope, touched=(path,)), explain=False).active
        if all(source.reach is None for source in for_path.values()):
            return list(for_path.values())  # They apply everywhere, whatever else has been touched.
        session_scope = replace(scope, touched=(*scope.touched, path))
        for_session = self._discover(session_scope, explain=False).active
        return [source for real, source in for_session.items() if real in for_path]

    def is_in_context(
        self, path: Path, scope: Scope, snapshot: Mapping[str, SourceSnapshot]
    ) -> bool:
        """True if the model has the file's current text as instructions, or will on a touch."""
        if path.suffix != ".md":
            return False
        real = path.resolve()
        for source in self.for_file(real, scope):
            if source.file.real == real and (sample := sample_source(source, scope)):
                previous = snapshot.get(source.key)
                is_current = not previous or render_change(sample, previous) is None
                return is_current and not sample.problem
        return False

    def dormant(self, scope: Scope) -> Iterable[RuleFile]:
        return self._discover(scope, explain=True).dormant

    def findings(self, scope: Scope) -> Iterable[Finding]:
        discovery = self._discover(scope, explain=True)
        for folder in dict.fromkeys([self._root, self._home]):
            for path in filter(os.path.exists, (folder / name for name in FOREIGN_RULE_NAMES)):
                discovery.skip(path, "it is another agent's. List it under `instructions`")
        empty = [entry for entry, paths in self._instruction_files.items() if not paths]
        message = "No file matches this entry of `instructions`."
        return [*discovery.findings, *(Finding(entry, message) for entry in empty)]

    async def prepare(self, scope: Scope) -> None:
        """Expand the globs once per prompt and not at every step, as they may walk a large tree."""
        local = [entry for entry in scope.settings.instructions if "://" not in entry]
        self._instruction_files = {
            entry: await asyncio.to_thread(self._expand, entry) for entry in local
        }

    def _discover(self, scope: Scope, explain: bool) -> RuleDiscovery:
        discovery = RuleDiscovery(scope, self._cache, explain)
        discovery.add_location(self._global, discovery.first_existing(self._global), None)
        for path in (path for paths in self._instruction_files.values() for path in paths):
            if (file := self._cache.file(path)).exists(scope.files.stamps.get):
                discovery.add(file, self._root if path.is_relative_to(self._root) else None, None)
        locations, chains = self._chains_in(scope)
        main_files = {
            location: discovery.first_existing(location)
            for location in locations
            if not location.is_empty(scope.files.stamps.get)
        }
        added = set()
        for full_chain in chains:
            chain = [(location, reach) for location, reach in full_chain if location in main_files]
            with_main_file = [location for location, _ in chain if main_files[location]]
            nearest = with_main_file[-1] if with_main_file else None
            for location, reach in chain:
                main_file = main_files[location]
                if scope.settings.rules.nearest_only and main_file and location is not nearest:
                    if main_file.real not in discovery.active:
                        discovery.skip(main_file.path, "`rules.nearest_only` is on")
                    main_file = None
                if (location, main_file) not in added:
                    added.add((location, main_file))
                    discovery.add_location(location, main_file, reach)
        return discovery

    def _chains_in(self, scope: Scope) -> tuple[dict[RuleLocation, None], dict[Chain, None]]:
        """Return the touched files' locations and chains, adding only files that are new."""
        touched, folders, locations, chains = self._last
        if not touched or (scope.touched[: len(touched)], scope.folders) != (touched, folders):
            touched, locations, chains = (), {}, {}
        for folder in (self._home, *(path.parent for path in scope.touched[len(touched) :])):
            chains[chain := self._chain(folder, scope.folders)] = None
            locations.update((location, None) for location, _ in chain)
        if len(scope.touched) > 1:  # A query for one file must not evict the session's long list.
            self._last = scope.touched, scope.folders, locations, chains
        return locations, chains

    def _chain(self, folder: Path, open_folders: tuple[Path, ...]) -> Chain:
        """Return the links from the root down, so that the nearest comes last and wins."""
        if (folder, open_folders) not in self._chains:
            chain: Chain = ()
            if top := containing_folder(folder, [self._root, *open_folders]):
                root = self._root if top.is_relative_to(self._root) else repository_root(top) or top
                chain = tuple(self._link(path, root) for path in folders_from_root(folder, root))
            self._chains[folder, open_folders] = chain
        return self._chains[folder, open_folders]

    def _link(self, folder: Path, root: Path) -> Link:
        if folder not in self._links:
            applies_everywhere = self._home.is_relative_to(folder)
            reach = None if applies_everywhere else f"{display_path(folder, self._home)}/**"
            self._links[folder] = folder_location(folder, root), reach
        return self._links[folder]

    def _expand(self, entry: str) -> list[Path]:
        """Expand a glob. A relative one is tried in each folder from the repository root down."""
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.NODIR | glob.GLOBTILDE
        skipped = ["**/node_modules/**", "**/.git/**"] if "**" in entry else []
        paths = (
            Path(os.path.normpath(folder / name))
            for folder in folders_from_root(self._home, self._root)
            for name in sorted(glob.glob(entry, flags=flags, root_dir=folder, exclude=skipped))
        )
        return list(dict.fromkeys(paths))
