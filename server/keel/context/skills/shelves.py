"""The folders in which skills are looked for, and the files found there."""

import os
from functools import partial
from pathlib import Path

from keel.config.findings import Claim, Finding
from keel.context.downloads import Download
from keel.context.exposure import exposure
from keel.context.rules.places import from_root_down
from keel.context.skills.skill import Skill, Text, parse_skill, skipped
from keel.context.source import Scope, UnavailableError
from keel.context.watched import WatchedFile, WatchedTree
from keel.conversation.text import well_formed
from keel.locations import config_folder, opencode_folder
from keel.workspace.folders import shown

_NAMES = (".keel/skills", ".opencode/skills", ".opencode/skill", ".agents/skills", ".claude/skills")


def project_folders(home: Path, root: Path) -> list[Path]:
    """The nearest first. The user's own are never a project's, even one kept in `~`."""
    above = [folder for folder in from_root_down(home, root) if folder != Path.home().resolve()]
    return [folder / name for folder in reversed(above) for name in _NAMES]


def user_folders() -> list[Path]:
    configs = [
        config_folder() / "skills",
        opencode_folder() / "skills",
        opencode_folder() / "skill",
    ]
    return [*configs, *(Path.home() / name for name in _NAMES)]


class Shelf:
    """One folder of skills. Beyond `project`, its links lead only with trust."""

    def __init__(
        self, folder: Path, project: Path | None = None, download: Download | None = None
    ) -> None:
        self.project, self.download = project, download
        self._tree = WatchedTree(folder, lambda name: name.lower() == "skill.md")
        self._paths: tuple[Path, ...] = ()
        self._files: dict[Path, _SkillFile] = {}

    def look(self, scope: Scope) -> list[Skill | Finding]:
        """Each skill, or why it is left out. A skill is the same object until its file changes."""
        if (paths := self._tree.files()) is not self._paths:
            self._paths = paths
            self._files = {path: self._files.get(path) or _SkillFile(path, self) for path in paths}
        return [file.look(scope) for file in self._files.values()] if paths else []


class _SkillFile:
    def __init__(self, path: Path, shelf: Shelf) -> None:
        self._path, self._shelf = path, shelf
        self._file: WatchedFile[Text | Finding] = WatchedFile(path, partial(parse_skill, path))
        self._real: Path | None = None
        self._folder = path.parent
        self._claim: Claim | None = None
        self._skill: Skill | None = None

    def look(self, scope: Scope) -> Skill | Finding:
        if not self._file.exists():
            return skipped(self._path, "it is a link to nothing")
        if self._file.real is not self._real:
            # The link's folder and not its target's, which could be as wide as `~`.
            self._real, self._folder = self._file.real, Path(os.path.realpath(self._path.parent))
            self._claim, self._skill = self._claim_on(self._real, scope.home), None
        if (claim := self._claim) and not scope.trust.allows(claim):
            return Finding(
                well_formed(str(self._path)), claim.waiting, state="skipped", claim=claim
            )
        try:
            text = self._file.read(scope.files)
        except UnavailableError as error:
            return skipped(self._path, str(error))
        if isinstance(text, Finding):
            return text
        if self._skill is None or self._skill.text is not text:
            self._skill = Skill(text, self._path, self._real, self._folder, self._shelf.download)
        return self._skill

    def _claim_on(self, real: Path, home: Path) -> Claim | None:
        project, folder = self._shelf.project, self._folder
        what = exposure(real, project)
        if project and not folder.is_relative_to(project):
            what = " and ".join(filter(None, [f"the files in {folder}", what]))
        origin = shown(self._path, home)
        return Claim(origin, well_formed(f"gives the model {what}")) if what else None
