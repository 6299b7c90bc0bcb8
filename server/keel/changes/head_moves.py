"""Tells what a checkout, pull or rebase brought from what a command did itself."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec.structs import replace as replace_field

from keel.changes.current import Content
from keel.changes.differences import Difference
from keel.changes.git_versions import read_committed
from keel.store.change_types import GitHead, Version
from keel.store.contents import Contents, MissingContentError
from keel.workspace.git import reflog_since


@dataclass(frozen=True, slots=True)
class HeadMove:
    root: Path
    old: GitHead
    new: GitHead | None
    """None if the repository has been deleted."""

    @property
    def only_committed(self) -> bool:
        entries = reflog_since(self.root, self.old.reflog_size).splitlines()
        actions = [entry.partition("\t")[2] for entry in entries]
        # A branch that is created in place leaves the files as they are.
        moving = [a for e, a in zip(entries, actions, strict=True) if len(set(e.split()[:2])) > 1]
        return bool(moving) and all(
            action.startswith("commit") and not action.startswith("commit (merge)")
            for action in moving
        )

    def describe(self) -> str:
        """Complete a sentence whose subject is the command."""
        if self.new is None:
            return f"deleted the git repository of {self.root.name}, which Keel cannot bring back."
        action = "made a commit" if self.only_committed else "moved HEAD"
        before = f" Before it, HEAD was at {self.old.commit[:10]}." if self.old.commit else ""
        return f"{action} in {self.root.name}, which undo does not take back.{before}"


def follow_repositories(moves: list[HeadMove], destinations: Mapping[Path, Path]) -> list[HeadMove]:
    """A repository whose `.git` has been moved was neither deleted nor created."""
    by_root = {move.root: move for move in moves}
    for source, destination in destinations.items():
        old = by_root.pop(source.parent, None) if source.name == ".git" else None
        if old and destination.name == ".git" and (new := by_root.get(destination.parent)):
            by_root[new.root] = replace(new, old=old.old)
    return list(by_root.values())


def subtract_checkout(
    move: HeadMove, differences: list[Difference], contents: Contents
) -> Iterator[tuple[Difference, bool]]:
    """Yield what git does not account for, and whether it overwrote uncommitted work."""
    assert move.new
    paths = [difference.path for difference in differences]
    old = read_committed(move.root, move.old.commit, paths)
    new = read_committed(move.root, move.new.commit, paths)
    for difference in differences:
        path, before, after = difference.path, difference.before, difference.after
        if "folder" in (before and before.kind, after and after.kind):
            continue
        was_clean = _is_as_committed(before, old[path], contents)
        is_tracked = bool(old[path].version or new[path].version)
        if is_tracked and _is_as_committed(after, new[path], contents):
            if not was_clean:
                yield difference, True
        elif old[path].version == new[path].version:
            yield difference, False
        elif was_clean:  # The command changed the file after git had replaced it.
            yield replace(difference, before=_stored(new[path], after, contents)), False
        else:
            yield difference, True


def _is_as_committed(version: Version | None, committed: Content, contents: Contents) -> bool:
    with suppress(MissingContentError):
        return committed.resembles(Content(version)) or committed.resembles(
            Content.stored(version, contents)
        )
    return bool(version and version.is_too_large and committed.version)


def _stored(committed: Content, later: Version | None, contents: Contents) -> Version | None:
    if committed.data is not None:
        contents.put(committed.data)
    if committed.version and later and later.kind == committed.kind:
        return replace_field(committed.version, mode=later.mode)
    return committed.version
