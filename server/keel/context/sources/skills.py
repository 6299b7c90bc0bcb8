"""Skills: the model is told their names and descriptions, and given the text of those it loads."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from keel.config.findings import Finding
from keel.config.settings import SkillSettings
from keel.context.downloads import DownloadCache
from keel.context.skills.catalogue import SkillCatalogue
from keel.context.skills.discovery import SkillFolder, project_skill_folders, user_skill_folders
from keel.context.skills.remote import SKILLS_FOLDER, fetch_skills, skipped_skill_findings
from keel.context.skills.skill import built_in_skill
from keel.context.skills.sources import SkillBody, SkillList
from keel.context.source import Finder, Scope, Source, UnavailableError
from keel.conversation.text import sanitize_unicode
from keel.workspace.folders import repository_root


class SkillFinder(Finder):
    def __init__(self, home: Path) -> None:
        self._home, self._root = home, repository_root(home) or home
        self._project = [
            SkillFolder(each, self._root) for each in project_skill_folders(home, self._root)
        ]
        self._user, self._built_in = (
            [SkillFolder(each) for each in user_skill_folders()],
            built_in_skill(),
        )
        self._downloads = DownloadCache("skills", fetch_skills)
        self._settings: SkillSettings | None = None
        self._local: list[SkillFolder] = []
        self._remote: list[SkillFolder] = []
        self._last: tuple[SkillCatalogue, list[SkillList]] | None = None

    def sources(self, scope: Scope) -> Iterator[Source[Any]]:
        catalogue, lists = self._look(scope)
        if "skill" in scope.tools:
            yield from lists
        for name in scope.skills:
            if skill := catalogue.skills.get(name) or self._problem(name, catalogue, scope):
                yield SkillBody(name, skill, self._home)

    def for_model(self, scope: Scope) -> list[str]:
        """The names that the `skill` tool may load."""
        return [
            name for name, skill in self._look(scope)[0].skills.items() if skill.content.for_model
        ]

    def for_user(self, scope: Scope) -> dict[str, str]:
        """Those that the user may name in a prompt, each with its description."""
        skills = self._look(scope)[0].skills.items()
        return {name: skill.content.description for name, skill in skills if skill.content.for_user}

    def dormant(self, scope: Scope) -> Iterable[SkillBody]:
        skills = self._look(scope)[0].skills.items()
        return [SkillBody(name, s, self._home) for name, s in skills if name not in scope.skills]

    def findings(self, scope: Scope) -> Iterator[Finding]:
        yield from self._look(scope)[0].findings
        for path in scope.settings.skills.paths:
            if not os.path.isdir(path):  # noqa: PTH112 - never raises
                yield Finding(
                    sanitize_unicode(path), "This entry of `skills.paths` is not a folder."
                )
        for download in self._downloads.for_urls(scope.settings.skills.urls):
            yield from download.findings()
            yield from skipped_skill_findings(download)

    def readable(self, scope: Scope) -> Iterable[Path]:
        """A SKILL.md that has strayed into `~` does not open all of it."""
        folders = (skill.folder for skill in self._look(scope)[0].skills.values())
        user = Path.home().resolve()
        return [folder for folder in folders if folder and not user.is_relative_to(folder)]

    async def prepare(self, scope: Scope) -> None:
        await self._downloads.refresh(scope.settings.skills.urls)

    async def close(self) -> None:
        await self._downloads.close()

    def _look(self, scope: Scope) -> tuple[SkillCatalogue, list[SkillList]]:
        if scope.settings.skills != self._settings:
            self._arrange(scope.settings.skills)
        found = [each for shelf in self._local for each in shelf.scan(scope)]
        found += [self._built_in, *(each for shelf in self._remote for each in shelf.scan(scope))]
        last = self._last
        if not last or last[0].found != found or last[0].permissions != scope.permissions:
            catalogue = SkillCatalogue(found, scope.permissions, self._home)
            origins = [None, *(shelf.download for shelf in self._remote)]
            lists = [SkillList(catalogue.listed.get(origin), origin) for origin in origins]
            last = self._last = catalogue, lists
        return last

    def _arrange(self, settings: SkillSettings) -> None:
        """Puts the shelves in their order of precedence."""
        paths = map(Path, settings.paths)
        listed = [
            SkillFolder(p, self._root if p.is_relative_to(self._root) else None) for p in paths
        ]
        downloads = self._downloads.for_urls(settings.urls)
        self._local = [*self._project, *listed, *self._user]
        self._remote = [
            SkillFolder(each.folder / SKILLS_FOLDER, download=each) for each in downloads
        ]
        self._settings, self._last = settings, None

    def _problem(self, name: str, catalogue: SkillCatalogue, scope: Scope) -> str | None:
        """Why a loaded skill that is missing may only be unavailable, rather than gone."""
        if scope.permissions.decide("skill", name, "allow") == "deny":
            return None
        try:
            for download in self._downloads.for_urls(scope.settings.skills.urls):
                download.require_copy()
        except UnavailableError as error:
            return str(error)
        return catalogue.broken.get(name)
