"""Which skill each name stands for, and what was left out."""

from pathlib import Path

from keel.config.findings import Finding
from keel.context.downloads import Download
from keel.context.skills.skill import Skill, folder_name
from keel.conversation.text import sanitize_unicode
from keel.permissions.rules import PermissionRules
from keel.workspace.folders import display_path


class SkillCatalogue:
    def __init__(
        self, found: list[Skill | Finding], permissions: PermissionRules, home: Path
    ) -> None:
        """Of several in `found` with one name, the first wins."""
        self.found, self.permissions, self._home = found, permissions, home
        self.skills: dict[str, Skill] = {}
        """Sorted by name, and without those that are denied."""
        self.listed: dict[Download | None, dict[str, str]] = {}
        """The descriptions that the model is told of, by where they come from."""
        self.broken: dict[str, str] = {}
        """Why a file cannot be used, by the name of its folder."""
        self.findings: list[Finding] = []
        for name, skill in sorted(self._winners().items()):
            if permissions.decide("skill", name, "allow") == "deny":
                self._note(skill, "Not used: `permission.skill` denies it.", is_shadowed=False)
                continue
            self.skills[name] = skill
            self.findings += skill.content.findings
            if skill.content.for_model and skill.content.description:
                self.listed.setdefault(skill.download, {})[name] = skill.content.description

    def _winners(self) -> dict[str, Skill]:
        winners: dict[str, Skill] = {}
        for each in self.found:
            if isinstance(each, Finding):
                self.findings.append(each)
                self.broken.setdefault(folder_name(Path(each.path or "")), str(each))
            elif (winner := winners.setdefault(each.content.name, each)).real != each.real:
                by = display_path(winner.path, self._home) if winner.path else "a built-in skill"
                message = f"Shadowed by {by}, which is also named {each.content.name}."
                self._note(each, message, is_shadowed=True)
        return winners

    def _note(self, skill: Skill, message: str, is_shadowed: bool) -> None:
        if skill.path:
            path = sanitize_unicode(str(skill.path))
            self.findings.append(
                Finding(path, message, level="info", state="shadowed" if is_shadowed else "skipped")
            )
