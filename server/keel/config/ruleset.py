"""Defines one `permission` setting, with the file and agent that it belongs to."""

from dataclasses import dataclass
from pathlib import Path

from keel.config.jsonc import KeyPath
from keel.config.layer import SettingsLayer
from keel.config.settings import Permission


@dataclass(frozen=True, slots=True)
class Ruleset:
    permission: Permission
    origin: str
    """The file that the rules come from."""
    agent: str | None = None
    """The agent that the rules are for, or None for every agent."""
    base: Path | None = None
    """The folder that the file configures. Relative patterns also start there."""
    is_exception: bool = False
    """True for an agent's trusted rules, which may override the same file's general rules."""


def make_ruleset(layer: SettingsLayer, owner: KeyPath, permission: Permission) -> Ruleset:
    """Build a ruleset. `owner` is the key path of its object: the top level, or an agent."""
    base = layer.base.parent if layer.base.name in (".keel", ".opencode") else layer.base
    return Ruleset(permission, str(layer.path), str(owner[-1]) if owner else None, base)
