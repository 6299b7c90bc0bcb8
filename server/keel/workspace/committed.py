"""Hunks that the user has committed count as kept. git is only ever read."""

from pathlib import Path

from msgspec.structs import replace

from keel.workspace.disk import stamp
from keel.workspace.encoding import BOM
from keel.workspace.folders import repository_root
from keel.workspace.git import GitError, git, git_folder
from keel.workspace.journal import Track
from keel.workspace.regions import followed, kept_where


class Committed:
    def __init__(self) -> None:
        self._texts: dict[Path, tuple[object, str]] = {}

    async def text_since(self, path: Path, since: float) -> str | None:
        """The file's text at HEAD, if HEAD has moved since then; empty if it is not there."""
        if (root := repository_root(path.parent)) is None:
            return None
        reflog = git_folder(root) / "logs" / "HEAD"
        if (moved := stamp(reflog)) is None or reflog.stat().st_mtime < since:
            return None
        if self._texts.get(path, (None,))[0] != moved:
            try:
                text = await git(
                    root, "cat-file", "blob", f"HEAD:{path.relative_to(root).as_posix()}"
                )
            except GitError:
                text = ""
            self._texts[path] = moved, text.removeprefix(BOM)
        return self._texts[path][1]


def with_committed_kept(track: Track, committed: str | None) -> Track:
    if committed is None:
        return track
    text = track.text or ""
    if "\r\n" in text:  # What git printed came with LF.
        committed = committed.replace("\n", "\r\n")
    there = followed(track.regions, text, committed)
    ids = {
        region.id
        for region in there
        # A deletion is committed only if the lines are not right beside its place.
        if region.is_intact(committed)
        and (
            region.new
            or not region.old
            or region.old not in _around(committed, region.start, len(region.old))
        )
    }
    return replace(track, regions=kept_where(track.regions, lambda region: region.id in ids))


def _around(text: str, position: int, reach: int) -> str:
    return text[max(position - reach, 0) : position + reach]
