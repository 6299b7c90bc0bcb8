"""Hunks that the user has committed count as kept. git is only ever read."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from keel.changes.journal import FileChanges
from keel.changes.regions import keep_regions, rebase_regions, revert_regions, walk_regions
from keel.workspace.disk import file_stamp
from keel.workspace.encoding import BOM
from keel.workspace.folders import repository_root
from keel.workspace.git import GitError, reflog_path, run_git


@dataclass(frozen=True, slots=True)
class HeadVersion:
    text: str
    """Empty if the file is not there."""
    since: float


class CommitTracker:
    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, HeadVersion]] = {}

    async def at_head(self, path: Path, track: FileChanges) -> HeadVersion | None:
        """None unless HEAD has moved since one of the track's changes."""
        if (root := repository_root(path.parent)) is None:
            return None
        reflog = reflog_path(root)
        if (moved := file_stamp(reflog)) is None:
            return None
        since = reflog.stat().st_mtime
        if all(region.kept or region.at > since for region in walk_regions(track.regions)):
            return None
        if path not in self._known or self._known[path][0] != moved:
            name = path.relative_to(root).as_posix()
            try:
                text = await run_git(root, "cat-file", "blob", f"HEAD:{name}")
            except GitError:
                text = ""
            self._known[path] = moved, HeadVersion(text.removeprefix(BOM), since)
        return self._known[path][1]


def keep_committed_regions(track: FileChanges, head: HeadVersion | None) -> FileChanges:
    if head is None:
        return track
    text, earlier, _ = revert_regions(track.regions, track.text or "", lambda r: r.at > head.since)
    committed = head.text.replace("\n", "\r\n") if "\r\n" in text else head.text
    there = rebase_regions(earlier, text, committed)
    ids = {each.id for each in there if each.at <= head.since and each.is_intact(committed)}
    return replace(track, regions=keep_regions(track.regions, lambda region: region.id in ids))
