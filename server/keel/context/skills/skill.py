"""Parses a SKILL.md file."""

from dataclasses import dataclass
from pathlib import Path

from keel.config.findings import Finding
from keel.config.frontmatter import FrontmatterError, split_frontmatter
from keel.config.unsupported_fields import find_unsupported_fields
from keel.context.downloads import Download
from keel.context.markdown_files import unused_file_finding
from keel.context.rules.discovery import LARGE_TOKENS
from keel.conversation.text import estimate_tokens, sanitize_unicode
from keel.prompt_files import PromptFile

_prompt = PromptFile("skills/configure-keel")

MAX_NAME_CHARS = 128
MAX_DESCRIPTION_CHARS = 1024
_SUPPORTED_FIELDS = ("description", "disable-model-invocation", "user-invocable")


@dataclass(frozen=True, slots=True, eq=False)
class SkillContent:
    name: str
    description: str
    """A one-line description. Without it, the skill can be loaded but is not listed."""
    body: str
    for_model: bool = True
    for_user: bool = True
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Skill:
    content: SkillContent
    path: Path | None = None
    """The path of SKILL.md. It is None for the built-in skill, as are `real` and `folder`."""
    real: Path | None = None
    folder: Path | None = None
    """The folder of the skill's other files, with symlinks resolved."""
    download: Download | None = None


def built_in_skill() -> Skill:
    return Skill(SkillContent("configure-keel", _prompt("summary"), _prompt("body")))


def parse_skill(path: Path, source: str) -> SkillContent | Finding:
    try:
        return _parse(path, source)
    except FrontmatterError as error:
        return unused_file_finding(path, f"its frontmatter is bad: {error}", error.line)


def folder_name(path: Path) -> str:
    return " ".join(sanitize_unicode(path.parent.name).split())


def _parse(path: Path, source: str) -> SkillContent:
    document, file = split_frontmatter(source), str(path)
    findings = find_unsupported_fields(document, file, _SUPPORTED_FIELDS)
    name = " ".join(document.get_text("name").split()) or folder_name(path)
    if len(name) > MAX_NAME_CHARS:
        message = f"`name` is over {MAX_NAME_CHARS} characters"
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
        findings.append(Finding(file, message, line))
    if for_model and not description:
        message = "Without a `description` in its frontmatter, the model is not told of this skill."
        findings.append(Finding(file, message, line))
    body = sanitize_unicode(document.body.strip())
    if (tokens := estimate_tokens(body)) > LARGE_TOKENS:
        message = f"Very large: about {tokens:,} tokens, sent with every request once it is loaded."
        findings.append(Finding(file, message))
    return SkillContent(name, description, body, for_model, for_user, tuple(findings))
