"""Finds skills in local folders and at URLs, and resolves each name to one skill."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct

from keel.config.findings import Finding, TrustItem
from keel.context.downloads import Download
from keel.context.http import DownloadError, HttpGet
from keel.context.markdown_files import unused_file_finding
from keel.context.rules.locations import project_ancestors
from keel.context.skills.skill import Skill, SkillContent, folder_name, parse_skill
from keel.context.source import Scope, UnavailableError
from keel.context.trust_check import file_trust_item, reason_to_require_trust, untrusted_finding
from keel.context.watched_files import MAX_FILE_BYTES, WatchedFile, WatchedTree
from keel.locations import config_folder, opencode_folder
from keel.permissions.rules import PermissionRules
from keel.workspace.folders import display_path

_NAMES = (".keel/skills", ".opencode/skills", ".opencode/skill", ".agents/skills", ".claude/skills")
SKILLS_FOLDER = "skills"
"""The subfolder of a download that holds the skills."""

_INDEX = "index.json"
_MAX_FILES = 1000
_MAX_TOTAL_BYTES = 32 * 2**20
# A name that is safe on every system has no separator or drive, and no trailing dot or space.
_PLAIN_NAME = re.compile(r"[^/\\:\x00-\x1f]*[^/\\:\x00-\x1f. ]")


def project_skill_folders(home: Path, root: Path) -> list[Path]:
    """Return the project's skill folders, nearest first."""
    ancestors = project_ancestors(home, root)
    return [folder / name for folder in reversed(ancestors) for name in _NAMES]


def user_skill_folders() -> list[Path]:
    opencode = [opencode_folder() / "skills", opencode_folder() / "skill"]
    return [config_folder() / "skills", *opencode, *(Path.home() / name for name in _NAMES)]


class SkillFolder:
    """One folder of skills. A link that leads outside `project` needs trust."""

    def __init__(
        self, folder: Path, project: Path | None = None, download: Download | None = None
    ) -> None:
        self.project, self.download = project, download
        self._tree = WatchedTree(folder, lambda name: name.lower() == "skill.md")
        self._paths: tuple[Path, ...] = ()
        self._files: dict[Path, _SkillFile] = {}

    def scan(self, scope: Scope) -> list[Skill | Finding]:
        """Return each skill, or why it was skipped. An unchanged skill is the same object."""
        if (paths := self._tree.files(scope.files.stamps.get)) is not self._paths:
            self._paths = paths
            self._files = {path: self._files.get(path) or _SkillFile(path, self) for path in paths}
        return [file.load(scope) for file in self._files.values()] if paths else []


class _SkillFile:
    def __init__(self, path: Path, parent: SkillFolder) -> None:
        self._path, self._parent = path, parent
        self._file: WatchedFile[SkillContent | Finding] = WatchedFile(
            path, partial(parse_skill, path)
        )
        self._real: Path | None = None
        self._folder = path.parent
        self._trust_item: TrustItem | None = None
        self._skill: Skill | None = None

    def load(self, scope: Scope) -> Skill | Finding:
        if not self._file.exists(scope.files.stamps.get):
            return unused_file_finding(self._path, "it is a link to nothing")
        if self._file.real is not self._real:
            # This is the link's folder and not its target's, which could be as broad as `~`.
            self._real, self._folder = self._file.real, Path(os.path.realpath(self._path.parent))
            self._trust_item, self._skill = self._trust_item_for(self._real, scope.home), None
        if (claim := self._trust_item) and not scope.trust.is_trusted(claim):
            return untrusted_finding(self._path, claim)
        try:
            content = self._file.read(scope.files)
        except UnavailableError as error:
            return unused_file_finding(self._path, str(error))
        if isinstance(content, Finding):
            return content
        if self._skill is None or self._skill.content is not content:
            download = self._parent.download
            self._skill = Skill(content, self._path, self._real, self._folder, download)
        return self._skill

    def _trust_item_for(self, real: Path, home: Path) -> TrustItem | None:
        project, folder = self._parent.project, self._folder
        reason = reason_to_require_trust(real, project)
        if project and not folder.is_relative_to(project):
            reason = " and ".join(filter(None, [f"the files in {folder}", reason]))
        return file_trust_item(self._path, reason, home)


class SkillCatalogue:
    def __init__(
        self, found: list[Skill | Finding], permissions: PermissionRules, home: Path
    ) -> None:
        """Build the catalogue. If several skills in `found` share a name, the first one wins."""
        self.found, self.permissions, self._home = found, permissions, home
        self.skills: dict[str, Skill] = {}
        """The skills that are not denied, sorted by name."""
        self.listed: dict[Download | None, dict[str, str]] = {}
        """The descriptions that the model is given, grouped by download (None for local skills)."""
        self.broken: dict[str, str] = {}
        """The reason that each unusable skill was skipped, by the name of its folder."""
        self.findings: list[Finding] = []
        for name, skill in sorted(self._resolve_names().items()):
            if permissions.decide("skill", name, "allow") == "deny":
                self._report(skill, "Not used: `permission.skill` denies it.", "skipped")
                continue
            self.skills[name] = skill
            self.findings += skill.content.findings
            if skill.content.for_model and skill.content.description:
                self.listed.setdefault(skill.download, {})[name] = skill.content.description

    def _resolve_names(self) -> dict[str, Skill]:
        winners: dict[str, Skill] = {}
        for item in self.found:
            if isinstance(item, Finding):
                self.findings.append(item)
                self.broken.setdefault(folder_name(Path(item.path or "")), str(item))
            elif (winner := winners.setdefault(item.content.name, item)).real != item.real:
                winner_name = (
                    display_path(winner.path, self._home) if winner.path else "a built-in skill"
                )
                message = f"Shadowed by {winner_name}, which is also named {item.content.name}."
                self._report(item, message, "shadowed")
        return winners

    def _report(self, skill: Skill, message: str, state: Literal["shadowed", "skipped"]) -> None:
        if skill.path:
            path = str(skill.path)
            self.findings.append(Finding(path, message, level="info", state=state))


class _IndexEntry(Struct):
    name: str
    files: list[str] = []

    def problem(self) -> str | None:
        for name in (self.name, *(part for file in self.files for part in file.split("/"))):
            if not _PLAIN_NAME.fullmatch(name):
                return f"{name!r} is not a plain file name"
        return None if "SKILL.md" in self.files else "it lists no SKILL.md"


class _Index(Struct):
    skills: list[_IndexEntry]


async def fetch_skills(url: str, get: HttpGet) -> dict[str, bytes]:
    files = {_INDEX: await get(_file_url(url, _INDEX), MAX_FILE_BYTES)}
    valid = (entry for entry in _parse_index(files[_INDEX]) if not entry.problem())
    names = [f"{entry.name}/{file}" for entry in valid for file in entry.files]
    if len(names) > _MAX_FILES:
        raise DownloadError(f"{_INDEX} lists over {_MAX_FILES:,} files")
    for name in names:
        remaining = _MAX_TOTAL_BYTES - sum(map(len, files.values()))
        files[f"{SKILLS_FOLDER}/{name}"] = await get(_file_url(url, name), remaining)
    return files


def skipped_skill_findings(download: Download) -> Iterator[Finding]:
    try:
        entries = _parse_index((download.folder / _INDEX).read_bytes())
    except (OSError, DownloadError):
        return  # There is no cached copy, and the download reports why.
    for entry in entries:
        if problem := entry.problem():
            yield Finding(download.label, f"The skill {entry.name!r} is not used: {problem}.")


def _parse_index(index: bytes) -> list[_IndexEntry]:
    try:
        return msgspec.json.decode(index.decode("utf-8-sig"), type=_Index).skills
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DownloadError(f"{_INDEX} is not a list of skills: {error}") from None


def _file_url(url: str, name: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise DownloadError("the address is malformed") from None
    folder = parts.path.removesuffix(f"/{_INDEX}").rstrip("/")
    return parts._replace(path=f"{folder}/{quote(name)}").geturl()
