"""Where instruction files are looked for."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keel.context.rules.file import Parsed, parse_plain
from keel.context.watched import Lookout, WatchedFile, WatchedTree
from keel.locations import config_folder, opencode_folder

RULE_NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md", "CLAUDE.local.md")
# Other agents' files. Keel names them, so that nobody takes them to be in force.
FOREIGN_NAMES = (
    *(".cursorrules", ".cursor/rules", ".windsurfrules", ".windsurf/rules", ".clinerules"),
    *(".github/copilot-instructions.md", "GEMINI.md", "AGENTS.override.md"),
)


@dataclass(frozen=True, eq=False)
class Place:
    """One folder's instruction files, or the user's own."""

    folder: Path | None
    """None for the user's own."""
    root: Path | None
    """The project that it lies in, beyond which its files lead only with trust."""
    choices: tuple[WatchedFile[Parsed], ...]
    """The first that exists counts."""
    local: WatchedFile[Parsed] | None
    rules: WatchedTree
    lookout: Lookout | None = None

    def is_bare(self) -> bool:
        """Most folders are, and every folder that was touched is looked at in every step."""
        return self.lookout is not None and not self.lookout.sees_any()


def global_place() -> Place:
    claude = Path.home() / ".claude"
    paths = (config_folder() / "AGENTS.md", opencode_folder() / "AGENTS.md", claude / "CLAUDE.md")
    return Place(None, None, tuple(map(_watched, paths)), None, _rules_in(claude))


def folder_place(folder: Path, root: Path) -> Place:
    names = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CONTEXT.md")
    choices = tuple(_watched(folder / name) for name in names)
    local = _watched(folder / "CLAUDE.local.md")
    lookout = Lookout(folder, (*RULE_NAMES, ".claude"))
    return Place(folder, root, choices, local, _rules_in(folder / ".claude"), lookout)


def is_claudes(path: Path) -> bool:
    return path.name.startswith("CLAUDE")


def is_rule_file(path: Path) -> bool:
    in_rules = f"{os.sep}.claude{os.sep}rules{os.sep}" in str(path)
    return path.name in RULE_NAMES or (in_rules and path.suffix == ".md")


def from_root_down(folder: Path, root: Path) -> Iterator[Path]:
    return (above for above in reversed([folder, *folder.parents]) if above.is_relative_to(root))


def _watched(path: Path) -> WatchedFile[Parsed]:
    return WatchedFile(path, parse_plain)


def _rules_in(claude: Path) -> WatchedTree:
    return WatchedTree(claude / "rules", lambda name: name.endswith(".md"))
