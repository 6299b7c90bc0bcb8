"""Finds the pending changes that have been committed, which no longer need review."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from keel.changes.current import FILE_ERRORS, Content, read_saved
from keel.changes.git_versions import read_committed
from keel.changes.merge import Part
from keel.changes.reviewing.file_diff import diff_file
from keel.changes.reviewing.file_history import FileHistory
from keel.store.change_types import GitHead, Marks
from keel.store.contents import Contents


@dataclass
class Committed:
    marks: dict[int, Marks] = field(default_factory=dict)
    """The new marks of the changes that HEAD contains."""
    on_another_branch: set[Part] = field(default_factory=set)
    """Parts of changes made on another branch, whose lines are different on this one."""


def find_committed(
    root: Path, head: GitHead, histories: Iterable[FileHistory], contents: Contents
) -> Committed:
    """Compare the changes that are older than HEAD with its files. This runs in a thread."""
    older = [
        earlier
        for history in histories
        if (earlier := history.only(lambda change: _commit(change.details.head) != head.commit))
    ]
    by_commit: dict[str | None, list[Path]] = defaultdict(list)
    for history in older:
        by_commit[_commit(history.changes[0].details.head)].append(history.path)
    then = {
        path: content
        for commit, paths in by_commit.items()
        for path, content in read_committed(root, commit, paths).items()
    }
    now, committed = read_committed(root, head.commit, list(then)), Committed()
    for history in older:
        first, last = history.changes[0], history.changes[-1]
        # With no earlier commit to compare with, a deletion shows as no difference.
        is_bare_deletion = last.after is None and _commit(first.details.head) is None
        if is_bare_deletion or now[history.path].version != then[history.path].version:
            _compare(history, now[history.path], head, contents, committed)
    return committed


def _compare(
    history: FileHistory, at_head: Content, head: GitHead, contents: Contents, committed: Committed
) -> None:
    try:
        saved = read_saved(history.path)
    except FILE_ERRORS:
        return
    is_clean = saved.resembles(at_head) and _is_executable(saved) == _is_executable(at_head)
    # Git keeps one bit of the mode, and may convert line endings or keep the bytes elsewhere.
    diff = diff_file(history, saved if is_clean else at_head, contents, {"pending"})
    intact_on_disk = {
        part
        for hunk in ([] if is_clean else diff_file(history, saved, contents, {"pending"}).hunks)
        if not hunk.is_conflict
        for part in hunk.parts
    }
    made_on = history.changes[-1].details.head
    is_same_branch = made_on is None or made_on.name == head.name
    kept: list[Part] = []
    for hunk in diff.hunks:
        if not hunk.is_conflict:
            kept += hunk.parts
        elif intact_on_disk.isdisjoint(hunk.parts):  # Its lines were edited before the commit.
            if is_same_branch:
                kept += hunk.parts
            else:
                committed.on_another_branch.update(hunk.parts)
    committed.marks |= diff.marks_after(kept, "kept")


def _commit(head: GitHead | None) -> str | None:
    return head.commit if head else None


def _is_executable(content: Content) -> bool:
    return bool(content.version and (content.version.mode or 0) & 0o100)
