"""The two context sources for skills: the list of skills, and the text of a loaded skill."""

from pathlib import Path

from msgspec import Struct

from keel.context.downloads import Download
from keel.context.skills.skill import Skill
from keel.context.source import Scope, Source, UnavailableError
from keel.prompt_files import PromptFile
from keel.workspace.diffs import unified_diff
from keel.workspace.folders import display_path

_prompt = PromptFile("sources/skills")

SKILL_KEY = "keel/skill/"


class SkillList(Source[dict[str, str]]):
    """A list of skills. Each URL has its own, since text from the web gets no system role."""

    value_type = dict[str, str]

    def __init__(self, descriptions: dict[str, str] | None, download: Download | None) -> None:
        self._descriptions, self._download = descriptions, download
        self.key = f"keel/skills/{download.label}" if download else "keel/skills"
        self.label = _prompt("remote-title", url=download.label) if download else _prompt("title")
        self.authority = download is None

    def load(self, scope: Scope) -> dict[str, str] | None:
        if self._download:
            self._download.require_copy()
        return self._descriptions

    def baseline(self, value: dict[str, str]) -> str:
        return _prompt("list", title=self.label, skills=_lines(value))

    def update(self, old: dict[str, str], new: dict[str, str]) -> str:
        changed = {name: text for name, text in new.items() if old.get(name) != text}
        removed = {name: text for name, text in old.items() if name not in new}
        added = _prompt("added", title=self.label, skills=_lines(changed)) if changed else ""
        return f"{added}\n{self.removal(removed) if removed else ''}".strip()

    def removal(self, value: dict[str, str]) -> str:
        return _prompt("dropped", title=self.label, names=", ".join(value))


class LoadedSkill(Struct, frozen=True):
    folder: str | None
    text: str


class SkillBody(Source[LoadedSkill]):
    value_type = LoadedSkill

    def __init__(self, name: str, skill: Skill | str, home: Path) -> None:
        """Take the skill, or else a string that says why it is unavailable."""
        self._name, self._skill, self._home = name, skill, home
        self.key, self.label = SKILL_KEY + name, f"Skill {name}"
        if isinstance(skill, Skill):
            self.path, self.authority = skill.path, skill.download is None

    def load(self, scope: Scope) -> LoadedSkill:
        if isinstance(skill := self._skill, str):
            raise UnavailableError(skill)
        return LoadedSkill(
            display_path(skill.folder, self._home) if skill.folder else None, skill.content.body
        )

    def baseline(self, value: LoadedSkill) -> str:
        if value.folder is None:
            return _prompt("built-in", name=self._name, text=value.text)
        return _prompt("body", name=self._name, folder=value.folder, text=value.text)

    def update(self, old: LoadedSkill, new: LoadedSkill) -> str:
        replacement = super().update(old, new)
        if old.folder != new.folder:  # This is a different skill, so a diff would quote the old.
            return replacement
        diff = _prompt("diff", name=self._name, diff=unified_diff(f"{old.text}\n", f"{new.text}\n"))
        return min(diff, replacement, key=len)

    def removal(self, value: LoadedSkill) -> str:
        return _prompt("removed", name=self._name)


def _lines(descriptions: dict[str, str]) -> str:
    return "\n".join(f"- {name}: {text}" for name, text in descriptions.items())
