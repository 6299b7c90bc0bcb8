"""Detects a repository that makes git run a program, as one from an unpacked archive can."""

import os
import re
from collections.abc import Callable
from pathlib import Path

# Names are as `git config --list` prints them, each followed by its value on the next line.
_RUNS = re.compile(
    r"(core\.(fsmonitor|pager)|pager\..*|filter\..*|diff\.(external|.*\.(textconv|command))"
    r"|merge\..*\.driver|gpg\.(.*\.)?program|hook\..*"
    # A partial clone fetches what it lacks, by whatever means its settings name.
    r"|extensions\.partialclone|remote\..*\.(promisor|partialclonefilter))(\n|\Z)"
)
_HARMLESS = re.compile(
    r"(core\.fsmonitor|pager\..*|filter\..*\.required)\n(true|false)"
    r"|filter\.lfs\.\w+\ngit-lfs (filter-process|(clean|smudge) -- %f)"
)
_SUBMODULE = re.compile(r"\x00160000 [^\t]*\t([^\x00]*)")


def repository_runs_programs(root: Path, run_git: Callable[[Path, list[str]], str]) -> bool:
    """True if the repository's own config or hooks run a program. Global config is trusted."""
    listed = run_git(root, ["config", "--list", "--show-scope", "-z"]).split("\0")
    for scope, setting in zip(listed[::2], listed[1::2], strict=False):
        is_local = scope in ("local", "worktree")
        if is_local and _RUNS.match(setting) and not _HARMLESS.fullmatch(setting):
            return True
    # Even `git status` may write the index.
    places = run_git(
        root, ["rev-parse", "--show-toplevel", "--git-path", "hooks/post-index-change"]
    )
    top, _, hook = places.removesuffix("\n").partition("\n")
    if not (os.path.exists(top) and root.samefile(top)) or os.path.lexists(root / hook):  # noqa: PTH110 - never raises
        return True
    submodules = _SUBMODULE.findall("\0" + run_git(root, ["ls-files", "--stage", "-z"]))
    return any(
        repository_runs_programs(root / name, run_git)
        for name in submodules
        if os.path.lexists(root / name / ".git")
    )
