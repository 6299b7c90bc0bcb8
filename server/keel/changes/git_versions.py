"""Reads files as a commit has them. Nothing here writes to git."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from keel.changes.current import Content
from keel.store.change_types import Version
from keel.store.contents import content_digest
from keel.workspace.git import GitError, query_git

_MAX_NAMED_PATHS = 100
_LINK_MODE, _EXECUTABLE_MODE = b"120000", b"100755"
_LFS_POINTER = b"version https://git-lfs"


def read_committed(root: Path, commit: str | None, paths: Collection[Path]) -> dict[Path, Content]:
    """Return each path's content at a commit. Modes only say whether a file is executable."""
    contents = dict.fromkeys(paths, Content())
    if not (commit and paths):
        return contents
    names = {os.fsencode(path.relative_to(root).as_posix()): path for path in paths}
    named = map(os.fsdecode, names) if len(names) <= _MAX_NAMED_PATHS else ()
    with suppress(GitError):
        blobs = []
        for line in query_git(root, "ls-tree", "-rz", commit, "--", *named).split(b"\0")[:-1]:
            fields, _, name = line.partition(b"\t")
            mode, kind, id = fields.split()
            if name in names and kind == b"blob":
                blobs.append((names[name], mode, id))
        output = query_git(
            root, "cat-file", "--batch", input=b"".join(id + b"\n" for _, _, id in blobs)
        )
        position = 0
        for path, mode, _ in blobs:
            start = output.index(b"\n", position) + 1
            if not (size := output[position:start].split()[-1]).isdigit():
                position = start  # A partial clone lacks the object.
                continue
            contents[path] = _content(output[start : start + int(size)], mode)
            position = start + int(size) + 1
    return contents


def changed_paths(root: Path, old: str | None, new: str) -> set[Path]:
    """Return the files that differ between two commits, or all of them if there is no `old`."""
    command, commits = ("diff-tree", [old, new]) if old else ("ls-tree", [new])
    with suppress(GitError):
        names = query_git(root, command, "-r", "-z", "--name-only", *commits)
        return {root / os.fsdecode(name) for name in names.split(b"\0") if name}
    return set()


def _content(data: bytes, mode: bytes) -> Content:
    if mode == _LINK_MODE:
        return Content(Version(content_digest(data), kind="link"), data)
    file_mode = 0o755 if mode == _EXECUTABLE_MODE else 0o644
    if data.startswith(_LFS_POINTER) and b"\noid sha256:" in data:
        digest = data.partition(b"\noid sha256:")[2][:64].decode("ascii", "replace")
        return Content(Version(digest, file_mode))
    return Content.of_file(data, file_mode)
