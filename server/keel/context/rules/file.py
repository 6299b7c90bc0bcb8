"""One instruction file, as a Context Source."""

from dataclasses import dataclass
from pathlib import Path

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


class Instructions(Source[str]):
    """How instructions are worded, wherever their text comes from."""

    value_type = str

    def baseline(self, value: str) -> str:
        if self.reach:
            return _say("for-some", path=self.label, reach=self.reach, text=value)
        return _say("for-all", path=self.label, text=value)

    def update(self, old: str, new: str) -> str:
        diff = _say("diff", path=self.label, diff=unified(f"{old}\n", f"{new}\n"))
        return min(diff, _say("rewritten", text=self.baseline(new)), key=len)

    def removal(self, value: str) -> str:
        return _say("removed", path=self.label)


class RuleFile(Instructions):
    """Each file is a source of its own, so that one can fail or change alone."""

    authority = True
    required = True
    path: Path

    def __init__(self, file: WatchedFile[Parsed], home: Path, reach: str | None) -> None:
        self.file, self.path, self.reach = file, file.path, reach
        self.label = shown(file.path, home)
        # By the real path, so that a file with two names is in view once; and by reach, so that
        # a change of reach is told.
        self.key = RULES_KEY + shown(file.real, home) + (f" ({reach})" if reach else "")

    def load(self, scope: Scope) -> str | None:
        return self.file.read(scope.files).text or None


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
