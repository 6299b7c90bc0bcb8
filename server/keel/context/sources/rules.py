"""Local instruction files: the user's own, the project's, and those of each folder touched."""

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

# A folder's place, with the files that its rules are for; and those from a root down to a folder.
Link = tuple[RuleLocation, str | None]
Chain = tuple[Link, ...]
Paths = tuple[Path, ...]


class RuleFileFinder(Finder):
    def __init__(self, home: Path) -> None:
        self._home, self._root = home, repository_root(home) or home
        self._global, self._memo = global_location(), DiscoveryCache()
        self.trust_items: set[TrustItem] = set()
        """What waited for trust when `sources` last looked."""
        self._links: dict[Path, Link] = {}
        self._chains: dict[tuple[Path, tuple[Path, ...]], Chain] = {}
        self._last: tuple[Paths, Paths, dict[RuleLocation, None], dict[Chain, None]] = (
            (),
            (),
            {},
            {},
        )
        self._listed: dict[str, list[Path]] = {}
        """The files that each local entry of the `instructions` setting stands for."""

    def sources(self, scope: Scope) -> Iterable[RuleFile]:
        gathering = self._gather(scope, explain=False)
        self.trust_items = gathering.trust_items
        return gathering.active.values()

    def trust_items_for(self, path: Path, scope: Scope) -> set[TrustItem]:
        return self._gather(replace(scope, touched=(path,)), explain=False).trust_items

    def for_file(self, path: Path, scope: Scope) -> list[RuleFile]:
        """Those that apply to one file, as they would be given if it were touched now."""
        own = self._gather(replace(scope, touched=(path,)), explain=False).active
        if all(source.reach is None for source in own.values()):
            return list(own.values())  # They apply everywhere, whatever else has been touched.
        given = self._gather(replace(scope, touched=(*scope.touched, path)), explain=False).active
        return [source for real, source in given.items() if real in own]

    def is_in_context(
        self, path: Path, scope: Scope, snapshot: Mapping[str, SourceSnapshot]
    ) -> bool:
        """Whether the file's present text is in view as instructions, or will be on a touch."""
        real = path.resolve()
        for source in self.for_file(real, scope) if path.suffix == ".md" else ():
            if source.file.real == real and (sample := sample_source(source, scope)):
                known = snapshot.get(source.key)
                return not sample.problem and (not known or render_change(sample, known) is None)
        return False

    def dormant(self, scope: Scope) -> Iterable[RuleFile]:
        return self._gather(scope, explain=True).dormant

    def findings(self, scope: Scope) -> Iterable[Finding]:
        gathering = self._gather(scope, explain=True)
        for folder in dict.fromkeys([self._root, self._home]):
            for path in filter(os.path.exists, (folder / name for name in FOREIGN_RULE_NAMES)):
                gathering.skip(path, "it is another agent's. List it under `instructions`")
        empty = [entry for entry, paths in self._listed.items() if not paths]
        missing = (
            Finding(entry, "No file matches this entry of `instructions`.") for entry in empty
        )
        return [*gathering.findings, *missing]

    async def prepare(self, scope: Scope) -> None:
        """A glob may walk a large tree, so it is not expanded at every step."""
        local = [each for each in scope.settings.instructions if "://" not in each]
        self._listed = {each: await asyncio.to_thread(self._expand, each) for each in local}

    def _gather(self, scope: Scope, explain: bool) -> RuleDiscovery:
        gathering = RuleDiscovery(scope, self._memo, explain)
        gathering.add_location(self._global, gathering.first_existing(self._global), None)
        for path in (path for paths in self._listed.values() for path in paths):
            if (file := self._memo.file(path)).exists():
                gathering.add(file, self._root if path.is_relative_to(self._root) else None, None)
        places, chains = self._chains_in(scope)
        firsts = {
            place: gathering.first_existing(place) for place in places if not place.is_empty()
        }
        done = set()
        for chain in ([link for link in whole if link[0] in firsts] for whole in chains):
            nearest = next((place for place, _ in reversed(chain) if firsts[place]), None)
            for place, reach in chain:
                first = firsts[place]
                if scope.settings.rules.nearest_only and first and place is not nearest:
                    if first.real not in gathering.active:
                        gathering.skip(first.path, "`rules.nearest_only` is on")
                    first = None
                if (place, first) not in done:
                    done.add((place, first))
                    gathering.add_location(place, first, reach)
        return gathering

    def _chains_in(self, scope: Scope) -> tuple[dict[RuleLocation, None], dict[Chain, None]]:
        """Those of the touched files, and the places in them. A session's files only grow."""
        touched, folders, places, chains = self._last
        if not touched or (scope.touched[: len(touched)], scope.folders) != (touched, folders):
            touched, places, chains = (), {}, {}
        for folder in (self._home, *(path.parent for path in scope.touched[len(touched) :])):
            chains[chain := self._chain(folder, scope.folders)] = None
            places.update((place, None) for place, _ in chain)
        if len(scope.touched) > 1:  # A look at one file must not evict the session's long list.
            self._last = scope.touched, scope.folders, places, chains
        return places, chains

    def _chain(self, folder: Path, open_folders: tuple[Path, ...]) -> Chain:
        """From the repository's root down, so that the nearest comes last and wins."""
        if (folder, open_folders) not in self._chains:
            top = containing_folder(folder, [self._root, *open_folders])
            root = top and (
                self._root if top.is_relative_to(self._root) else repository_root(top) or top
            )
            chain = (
                (self._link(above, root) for above in folders_from_root(folder, root))
                if root
                else ()
            )
            self._chains[folder, open_folders] = tuple(chain)
        return self._chains[folder, open_folders]

    def _link(self, folder: Path, root: Path) -> Link:
        if folder not in self._links:
            reach = (
                None
                if self._home.is_relative_to(folder)
                else f"{display_path(folder, self._home)}/**"
            )
            self._links[folder] = folder_location(folder, root), reach
        return self._links[folder]

    def _expand(self, entry: str) -> list[Path]:
        """A relative entry is tried in each folder from the repository's root down."""
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.NODIR | glob.GLOBTILDE
        skipped = ["**/node_modules/**", "**/.git/**"] if "**" in entry else []
        found = (
            Path(os.path.normpath(folder / name))
            for folder in folders_from_root(self._home, self._root)
            for name in sorted(glob.glob(entry, flags=flags, root_dir=folder, exclude=skipped))
        )
        return list(dict.fromkeys(found))
