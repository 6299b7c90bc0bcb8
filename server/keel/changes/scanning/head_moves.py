"""Tells what a checkout, pull or rebase brought from what a command did itself."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace as replace_field

from keel.changes.current import Content
from keel.changes.git_versions import changed_paths, read_committed
from keel.changes.merge import Rewinder, TextChange, parts_of
from keel.changes.scanning.differences import Difference
from keel.changes.text_forms import Text, restyler
from keel.store.change_types import GitHead, Version
from keel.store.contents import Contents, MissingContentError
from keel.workspace.git import reflog_since

_COMMITS_THE_FILES = re.compile(r"commit|[^:]*\(continue\):")
_GIT_PROGRAM = re.compile(r"(?<![a-z.])(?:git|gh|glab|jj)(?![a-z])")


class _Step(NamedTuple):
    old: str | None
    new: str
    is_commit: bool
    """True if it committed what was in the files, such as a resolved merge, and changed none."""


@dataclass(frozen=True, slots=True)
class HeadMove:
    root: Path
    old: GitHead
    new: GitHead | None
    """None if the repository has been deleted."""

    @property
    def is_new_repository(self) -> bool:
        return self.old == GitHead()

    @property
    def only_committed(self) -> bool:
        steps = self.steps()
        return bool(steps) and all(step.is_commit for step in steps)

    def steps(self) -> list[_Step]:
        """Return the moves that the reflog has, the oldest first."""
        steps = []
        for entry in reflog_since(self.root, self.old.reflog_size).splitlines():
            fields, _, action = entry.partition("\t")
            # A branch that is created in place leaves the files as they are.
            if len(set(ids := fields.split()[:2])) == 2:
                is_commit = bool(_COMMITS_THE_FILES.match(action))
                steps.append(_Step(ids[0] if ids[0].strip("0") else None, ids[1], is_commit))
        return steps

    def describe(self, command: str) -> str:
        """Complete a sentence whose subject is the command."""
        name = self.root.name
        if self.new is None:
            return f"deleted the git repository of {name}, which Keel cannot bring back."
        if self.is_new_repository:
            return f"made {name} a git repository or worktree, which undo does not take back."
        action = "made a commit" if self.only_committed else "moved HEAD"
        if not runs_git(command):
            action = f"ran while {'a commit was made' if self.only_committed else 'HEAD moved'}"
        before = f" Before it, HEAD was at {self.old.commit[:10]}." if self.old.commit else ""
        return f"{action} in {name}, which undo does not take back.{before}"


def runs_git(command: str) -> bool:
    """If this is false, it may have been the user who moved HEAD."""
    return bool(_GIT_PROGRAM.search(command))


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
    brought, undecided = _without_own_commits(move, new)
    came_or_went = (p for p in paths if bool(old[p].version) != bool(brought[p].version))
    made_by_git = {folder for path in came_or_went for folder in (path, *path.parents)}
    for difference in differences:
        path, before, after = difference.path, difference.before, difference.after
        if "folder" in (before and before.kind, after and after.kind):
            if path not in made_by_git:
                yield difference, False
            continue
        if path in undecided:
            yield difference, True
            continue
        was_clean = _is_as_committed(before, old[path], contents)
        is_tracked = bool(old[path].version or brought[path].version)
        is_clean = is_tracked and _is_as_committed(after, brought[path], contents)
        if old[path].version == brought[path].version:
            yield difference, is_clean and not was_clean
        elif was_clean:
            if not is_clean:  # The command changed the file as well as git.
                yield replace(difference, before=_stored(brought[path], after, contents)), False
        elif not (merged := _carried_over(before, old[path], brought[path], contents)):
            yield difference, True
        elif not _is_as_committed(after, merged, contents):
            yield replace(difference, before=_stored(merged, after, contents)), is_clean


def _without_own_commits(
    move: HeadMove, new: dict[Path, Content]
) -> tuple[dict[Path, Content], set[Path]]:
    """Return what git brought, and the paths where that cannot be told from the new commits."""
    brought, undecided = dict(new), set()
    for step in reversed(move.steps()):
        paths = changed_paths(move.root, step.old, step.new) & new.keys() if step.is_commit else ()
        before, after = (read_committed(move.root, id, paths) for id in (step.old, step.new))
        for path in paths:
            if merged := _merge(after[path], before[path], brought[path]):
                brought[path] = merged
            else:
                undecided.add(path)
    return brought, undecided


def _carried_over(
    uncommitted: Version | None, old: Content, new: Content, contents: Contents
) -> Content | None:
    """Return the file with both the uncommitted work and what git brought, as an autostash does."""
    with suppress(MissingContentError):
        return _merge(old, new, Content.stored(uncommitted, contents))
    return None


def _merge(old: Content, new: Content, target: Content) -> Content | None:
    """Make the change from `old` to `new` in `target`. None stands for a conflict."""
    if target.version == old.version or target.resembles(new):
        return new
    base, wanted, text = (Text.of(content.file_data) for content in (old, new, target))
    if not (base and wanted and text and target.version):
        return None
    if not base.encoding == wanted.encoding == text.encoding:
        return None
    restyle, rewinder = restyler(base, text), Rewinder(text.lines)
    versions = restyle(wanted.lines), restyle(base.lines)
    rewinder.take_back(TextChange(0, *versions, parts_of(*versions)))
    if any(reversal.is_conflict for reversal in rewinder.reversals):
        return None
    return Content.of_file(text.encode_lines(rewinder.lines), target.version.mode)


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
