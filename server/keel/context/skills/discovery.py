"""The folders in which skills are looked for, and the files found there."""

import os
from functools import partial
from pathlib import Path

from keel.config.findings import Finding, TrustItem
from keel.context.downloads import Download
from keel.context.rules.locations import folders_from_root
from keel.context.skills.skill import Skill, SkillContent, parse_skill, skipped_finding
from keel.context.source import Scope, UnavailableError
from keel.context.trust_check import reason_to_require_trust
from keel.context.watched_files import WatchedFile, WatchedTree
from keel.conversation.text import sanitize_unicode
from keel.locations import config_folder, opencode_folder
from keel.workspace.folders import display_path

_NAMES = (".keel/skills", ".opencode/skills", ".opencode/skill", ".agents/skills", ".claude/skills")


def project_skill_folders(home: Path, root: Path) -> list[Path]:
    """The nearest first. The user's own are never a project's, even one kept in `~`."""
    above = [folder for folder in folders_from_root(home, root) if folder != Path.home().resolve()]
    return [folder / name for folder in reversed(above) for name in _NAMES]


def user_skill_folders() -> list[Path]:
    configs = [
        config_folder() / "skills",
        opencode_folder() / "skills",
        opencode_folder() / "skill",
    ]
    return [*configs, *(Path.home() / name for name in _NAMES)]


class SkillFolder:
    """One folder of skills. Beyond `project`, its links lead only with trust."""

    def __init__(
        self, folder: Path, project: Path | None = None, download: Download | None = None
    ) -> None:
        self.project, self.download = project, download
        self._tree = WatchedTree(folder, lambda name: name.lower() == "skill.md")
        self._paths: tuple[Path, ...] = ()
        self._files: dict[Path, _SkillFile] = {}

    def scan(self, scope: Scope) -> list[Skill | Finding]:
        """Each skill, or why it is left out. A skill is the same object until its file changes."""
        if (paths := self._tree.files()) is not self._paths:
            self._paths = paths
            self._files = {path: self._files.get(path) or _SkillFile(path, self) for path in paths}
        return [file.look(scope) for file in self._files.values()] if paths else []


class _SkillFile:
    def __init__(self, path: Path, shelf: SkillFolder) -> None:
        self._path, self._shelf = path, shelf
        self._file: WatchedFile[SkillContent | Finding] = WatchedFile(
            path, partial(parse_skill, path)
        )
        self._real: Path | None = None
        self._folder = path.parent
        self._claim: TrustItem | None = None
        self._skill: Skill | None = None

    def look(self, scope: Scope) -> Skill | Finding:
        if not self._file.exists():
            return skipped_finding(self._path, "it is a link to nothing")
        if self._file.real is not self._real:
            # The link's folder and not its target's, which could be as wide as `~`.
            self._real, self._folder = self._file.real, Path(os.path.realpath(self._path.parent))
            self._claim, self._skill = self._claim_on(self._real, scope.home), None
        if (claim := self._claim) and not scope.trust.is_trusted(claim):
            return Finding(
                sanitize_unicode(str(self._path)),
                claim.untrusted_message,
                state="skipped",
                claim=claim,
            )
        try:
            text = self._file.read(scope.files)
        except UnavailableError as error:
            return skipped_finding(self._path, str(error))
        if isinstance(text, Finding):
            return text
        if self._skill is None or self._skill.content is not text:
            self._skill = Skill(text, self._path, self._real, self._folder, self._shelf.download)
        return self._skill

    def _claim_on(self, real: Path, home: Path) -> TrustItem | None:
        project, folder = self._shelf.project, self._folder
        what = reason_to_require_trust(real, project)
        if project and not folder.is_relative_to(project):
            what = " and ".join(filter(None, [f"the files in {folder}", what]))
        origin = display_path(self._path, home)
        return TrustItem(origin, sanitize_unicode(f"gives the model {what}")) if what else None
