"""Gives the model the names and descriptions of skills, and the text of those that it loads."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from keel.config.findings import Finding
from keel.config.settings import SkillSettings
from keel.context.downloads import DownloadCache
from keel.context.skills import discovery
from keel.context.skills.discovery import SKILLS_FOLDER, SkillCatalogue, SkillFolder
from keel.context.skills.skill import Skill, built_in_skill
from keel.context.skills.sources import SkillBody, SkillList
from keel.context.source import Finder, Scope, Source, UnavailableError
from keel.workspace.folders import repository_root


class SkillFinder(Finder):
    def __init__(self, home: Path) -> None:
        root = repository_root(home) or home
        self._home, self._root = home, root
        project_folders = discovery.project_skill_folders(home, root)
        self._project = [SkillFolder(path, root) for path in project_folders]
        self._user = [SkillFolder(path) for path in discovery.user_skill_folders()]
        self._built_in = built_in_skill()
        self._downloads = DownloadCache("skills", discovery.fetch_skills)
        self._settings: SkillSettings | None = None
        self._local: list[SkillFolder] = []
        self._remote: list[SkillFolder] = []
        self._last: tuple[SkillCatalogue, list[SkillList]] | None = None

    def sources(self, scope: Scope) -> Iterator[Source[Any]]:
        catalogue, lists = self._scan(scope)
        if "skill" in scope.tools:
            yield from lists
        for name in scope.skills:
            skill = catalogue.skills.get(name) or self._unavailable_reason(name, catalogue, scope)
            if skill:
                yield SkillBody(name, skill, self._home)

    def for_model(self, scope: Scope) -> list[str]:
        """Return the names of the skills that the `skill` tool may load."""
        return [name for name, skill in self._skills(scope) if skill.content.for_model]

    def for_user(self, scope: Scope) -> dict[str, str]:
        """Return the description of each skill that the user may name in a prompt."""
        skills = self._skills(scope)
        return {name: skill.content.description for name, skill in skills if skill.content.for_user}

    def dormant(self, scope: Scope) -> Iterable[SkillBody]:
        unloaded = (item for item in self._skills(scope) if item[0] not in scope.skills)
        return [SkillBody(name, skill, self._home) for name, skill in unloaded]

    def findings(self, scope: Scope) -> Iterator[Finding]:
        yield from self._scan(scope)[0].findings
        for path in scope.settings.skills.paths:
            if not os.path.isdir(path):  # noqa: PTH112 - never raises
                yield Finding(path, "This entry of `skills.paths` is not a folder.")
        for download in self._downloads.for_urls(scope.settings.skills.urls):
            yield from download.findings()
            yield from discovery.skipped_skill_findings(download)

    def readable(self, scope: Scope) -> Iterable[Path]:
        """Return the skills' folders, except one that would open the whole home folder."""
        folders = (skill.folder for _, skill in self._skills(scope))
        user = Path.home().resolve()
        return [folder for folder in folders if folder and not user.is_relative_to(folder)]

    async def prepare(self, scope: Scope) -> None:
        await self._downloads.refresh(scope.settings.skills.urls)

    async def close(self) -> None:
        await self._downloads.close()

    def _skills(self, scope: Scope) -> Iterable[tuple[str, Skill]]:
        return self._scan(scope)[0].skills.items()

    def _scan(self, scope: Scope) -> tuple[SkillCatalogue, list[SkillList]]:
        if scope.settings.skills != self._settings:
            self._order_folders(scope.settings.skills)
        found = [item for folder in self._local for item in folder.scan(scope)]
        found += [self._built_in, *(item for folder in self._remote for item in folder.scan(scope))]
        last = self._last
        if not last or last[0].found != found or last[0].permissions != scope.permissions:
            catalogue = SkillCatalogue(found, scope.permissions, self._home)
            origins = [None, *(folder.download for folder in self._remote)]
            lists = [SkillList(catalogue.listed.get(origin), origin) for origin in origins]
            last = self._last = catalogue, lists
        return last

    def _order_folders(self, settings: SkillSettings) -> None:
        """Put the skill folders in their order of precedence."""
        listed = [
            SkillFolder(path, self._root if path.is_relative_to(self._root) else None)
            for path in map(Path, settings.paths)
        ]
        self._local = [*self._project, *listed, *self._user]
        self._remote = [
            SkillFolder(download.folder / SKILLS_FOLDER, download=download)
            for download in self._downloads.for_urls(settings.urls)
        ]
        self._settings, self._last = settings, None

    def _unavailable_reason(self, name: str, catalogue: SkillCatalogue, scope: Scope) -> str | None:
        """Return why a loaded skill is temporarily missing, or None if it is gone for good."""
        if scope.permissions.decide("skill", name, "allow") == "deny":
            return None
        try:
            for download in self._downloads.for_urls(scope.settings.skills.urls):
                download.require_copy()
        except UnavailableError as error:
            return str(error)
        return catalogue.broken.get(name)
