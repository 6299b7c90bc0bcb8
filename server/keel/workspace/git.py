"""What Keel needs of git: where HEAD is, and a way to run it unattended."""

import asyncio
import os
import re
import subprocess
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from keel.execution.local import OWN_CONSOLE
from keel.execution.watchdog import Watchdog
from keel.locations import find_program

_HEAD = re.compile(r"ref: (refs/\S+)|([0-9a-f]{40}|[0-9a-f]{64})", re.ASCII)
_REFTABLE_PLACEHOLDER = "refs/heads/.invalid"
_LONGEST_LINE = 4096

_UNATTENDED = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "LC_ALL": "C",
}
# Set when Keel is started from a hook, and would point git at the user's own repository.
_OF_ANOTHER_REPOSITORY = frozenset(
    {"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"}
)
# A reflog would keep the address, which may hold a password.
_OPTIONS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.logAllRefUpdates=false")


class GitError(Exception):
    """The message is git's own, and may quote its arguments."""


def read_head(root: Path) -> str | None:
    """A full name such as `refs/heads/main`, or the commit's id where HEAD is detached.

    None if the file does not tell, as in a repository that keeps its refs in a reftable.
    """
    found = _HEAD.fullmatch(_first_line(git_folder(root) / "HEAD"))
    return (found[1] or found[2]) if found and found[1] != _REFTABLE_PLACEHOLDER else None


def git_folder(root: Path) -> Path:
    link = _first_line(root / ".git")  # A worktree or a submodule has a file there.
    return root / (link.removeprefix("gitdir: ") or ".git")


def reflog_path(root: Path) -> Path:
    return git_folder(root) / "logs" / "HEAD"


def has_branched(root: Path, old: str, new: str, offset: int) -> bool:
    """Whether the reflog, from `offset` on, has a switch between these that kept the commit."""
    names = (re.escape(head.removeprefix("refs/heads/")) for head in (old, new))
    switch = r"(?m)^(\w+) \1 .*\tcheckout: moving from {} to {}$".format(*names)
    with suppress(OSError):
        return bool(re.search(switch, os.fsdecode(reflog_path(root).read_bytes()[offset:])))
    return False


def is_bare_repository(folder: Path) -> bool:
    return bool(_first_line(folder / "HEAD")) and (folder / "objects").is_dir()


async def run_git(folder: Path, *arguments: str) -> str:
    """Returns what it printed. It asks nothing, runs no hook, and does not outlive a cancel."""
    inherited = {key: os.environ[key] for key in os.environ.keys() - _OF_ANOTHER_REPOSITORY}
    try:
        process = subprocess.Popen(
            [find_program("git"), *_OPTIONS, *arguments],
            cwd=folder,
            env=inherited | _UNATTENDED,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Also takes away the terminal, on which ssh would ask.
            creationflags=OWN_CONSOLE,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    talking = asyncio.get_running_loop().run_in_executor(None, process.communicate)
    with Watchdog() as tether:
        tether.watch(-process.pid)
        try:
            printed, complaint = await asyncio.shield(talking)
        except asyncio.CancelledError:
            tether.signal_group(process.pid, "SIGKILL")
            process.wait()
            raise
    if process.returncode:
        raise GitError(complaint.strip() or f"git ended with status {process.returncode}")
    return printed


async def safe_git_options(folder: Path) -> list[str]:
    """Options that keep git from running what a repository's own settings name."""
    listed = (await run_git(folder, "config", "--list", "--name-only", "--show-scope", "-z")).split(
        "\0"
    )
    own = (name for scope, name in pairwise(listed) if scope in ("local", "worktree"))
    filters = {name.rpartition(".")[0] for name in own if name.startswith("filter.")}
    if any("=" in name for name in filters):
        raise GitError("its settings name a filter that cannot be switched off")
    off = [f"{name}.{key}=" for name in filters for key in ("clean", "process", "required")]
    return [word for setting in ("core.fsmonitor=false", *off) for word in ("-c", setting)]


def _first_line(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.readline(_LONGEST_LINE).strip())
    return ""
