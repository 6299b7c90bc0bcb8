"""Reads the deny and ask rules of files whose other settings Keel does not use.

These rules only ever make a decision stricter, so they need no trust.
"""

import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from keel.config.claude import read_claude_settings
from keel.config.findings import Finding
from keel.config.layer import DROPPED, Json, SettingsLayer, read_settings_text, without_dropped
from keel.config.opencode import objects_with_permissions, translate_opencode
from keel.config.ruleset import Ruleset, make_ruleset
from keel.config.trust_filter import assume_strictest_actions
from keel.config.validation import validate_layer, validate_rules

KEEL_NAMES = ("keel.json", "keel.jsonc")
OPENCODE_NAMES = ("opencode.json", "opencode.jsonc")
_CLAUDE_NAMES = ("settings.json", "settings.local.json")
_SETTINGS_FOLDERS = {".keel": KEEL_NAMES, ".opencode": OPENCODE_NAMES, ".claude": _CLAUDE_NAMES}


@dataclass
class Restrictions:
    rulesets: list[Ruleset] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    watched: list[Path] = field(default_factory=list)
    """The rules must be read again when one of these paths changes or is created."""
    already_read: set[Path | None] = field(default_factory=set)

    def add_folder(self, folder: Path, workspace: Path | None = None) -> None:
        """Add every settings file of `folder`. Report unused keys only if `workspace` is given."""
        for name in (*KEEL_NAMES, *OPENCODE_NAMES):
            self.add_file(folder / name)
        for name, files in _SETTINGS_FOLDERS.items():
            if not os.path.lexists(folder / name):
                self.watched.append(folder / name)
            elif name == ".claude":
                shared, local = (folder / name / file for file in files)
                self.add_claude(shared, [folder], folder, is_quiet=workspace is None)
                self.add_claude(local, [folder, workspace or folder], folder, workspace is None)
            else:
                for file in files:
                    self.add_file(folder / name / file)

    def add_above(self, root: Path) -> None:
        """Add the folders above a repository, such as the one that has it as a submodule."""
        above = list(root.parents)
        if main := _main_checkout(root):
            # A worktree has its own copy of the shared files, but not of the local one.
            self.add_claude(main / ".claude" / _CLAUDE_NAMES[1], [root], root, is_quiet=True)
            above = [folder for folder in above if not folder.is_relative_to(main)]
        for folder in above:
            self.add_folder(folder)

    def add_machine(self, workspace: Path) -> None:
        """Add the user's Claude Code settings, an administrator's, and those in variables."""
        home = Path.home()
        configured = Path(os.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude")
        for folder in (home / ".claude", configured):
            for name in _CLAUDE_NAMES:
                self.add_claude(folder / name, [folder])
        claude, opencode = managed_folders()
        self.watched.append(extras := claude / "managed-settings.d")
        for path in (claude / "managed-settings.json", *sorted(extras.glob("*.json"))):
            self.add_claude(path, [claude, workspace])
        # OpenCode reads its usual folder as well as the one in OPENCODE_CONFIG_DIR.
        default_folder = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "opencode")
        folders = (default_folder, home / ".opencode", opencode)
        paths = [folder / name for folder in folders for name in OPENCODE_NAMES]
        if config_file := os.environ.get("OPENCODE_CONFIG"):
            paths.append(workspace / config_file)
        for path in paths:
            if self.add_file(path):
                self._note(str(path), "Only its deny and ask rules are used.")
        for name, template in (
            ("OPENCODE_CONFIG_CONTENT", "{}"),
            ("OPENCODE_PERMISSION", '{{"permission": {}}}'),
        ):
            if text := os.environ.get(name):
                layer = SettingsLayer(Path(f"${name}"), workspace, only_rules=True)
                layer.read(template.format(text))
                self.add_layer(layer)
                self._note(f"${name}", "Only its deny and ask rules are used.")
        for name in sorted(os.environ):
            if name.startswith("OPENCODE_DISABLE_"):
                self._note(f"${name}", "Keel does not use this variable.")

    def add_file(self, path: Path) -> bool:
        """Add a file in Keel's or OpenCode's format. Return whether it exists and is new."""
        if is_new := self._is_new(path):
            layer = SettingsLayer(path, path.parent, only_rules=True)
            layer.read()
            self.add_layer(layer)
        return is_new

    def add_values(self, values: Json, workspace: Path) -> None:
        """Add settings that the editor gave in a place where their other keys are not used."""
        layer = SettingsLayer(None, workspace, only_rules=True)
        layer.set_data(values)
        self.add_layer(layer)

    def add_layer(self, layer: SettingsLayer) -> None:
        translate_opencode(layer)
        validate_layer(layer)
        validate_rules(layer)
        self.findings += [finding for finding in layer.findings if finding.blocks]
        for keys, owner in objects_with_permissions(layer.data):
            if (rules := without_dropped(owner.get("permission", DROPPED))) is not DROPPED:
                self.rulesets.append(make_ruleset(layer, keys, assume_strictest_actions(rules)))

    def add_claude(
        self, path: Path, anchors: list[Path], base: Path | None = None, is_quiet: bool = False
    ) -> None:
        if self._is_new(path):
            rulesets, findings = read_claude_settings(path, list(dict.fromkeys(anchors)), base)
            self.rulesets += rulesets
            self.findings += [finding for finding in findings if finding.blocks or not is_quiet]

    def _is_new(self, path: Path) -> bool:
        self.watched.append(path)
        # This is also false for a link to nothing, and in a folder that the user cannot enter.
        is_new = path not in self.already_read and os.path.exists(path)  # noqa: PTH110
        self.already_read.add(path)
        return is_new

    def _note(self, origin: str, message: str) -> None:
        self.findings.append(Finding(origin, message, level="info"))


def managed_folders() -> tuple[Path, Path]:
    """Return where an administrator puts the settings of Claude Code, and of OpenCode."""
    if sys.platform == "win32":
        programs = os.environ.get("PROGRAMFILES", r"C:\Program Files")
        data = os.environ.get("PROGRAMDATA", r"C:\ProgramData")
        return Path(programs, "ClaudeCode"), Path(data, "opencode")
    if sys.platform == "darwin":
        support = Path("/Library/Application Support")
        return support / "ClaudeCode", support / "opencode"
    return Path("/etc/claude-code"), Path("/etc/opencode")


def has_settings(folder: Path) -> bool:
    """True if `folder` has a settings file or a folder for one, without listing it."""
    names = (*KEEL_NAMES, *OPENCODE_NAMES, *_SETTINGS_FOLDERS)
    return any(os.access(f"{folder}{os.sep}{name}", os.F_OK) for name in names)


def _main_checkout(root: Path) -> Path | None:
    with suppress(OSError):
        text = read_settings_text(root / ".git")
        link = re.fullmatch(r"gitdir: (.*)/\.git/worktrees/[^/]+\s*", text)
        return (root / link[1]).resolve() if link else None
    return None
