"""Follows the folders that scans do not enter, such as `node_modules` and `.git`, through moves."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from keel.birth_time import birth_time_ns
from keel.changes.file_identity import folder_digest, is_left_out_folder
from keel.changes.ignore_rules import CACHE_FOLDERS
from keel.changes.scanning.differences import Difference
from keel.changes.scanning.scanner import VERSION_CONTROL_FOLDERS
from keel.store.change_types import Version


@dataclass
class LeftOutChanges:
    moves: list[Difference] = field(default_factory=list)
    destinations: dict[Path, Path] = field(default_factory=dict)
    """Where each moved folder is now."""
    deleted: list[Path] = field(default_factory=list)
    others: list[Difference] = field(default_factory=list)
    """The differences that do not concern these folders."""


def follow_left_out(differences: list[Difference]) -> LeftOutChanges:
    """Only a move is recorded, so undo never deletes or writes such a folder."""
    found = LeftOutChanges()
    gone = {
        d.before.digest: d
        for d in differences
        if d.before and _is_left_out(d.path, d.before) and d.path.name not in CACHE_FOLDERS
        if not _is_left_out(d.path, d.after)
    }
    sources: dict[Path, Path] = {}
    for new in differences if gone else ():
        if new.before is None and (old := gone.pop(_identity(new), None)):
            sources[new.path], found.destinations[old.path] = old.path, new.path
    found.deleted = sorted(old.path for old in gone.values() if old.path.name != ".git")
    for difference in differences:
        path, before, after = difference.path, difference.before, difference.after
        top = next((p for p in (path, *path.parents) if p in sources), None) if sources else None
        if top and path.name not in CACHE_FOLDERS:
            found.moves += _as_moved(difference, sources[top] / path.relative_to(top))
        elif not (_is_left_out(path, before) or _is_left_out(path, after)):
            found.others.append(difference)
        else:
            before, after = (None if _is_left_out(path, v) else v for v in (before, after))
            if before or after:
                found.others.append(replace(difference, before=before, after=after))
    return found


def _as_moved(new: Difference, source: Path) -> Iterator[Difference]:
    """If scans enter the folder at its new place, each file in it has a move of its own."""
    new = replace(new, is_ignored=False)
    if new.after and new.after.kind == "folder":
        yield replace(new, path=source, before=new.after, after=None)
        yield new
    else:
        yield replace(new, before=new.after, moved_from=source)


def _is_left_out(path: Path, version: Version | None) -> bool:
    return bool(version) and (is_left_out_folder(version) or path.name in VERSION_CONTROL_FOLDERS)


def _identity(new: Difference) -> str:
    if new.after and new.after.kind == "folder":
        with suppress(OSError):
            return folder_digest(os.lstat(new.path).st_ino, birth_time_ns(new.path))
    return new.after.digest if new.after else ""
