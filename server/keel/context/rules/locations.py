"""Where instruction files are looked for."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keel.context.rules.file import ParsedRuleFile, parse_plain
from keel.context.watched_files import FolderWatch, WatchedFile, WatchedTree
from keel.locations import config_folder, opencode_folder

RULE_FILE_NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md", "CLAUDE.local.md")
# Other agents' files. Keel names them, so that nobody takes them to be in force.
FOREIGN_RULE_NAMES = (
    *(".cursorrules", ".cursor/rules", ".windsurfrules", ".windsurf/rules", ".clinerules"),
    *(".github/copilot-instructions.md", "GEMINI.md", "AGENTS.override.md"),
)


@dataclass(frozen=True, eq=False)
class RuleLocation:
    """One folder's instruction files, or the user's own."""

    folder: Path | None
    """None for the user's own."""
    root: Path | None
    """The project that it lies in, beyond which its files lead only with trust."""
    candidates: tuple[WatchedFile[ParsedRuleFile], ...]
    """The first that exists counts."""
    local: WatchedFile[ParsedRuleFile] | None
    rules: WatchedTree
    lookout: FolderWatch | None = None

    def is_empty(self) -> bool:
        """Most folders are, and every folder that was touched is looked at in every step."""
        return self.lookout is not None and not self.lookout.may_contain_any()


def global_location() -> RuleLocation:
    claude = Path.home() / ".claude"
    paths = (config_folder() / "AGENTS.md", opencode_folder() / "AGENTS.md", claude / "CLAUDE.md")
    return RuleLocation(None, None, tuple(map(_watched, paths)), None, _rules_in(claude))


def folder_location(folder: Path, root: Path) -> RuleLocation:
    names = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CONTEXT.md")
    choices = tuple(_watched(folder / name) for name in names)
    local = _watched(folder / "CLAUDE.local.md")
    lookout = FolderWatch(folder, (*RULE_FILE_NAMES, ".claude"))
    return RuleLocation(folder, root, choices, local, _rules_in(folder / ".claude"), lookout)


def is_claude_file(path: Path) -> bool:
    return path.name.startswith("CLAUDE")


def is_rule_file(path: Path) -> bool:
    in_rules = f"{os.sep}.claude{os.sep}rules{os.sep}" in str(path)
    return path.name in RULE_FILE_NAMES or (in_rules and path.suffix == ".md")


def folders_from_root(folder: Path, root: Path) -> Iterator[Path]:
    return (above for above in reversed([folder, *folder.parents]) if above.is_relative_to(root))


def _watched(path: Path) -> WatchedFile[ParsedRuleFile]:
    return WatchedFile(path, parse_plain)


def _rules_in(claude: Path) -> WatchedTree:
    return WatchedTree(claude / "rules", lambda name: name.endswith(".md"))
