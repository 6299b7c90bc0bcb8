"""Makes git take a tracked file that the sandbox hides for unchanged, with skip-worktree bits."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from keel.locations import ensure_private_folder
from keel.workspace.disk import file_stamp
from keel.workspace.folders import is_within
from keel.workspace.git import GitError, git_folder, query_git, read_git_config

_JOURNAL = "keel-skipped"
_MAX_NAMED_PATHS = 200


def marked_index(root: Path, hidden: Collection[Path], folder: Path) -> Path | None:
    """Return a copy of the index that has the bits, or None if git tracks nothing hidden."""
    if not (names := _unmarked_names(root, hidden)):
        return None
    index = git_folder(root) / "index"
    prefix = f"index-{_digest(root)}-"
    copy = folder / f"{prefix}{_digest((names, file_stamp(index, settled=False)))}"
    if not copy.exists():
        draft = ensure_private_folder(folder) / f"draft-{uuid.uuid4().hex}"
        try:
            shutil.copy2(index, draft)  # Git compares the index's time with those of the files.
            _update_index(root, "--skip-worktree", names, draft)
        except (OSError, GitError):
            draft.unlink(missing_ok=True)
            return None
        for old in folder.glob(f"{prefix}*"):
            old.unlink(missing_ok=True)
        draft.replace(copy)
    return copy


def mark(root: Path, hidden: Collection[Path]) -> Path | None:
    """Set the bits in the real index. Return a journal for `unmark`, which outlives a crash."""
    if not (names := _unmarked_names(root, hidden)):
        return None
    journal = git_folder(root) / "info" / f"{_JOURNAL}.{os.getpid()}.{uuid.uuid4().hex}"
    journal.parent.mkdir(exist_ok=True)
    journal.write_bytes(b"\0".join(names))
    with suppress(GitError):  # The command's own git then reports what is wrong with the index.
        _update_index(root, "--skip-worktree", names)
    return journal


def unmark(root: Path, journal: Path) -> None:
    """If the index is locked, the journal is left for `unmark_abandoned`."""
    try:
        listed = query_git(root, "ls-files", "-z", "-t").split(b"\0")
        marked = {line[2:] for line in listed if line.startswith(b"S ")}
        _update_index(root, "--no-skip-worktree", marked & {*journal.read_bytes().split(b"\0")})
        journal.unlink()
    except (OSError, GitError):
        with suppress(OSError):
            journal.rename(journal.with_name(f"{_JOURNAL}.ended{journal.suffix}"))


def unmark_abandoned(root: Path) -> None:
    for journal in (git_folder(root) / "info").glob(f"{_JOURNAL}.*.*"):
        try:
            os.kill(int(journal.name.split(".")[1]), 0)
        except (OSError, ValueError):
            unmark(root, journal)


def _unmarked_names(root: Path, hidden: Collection[Path]) -> tuple[bytes, ...]:
    inside = frozenset(path for path in hidden if is_within(path, [root]))
    if not inside:
        return ()
    return _list_unmarked(root, inside, file_stamp(git_folder(root) / "index", settled=False))


@lru_cache(maxsize=16)
def _list_unmarked(root: Path, paths: frozenset[Path], index_stamp: object) -> tuple[bytes, ...]:
    named = map(str, paths) if len(paths) <= _MAX_NAMED_PATHS else ()
    with suppress(GitError):
        listed = query_git(root, "ls-files", "-z", "-t", "--", *named).split(b"\0")
        files = {line[2:]: root / os.fsdecode(line[2:]) for line in listed if line[:2] == b"H "}
        return tuple(n for n, path in files.items() if not paths.isdisjoint([path, *path.parents]))
    return ()


def _update_index(
    root: Path, option: str, names: Collection[bytes], index: Path | None = None
) -> None:
    # Writing an index can run a filter, whose script a command may have changed.
    keys = {entry.key for entry in read_git_config(root) if entry.key.startswith("filter.")}
    options = [word for key in sorted(keys) for word in ("-c", f"{key}=")]
    arguments = *options, "update-index", option, "-z", "--stdin"
    query_git(root, *arguments, input=b"".join(name + b"\0" for name in names), index=index)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
