"""What a SKILL.md says."""

from dataclasses import dataclass
from pathlib import Path

from keel.config.findings import Finding
from keel.config.frontmatter import FrontmatterError, split_frontmatter
from keel.config.unsupported_fields import find_unsupported_fields
from keel.context.downloads import Download
from keel.context.rules.discovery import LARGE_TOKENS
from keel.conversation.text import estimate_tokens, sanitize_unicode
from keel.prompt_files import PromptFile

_prompt = PromptFile("skills/configure-keel")

LONGEST_NAME = 128
MAX_DESCRIPTION_CHARS = 1024
_USED = ("description", "disable-model-invocation", "user-invocable")


@dataclass(frozen=True, slots=True, eq=False)
class SkillContent:
    name: str
    description: str
    """One line. Without it, the skill can be loaded but is not listed."""
    body: str
    for_model: bool = True
    for_user: bool = True
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Skill:
    content: SkillContent
    path: Path | None = None
    """None for the built-in one, as are `real` and `folder`."""
    real: Path | None = None
    folder: Path | None = None
    """Where its other files are, with symlinks resolved."""
    download: Download | None = None


def built_in_skill() -> Skill:
    return Skill(SkillContent("configure-keel", _prompt("summary"), _prompt("body")))


def parse_skill(path: Path, source: str) -> SkillContent | Finding:
    try:
        return _parse(path, source)
    except FrontmatterError as fault:
        return skipped_finding(path, f"its frontmatter is bad: {fault}", fault.line)


def skipped_finding(path: Path, reason: str, line: int = 0) -> Finding:
    return Finding(sanitize_unicode(str(path)), f"Not used: {reason}.", line, state="skipped")


def folder_name(path: Path) -> str:
    return " ".join(sanitize_unicode(path.parent.name).split())


def _parse(path: Path, source: str) -> SkillContent:
    document, file = split_frontmatter(source), sanitize_unicode(str(path))
    remarks = find_unsupported_fields(document, file, _USED)
    name = " ".join(document.get_text("name").split()) or folder_name(path)
    if len(name) > LONGEST_NAME:
        message = f"`name` is over {LONGEST_NAME} characters"
        raise FrontmatterError(message, document.lines.get("name", 0))
    metadata = document.fields.get("metadata")
    opted_out = isinstance(metadata, dict) and metadata.get("opencode/autoinvoke") == "false"
    for_model = not (opted_out or document.get_flag("disable-model-invocation"))
    for_user = "user-invocable" not in document.fields or document.get_flag("user-invocable")

    description = " ".join(document.get_text("description").split())
    line = document.lines.get("description", 0)
    if len(description) > MAX_DESCRIPTION_CHARS:
        description = description[: MAX_DESCRIPTION_CHARS - 1] + "…"
        message = f"The model sees only {MAX_DESCRIPTION_CHARS:,} characters of this description."
        remarks.append(Finding(file, message, line))
    if for_model and not description:
        message = "Without a `description` in its frontmatter, the model is not told of this skill."
        remarks.append(Finding(file, message, line))
    body = sanitize_unicode(document.body.strip())
    if (tokens := estimate_tokens(body)) > LARGE_TOKENS:
        message = f"Very large: about {tokens:,} tokens, sent with every request once it is loaded."
        remarks.append(Finding(file, message))
    return SkillContent(name, description, body, for_model, for_user, tuple(remarks))
