"""Follows git's stash, since work that was popped from it exists only in the files."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from keel.changes.git_versions import changed_paths
from keel.store.change_records import ChangeRecords
from keel.store.change_types import Change, GitHead
from keel.workspace.git import common_git_folder


@dataclass(frozen=True, slots=True)
class StashEntry:
    commit: str
    paths: set[Path]
    is_dropped: bool
    """False if it has been added."""


def read_stashes(root: Path) -> tuple[str, ...]:
    with suppress(OSError):
        lines = (common_git_folder(root) / "logs/refs/stash").read_bytes().splitlines()
        return tuple(id.decode("ascii", "replace") for line in lines for id in line.split()[1:2])
    return ()


def changed_entries(root: Path, old: GitHead, new: GitHead) -> Iterator[StashEntry]:
    for id in sorted({*old.stashes} ^ {*new.stashes}):
        yield StashEntry(id, set(_paths_in(root, id)), id in old.stashes)


def stashed_paths(root: Path, since: float) -> Iterator[frozenset[Path]]:
    """Yield the paths that each entry holds, if it was made since that time."""
    log = common_git_folder(root) / "logs/refs/stash"
    with suppress(OSError, ValueError):
        if log.stat().st_mtime > since - 0.01:
            for line in log.read_bytes().splitlines():
                _, id, *_, seconds, _ = line.partition(b"\t")[0].split()
                if int(seconds) >= int(since):
                    yield _paths_in(root, id.decode())


@lru_cache(maxsize=16)
def _paths_in(root: Path, id: str) -> frozenset[Path]:
    untracked = changed_paths(root, None, f"{id}^3")
    return frozenset(changed_paths(root, f"{id}^", id) | untracked)


def holds_earlier_work(entry: StashEntry, change: Change, records: ChangeRecords) -> bool:
    """True if it was dropped, unless the same turn added it, which is undone along with that."""
    return entry.is_dropped and not any(
        file.details.stash == entry.commit and file.owner.author.turn == change.author.turn
        for file in records.files_of_session(change.author.session)
    )


def protect_applied(entry: StashEntry, records: ChangeRecords) -> None:
    """Keep undo from taking back an earlier `git stash apply`, now that its entry is gone."""
    records.update_files({
        file.id: replace(file.details, caveat="stash")
        for path in entry.paths
        for file in records.files_at(path, since=0)
        if "stash apply" in file.owner.details.title
        and not (file.details.caveat or file.details.stash)
    })  # fmt: skip
