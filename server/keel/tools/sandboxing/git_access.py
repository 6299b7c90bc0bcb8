"""Works out what one command may read and write of the project's git repositories."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from keel.permissions.sandbox.authorization import Grant
from keel.tools.sandboxing.hidden_tracked import marked_index, unmark_abandoned
from keel.tools.sandboxing.masks import Masks
from keel.tools.sandboxing.repository import Repository, repositories_at
from keel.tools.sandboxing.signing import signing_paths
from keel.workspace.folders import is_within


@dataclass
class GitAccess:
    repositories: list[Repository]
    masks: Masks
    """The command's masks, which `prepare` changes."""
    private_folder: Path
    readable: list[Path] = field(default_factory=list)
    writable: list[Path] = field(default_factory=list)
    substitutes: dict[Path, Path] = field(default_factory=dict)
    committing: list[Repository] = field(default_factory=list)
    writable_indexes: list[Repository] = field(default_factory=list)

    async def prepare(
        self, grant: Grant, roots: list[Path], environment: Mapping[str, str]
    ) -> None:
        for repository in self.repositories:
            self._allow_reading(repository, grant)
        for repository in repositories_at(grant.git_runs_in, roots):
            if not is_within(repository.root, [*self.masks.read_only, *self.masks.hidden]):
                await self._allow_commit(repository, environment)
        for repository in self.repositories:
            unmark_abandoned(repository.root)
            if repository not in self.writable_indexes:
                self._substitute_index(repository)

    def main_repository(self, project: Path) -> Repository | None:
        """Return the repository whose settings the command gets."""
        around = (r for r in self.repositories if project.is_relative_to(r.root))
        return next(iter(self.committing or around), None)

    def _allow_reading(self, repository: Repository, grant: Grant) -> None:
        self.masks.protect(repository.root / ".git", repository.root, grant.access)
        self.readable += filter(Path.is_absolute, repository.settings_files())
        for folder in repository.git_folders:
            if grant.mode == "workspace" and folder in grant.access.write:
                self.writable.append(folder)
                self.writable_indexes.append(repository)
            else:
                self.readable.append(folder)

    async def _allow_commit(self, repository: Repository, environment: Mapping[str, str]) -> None:
        folders = repository.git_folders
        self.committing.append(repository)
        self.writable_indexes.append(repository)
        self.writable += folders
        self.masks.read_only -= set(folders)
        self.masks.read_only |= {*repository.fixed_entries(), *repository.fixed_folders()}
        self.masks.pinned.add(folders[0] / "objects")
        signing = await asyncio.to_thread(signing_paths, repository, environment)
        self.readable += signing.readable
        self.substitutes |= signing.substitutes

    def _substitute_index(self, repository: Repository) -> None:
        """Keep git from reporting a hidden file as changed."""
        folders = repository.git_folders
        if folders and (
            index := marked_index(repository.root, self.masks.hidden, self.private_folder)
        ):
            self.substitutes[folders[-1] / "index"] = index
