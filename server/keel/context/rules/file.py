"""One instruction file, as a Context Source."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from keel.config.frontmatter import FrontmatterError, split_frontmatter
from keel.context.rules.globs import Globs
from keel.context.rules.imports import Import, imports_in
from keel.context.source import Scope, Source
from keel.context.watched import WatchedFile
from keel.wording import Wording
from keel.workspace.diffs import unified
from keel.workspace.folders import shown

_say = Wording("sources/rules")

RULES_KEY = "keel/rules/"


@dataclass(frozen=True, slots=True)
class Parsed:
    text: str
    imports: tuple[Import, ...]
    globs: Globs | None = None
    """The files that it is for; None for all."""
    fault: FrontmatterError | None = None


class Rule(Struct, frozen=True):
    text: str
    reach: str | None = None
    """The files that it is for, where that is not all of them."""


class Instructions(Source[Rule]):
    """How instructions are worded, wherever their text comes from."""

    value_type = Rule

    def baseline(self, value: Rule) -> str:
        if value.reach:
            return _say("for-some", path=self.label, reach=value.reach, text=value.text)
        return _say("for-all", path=self.label, text=value.text)

    def update(self, old: Rule, new: Rule) -> str:
        changes = []
        if old.text != new.text:
            diff = unified(f"{old.text}\n", f"{new.text}\n")
            changes.append(_say("diff", path=self.label, diff=diff))
        if old.reach != new.reach:
            changes.append(_say("reach", path=self.label, reach=new.reach or "**"))
        if old.text == new.text:
            return changes[0]
        return min("\n".join(changes), _say("rewritten", text=self.baseline(new)), key=len)

    def removal(self, value: Rule) -> str:
        return _say("removed", path=self.label)


class RuleFile(Instructions):
    """Each file is a source of its own, so that one can fail or change alone."""

    authority = True
    required = True
    path: Path

    def __init__(self, file: WatchedFile[Parsed], home: Path, reach: str | None) -> None:
        self.file, self.path, self.reach = file, file.path, reach
        self.label = shown(file.path, home)
        self.key = RULES_KEY + shown(file.real, home)  # A file with two names is in view once.

    def load(self, scope: Scope) -> Rule | None:
        text = self.file.read(scope.files).text
        return Rule(text, self.reach) if text else None


def parse_plain(text: str) -> Parsed:
    return Parsed(text.strip(), tuple(imports_in(text)))


def parse_scoped(text: str) -> Parsed:
    """A file in `.claude/rules`, whose frontmatter may limit it to some `paths`."""
    try:
        document = split_frontmatter(text)
        paths = document.fields.get("paths")
        globs = Globs(paths, document.lines.get("paths", 0)) if paths else None
    except FrontmatterError as fault:
        # A rule that applies too widely does less harm than one that is never seen.
        return Parsed(text.strip(), tuple(imports_in(text)), fault=fault)
    imports = tuple(imports_in(document.body, document.body_line))
    return Parsed(document.body.strip(), imports, globs)
