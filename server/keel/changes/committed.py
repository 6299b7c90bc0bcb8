"""Marks the hunks that the user has committed as kept. It never writes to git."""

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
    """The file's text at HEAD, which is empty if HEAD does not have the file."""
    since: float


class CommitTracker:
    def __init__(self) -> None:
        self._cache: dict[Path, tuple[object, HeadVersion]] = {}

    async def at_head(self, path: Path, changes: FileChanges) -> HeadVersion | None:
        """Return the file at HEAD, or None unless HEAD has moved since a pending change."""
        if (root := repository_root(path.parent)) is None:
            return None
        reflog = reflog_path(root)
        if (reflog_stamp := file_stamp(reflog)) is None:
            return None
        since = reflog.stat().st_mtime
        if all(region.kept or region.at > since for region in walk_regions(changes.regions)):
            return None
        if path not in self._cache or self._cache[path][0] != reflog_stamp:
            name = path.relative_to(root).as_posix()
            try:
                text = await run_git(root, "cat-file", "blob", f"HEAD:{name}")
            except GitError:
                text = ""
            self._cache[path] = reflog_stamp, HeadVersion(text.removeprefix(BOM), since)
        return self._cache[path][1]


def keep_committed_regions(changes: FileChanges, head: HeadVersion | None) -> FileChanges:
    if head is None:
        return changes
    text, earlier, _ = revert_regions(
        changes.regions, changes.text or "", lambda r: r.at > head.since
    )
    committed = head.text.replace("\n", "\r\n") if "\r\n" in text else head.text
    in_commit = rebase_regions(earlier, text, committed)
    ids = {
        region.id for region in in_commit if region.at <= head.since and region.is_intact(committed)
    }
    return replace(changes, regions=keep_regions(changes.regions, lambda region: region.id in ids))
