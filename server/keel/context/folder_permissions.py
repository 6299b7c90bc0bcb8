"""Reads the deny and ask rules of folders outside the project, when a path leads into one."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from keel.config.loading import path_to_watch
from keel.config.restrictions import Restrictions, has_settings
from keel.permissions.rules import PermissionRules, parse_ruleset
from keel.workspace.disk import FileStamp, file_stamp


@dataclass(frozen=True, slots=True)
class _Cached:
    rules: PermissionRules
    errors: str
    stamps: dict[Path, FileStamp | None]


class FolderPermissions:
    def __init__(self) -> None:
        self._cache: dict[Path, _Cached] = {}

    def for_folder(self, folder: Path) -> tuple[PermissionRules, str]:
        """Return the folder's rules, and a message for those that cannot be enforced."""
        if not has_settings(folder):
            return PermissionRules(), ""
        cached = self._cache.get(folder)
        if not cached or any(file_stamp(path) != stamp for path, stamp in cached.stamps.items()):
            restrictions = Restrictions()
            restrictions.add_folder(folder)
            rules = tuple(chain.from_iterable(map(parse_ruleset, restrictions.rulesets)))
            cached = self._cache[folder] = _Cached(
                PermissionRules(tightening=rules),
                "\n".join(map(str, restrictions.findings)),
                {path: file_stamp(path) for path in map(path_to_watch, restrictions.watched)},
            )
        return cached.rules, cached.errors
