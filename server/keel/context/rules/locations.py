"""The locations that are searched for instruction files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keel.context.rules.file import ParsedRuleFile, parse_plain
from keel.context.watched_files import FolderWatch, WatchedFile, WatchedTree
from keel.locations import config_folder, opencode_folder
from keel.workspace.disk import GetStamp

RULE_FILE_NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md", "CLAUDE.local.md")
# These belong to other agents. Keel reports them, so that nobody assumes that they apply.
FOREIGN_RULE_NAMES = (
    *(".cursorrules", ".cursor/rules", ".windsurfrules", ".windsurf/rules", ".clinerules"),
    *(".github/copilot-instructions.md", "GEMINI.md", "AGENTS.override.md"),
)


@dataclass(frozen=True, eq=False)
class RuleLocation:
    """One folder's instruction files, or the user's own."""

    folder: Path | None
    """The folder, or None for the user's global files."""
    root: Path | None
    """The project root. A link or an import that leads outside it needs trust."""
    candidates: tuple[WatchedFile[ParsedRuleFile], ...]
    """The alternative main files, of which the first that exists is used."""
    local: WatchedFile[ParsedRuleFile] | None
    rules: WatchedTree
    watch: FolderWatch | None = None

    def is_empty(self, get_stamp: GetStamp) -> bool:
        """Check cheaply for no rule files, since every touched folder is checked at every step."""
        return self.watch is not None and not self.watch.may_contain_any(get_stamp)


def global_location() -> RuleLocation:
    claude = Path.home() / ".claude"
    paths = (config_folder() / "AGENTS.md", opencode_folder() / "AGENTS.md", claude / "CLAUDE.md")
    return RuleLocation(None, None, tuple(map(_watched, paths)), None, _rules_in(claude))


def folder_location(folder: Path, root: Path) -> RuleLocation:
    names = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CONTEXT.md")
    candidates = tuple(_watched(folder / name) for name in names)
    local = _watched(folder / "CLAUDE.local.md")
    watch = FolderWatch(folder, (*RULE_FILE_NAMES, ".claude"))
    return RuleLocation(folder, root, candidates, local, _rules_in(folder / ".claude"), watch)


def is_claude_file(path: Path) -> bool:
    return path.name.startswith("CLAUDE")


def is_rule_file(path: Path) -> bool:
    in_rules = f"{os.sep}.claude{os.sep}rules{os.sep}" in str(path)
    return path.name in RULE_FILE_NAMES or (in_rules and path.suffix == ".md")


def folders_from_root(folder: Path, root: Path) -> Iterator[Path]:
    return (path for path in reversed([folder, *folder.parents]) if path.is_relative_to(root))


def project_ancestors(folder: Path, root: Path) -> list[Path]:
    """Return the folders from `root` down, except `~`, whose configuration is the user's own."""
    return [path for path in folders_from_root(folder, root) if path != Path.home().resolve()]


def _watched(path: Path) -> WatchedFile[ParsedRuleFile]:
    return WatchedFile(path, parse_plain)


def _rules_in(claude: Path) -> WatchedTree:
    return WatchedTree(claude / "rules", lambda name: name.endswith(".md"))
