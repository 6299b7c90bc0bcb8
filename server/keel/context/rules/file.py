"""The context source for one instruction file."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from keel.config.frontmatter import FrontmatterError, split_frontmatter
from keel.context.rules.globs import Globs
from keel.context.rules.imports import Import, find_imports
from keel.context.source import Scope, Source
from keel.context.watched_files import WatchedFile
from keel.prompt_files import PromptFile
from keel.workspace.diffs import unified_diff
from keel.workspace.folders import display_path

_prompt = PromptFile("sources/rules")

RULES_KEY = "keel/rules/"


@dataclass(frozen=True, slots=True)
class ParsedRuleFile:
    text: str
    imports: tuple[Import, ...]
    globs: Globs | None = None
    """The files that the rule applies to, or None for all files."""
    error: FrontmatterError | None = None


class RuleText(Struct, frozen=True):
    text: str
    reach: str | None = None
    """A description of the files that the rule applies to, or None for all files."""


class InstructionSource(Source[RuleText]):
    """Renders instructions for the model, whether they come from a file or a URL."""

    value_type = RuleText

    def baseline(self, value: RuleText) -> str:
        if value.reach:
            return _prompt("for-some", path=self.label, reach=value.reach, text=value.text)
        return _prompt("for-all", path=self.label, text=value.text)

    def update(self, old: RuleText, new: RuleText) -> str:
        changes = []
        if old.text != new.text:
            diff = unified_diff(f"{old.text}\n", f"{new.text}\n")
            changes.append(_prompt("diff", path=self.label, diff=diff))
        if old.reach != new.reach:
            changes.append(_prompt("reach", path=self.label, reach=new.reach or "**"))
        if old.text == new.text:
            return changes[0]
        return min("\n".join(changes), _prompt("rewritten", text=self.baseline(new)), key=len)

    def removal(self, value: RuleText) -> str:
        return _prompt("removed", path=self.label)


class RuleFile(InstructionSource):
    """A local rule file. Each is a separate source, so that it can fail or change on its own."""

    authority = True
    required = True
    path: Path

    def __init__(self, file: WatchedFile[ParsedRuleFile], home: Path, reach: str | None) -> None:
        self.file, self.path, self.reach = file, file.path, reach
        self.label = display_path(file.path, home)
        # The key uses the real path, so that a file with two names is sent only once.
        self.key = RULES_KEY + display_path(file.real, home)

    def load(self, scope: Scope) -> RuleText | None:
        text = self.file.read(scope.files).text
        return RuleText(text, self.reach) if text else None


def parse_plain(text: str) -> ParsedRuleFile:
    return ParsedRuleFile(text.strip(), tuple(find_imports(text)))


def parse_scoped(text: str) -> ParsedRuleFile:
    """Parse a file in `.claude/rules`, whose frontmatter may limit it to some `paths`."""
    try:
        document = split_frontmatter(text)
        paths = document.fields.get("paths")
        globs = Globs(paths, document.lines.get("paths", 0)) if paths else None
    except FrontmatterError as error:
        # A rule that applies too widely does less harm than one that is never seen.
        return ParsedRuleFile(text.strip(), tuple(find_imports(text)), error=error)
    imports = tuple(find_imports(document.body, document.body_line))
    return ParsedRuleFile(document.body.strip(), imports, globs)
