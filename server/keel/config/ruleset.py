"""One `permission` setting, and where it holds."""

from dataclasses import dataclass
from pathlib import Path

from keel.config.jsonc import KeyPath
from keel.config.layer import SettingsLayer
from keel.config.settings import Permission


@dataclass(frozen=True, slots=True)
class Ruleset:
    permission: Permission
    origin: str
    """The file that it is from."""
    agent: str | None = None
    """None if it is for every agent."""
    base: Path | None = None
    """The folder that the file configures. Relative patterns also start there."""
    is_exception: bool = False
    """These are an agent's trusted rules, which may lift the general rules of the same file."""


def make_ruleset(layer: SettingsLayer, holder: KeyPath, permission: Permission) -> Ruleset:
    """`holder` is the place of the object that has it: the top, or an agent."""
    base = layer.base.parent if layer.base.name in (".keel", ".opencode") else layer.base
    return Ruleset(permission, str(layer.path), str(holder[-1]) if holder else None, base)
