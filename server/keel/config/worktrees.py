"""Finds the git worktrees of a repository, which share trust, approvals and memory."""

import os
from contextlib import suppress
from pathlib import Path

_MAX_LINK_BYTES = 4096


def in_all_worktrees(folder: Path) -> list[Path]:
    """Return the paths that stand for `folder` in its repository's worktrees, itself included.

    The first is in the main worktree, and new data is stored under it. The others have to be
    read too, because Keel 0.2 stored data under each worktree's own path.
    """
    root = _root(folder)
    if root is None or (common := _common_git_folder(root)) is None:
        return [folder]
    linked = (_read_link(file).parent for file in sorted(common.glob("worktrees/*/gitdir")))
    roots = [common.parent if common.name == ".git" else common]
    roots += [worktree for worktree in linked if _common_git_folder(worktree) == common]
    places = {worktree / folder.relative_to(root): worktree for worktree in roots}
    # In another worktree, the same path may belong to a nested repository.
    shared = [place for place, worktree in places.items() if worktree in (common, _root(place))]
    return list(dict.fromkeys([*shared, folder]))


def _root(folder: Path) -> Path | None:
    upwards = (folder, *folder.parents)
    return next((above for above in upwards if os.path.lexists(above / ".git")), None)


def _common_git_folder(root: Path) -> Path | None:
    """Return the git folder that the worktree at `root` shares with the others.

    Any folder can hold a `.git` that points at a trusted repository, so it counts only if the
    repository points back. For the same reason `commondir`, which could be forged, is not read.
    """
    marker = Path(os.path.realpath(root), ".git")
    if os.path.islink(marker):  # noqa: PTH114 - unlike pathlib's, it never raises
        return None
    if os.path.isdir(marker):  # noqa: PTH112
        return marker
    git_folder = _read_link(marker)
    common = git_folder.parent.parent
    is_registered = (
        git_folder.parent.name == "worktrees" and _read_link(git_folder / "gitdir") == marker
    )
    # Without HEAD, a folder in a project's own `worktrees` folder could vouch for itself.
    return common if is_registered and (common / "HEAD").is_file() else None


def _read_link(file: Path) -> Path:
    """Return the real path that one of git's link files names, or the file itself if none."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as opened:
                line = os.fsdecode(opened.readline(_MAX_LINK_BYTES).strip())
            return Path(os.path.realpath(file.parent / line.removeprefix("gitdir: ")))
    return file
