"""The deny and ask rules of folders other than the project's own, read when a path leads there."""

from dataclasses import dataclass
from pathlib import Path

from keel.config.loading import watchable
from keel.config.restrictions import Restrictions, has_settings
from keel.permissions.rules import Rules, rules_in
from keel.workspace.disk import Stamp, stamp


@dataclass(frozen=True, slots=True)
class _Cached:
    rules: Rules
    errors: str
    stamps: dict[Path, Stamp | None]


class FolderRules:
    def __init__(self) -> None:
        self._cache: dict[Path, _Cached] = {}

    def of(self, folder: Path) -> tuple[Rules, str]:
        """Return the folder's rules, and a message for those that cannot be enforced."""
        if not has_settings(folder):
            return Rules(), ""
        cached = self._cache.get(folder)
        if not cached or any(stamp(path) != known for path, known in cached.stamps.items()):
            found = Restrictions()
            found.add_folder(folder)
            cached = self._cache[folder] = _Cached(
                Rules(tightening=tuple(r for rules in found.rulesets for r in rules_in(rules))),
                "\n".join(map(str, found.findings)),
                {path: stamp(path) for path in map(watchable, found.watched)},
            )
        return cached.rules, cached.errors
