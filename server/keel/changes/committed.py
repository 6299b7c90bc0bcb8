"""Hunks that the user has committed count as kept. git is only ever read."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from keel.changes.journal import Track
from keel.changes.regions import every, followed, kept_where, reversed_where
from keel.workspace.disk import stamp
from keel.workspace.encoding import BOM
from keel.workspace.folders import repository_root
from keel.workspace.git import GitError, git, reflog_of


@dataclass(frozen=True, slots=True)
class AtHead:
    text: str
    """Empty if the file is not there."""
    since: float


class Committed:
    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, AtHead]] = {}

    async def at_head(self, path: Path, track: Track) -> AtHead | None:
        """None unless HEAD has moved since one of the track's changes."""
        if (root := repository_root(path.parent)) is None:
            return None
        reflog = reflog_of(root)
        if (moved := stamp(reflog)) is None:
            return None
        since = reflog.stat().st_mtime
        if all(region.kept or region.at > since for region in every(track.regions)):
            return None
        if path not in self._known or self._known[path][0] != moved:
            name = path.relative_to(root).as_posix()
            try:
                text = await git(root, "cat-file", "blob", f"HEAD:{name}")
            except GitError:
                text = ""
            self._known[path] = moved, AtHead(text.removeprefix(BOM), since)
        return self._known[path][1]


def with_committed_kept(track: Track, head: AtHead | None) -> Track:
    if head is None:
        return track
    text, earlier, _ = reversed_where(track.regions, track.text or "", lambda r: r.at > head.since)
    committed = head.text.replace("\n", "\r\n") if "\r\n" in text else head.text
    there = followed(earlier, text, committed)
    ids = {each.id for each in there if each.at <= head.since and each.is_intact(committed)}
    return replace(track, regions=kept_where(track.regions, lambda region: region.id in ids))
