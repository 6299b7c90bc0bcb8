"""What Keel needs of git: where HEAD is, and a way to run it unattended."""

import asyncio
import os
import re
import subprocess
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from keel.execution.local import OWN_CONSOLE
from keel.execution.watchdog import Watchdog
from keel.locations import find_program
from keel.store.change_types import GitHead
from keel.workspace.disk import file_stamp

_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_HEAD = re.compile(rf"ref: (refs/\S+)|({_COMMIT_ID.pattern})", re.ASCII)
_REFTABLE_PLACEHOLDER = "refs/heads/.invalid"
_MAX_LINE_BYTES = 4096
_QUERY_SECONDS = 60

_NON_INTERACTIVE = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "LC_ALL": "C",
}
# These are set when a git hook starts Keel, and would point git at the user's repository.
_REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"}
)
# A reflog would keep the address, which may hold a password.
_OPTIONS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.logAllRefUpdates=false")


class GitError(Exception):
    """The message is git's own, and may quote its arguments."""


def read_head(root: Path) -> str | None:
    """Return a full name such as `refs/heads/main`, or the commit id if HEAD is detached.

    Return None if the HEAD file does not say, as when the refs are kept in a reftable.
    """
    match = _HEAD.fullmatch(_first_line(git_folder(root) / "HEAD"))
    return (match[1] or match[2]) if match and match[1] != _REFTABLE_PLACEHOLDER else None


def read_git_head(root: Path) -> GitHead:
    """Return where HEAD is. It starts git only if the commit's id is not in a file of its own."""
    name, stamp = read_head(root), file_stamp(reflog_path(root), settled=False)
    common = common_git_folder(root)
    commit = _first_line(common / name) if name and name.startswith("refs/") else name
    if not (commit and _COMMIT_ID.fullmatch(commit)):
        tables = common / "packed-refs", git_folder(root) / "reftable", common / "reftable"
        commit = _ask_for_commit(root, (name, *map(file_stamp, tables)))
    return GitHead(name, commit, stamp[2] if stamp else 0)


@lru_cache(maxsize=64)
def _ask_for_commit(root: Path, cache_key: object) -> str | None:
    with suppress(GitError):
        return query_git(root, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip()
    return None


class ConfigEntry(NamedTuple):
    scope: str
    file: Path | None
    key: str
    """Git lowers the case of a key's section and name."""
    value: str


def read_git_config(root: Path) -> tuple[ConfigEntry, ...]:
    """Return git's settings, of which a later one overrides an earlier one."""
    files = common_git_folder(root) / "config", Path.home() / ".gitconfig"
    return _ask_for_config(root, (files, *(file_stamp(file, settled=False) for file in files)))


@lru_cache(maxsize=64)
def _ask_for_config(root: Path, cache_key: object) -> tuple[ConfigEntry, ...]:
    try:
        output = query_git(root, "config", "--list", "--show-scope", "--show-origin", "-z")
    except GitError:
        return ()
    fields, entries = iter(os.fsdecode(output).split("\0")), []
    for scope, origin, setting in zip(fields, fields, fields, strict=False):
        file = root / origin.removeprefix("file:") if origin.startswith("file:") else None
        key, _, value = setting.partition("\n")
        if scope != "command":  # Those are Keel's own options.
            entries.append(ConfigEntry(scope, file, key, value))
    return tuple(entries)


def common_git_folder(root: Path) -> Path:
    """Return the folder with the refs, which all the worktrees of a repository share."""
    folder = git_folder(root)
    return folder / _first_line(folder / "commondir")


def git_folder(root: Path) -> Path:
    link = _first_line(root / ".git")  # A worktree or a submodule has a file there.
    return root / (link.removeprefix("gitdir: ") or ".git")


def reflog_path(root: Path) -> Path:
    return git_folder(root) / "logs" / "HEAD"


def switched_branch_in_place(root: Path, old: str, new: str, offset: int) -> bool:
    """True if the reflog after `offset` has a switch from `old` to `new` on the same commit."""
    names = (re.escape(head.removeprefix("refs/heads/")) for head in (old, new))
    switch = r"(?m)^(\w+) \1 .*\tcheckout: moving from {} to {}$".format(*names)
    return bool(re.search(switch, reflog_since(root, offset)))


def reflog_since(root: Path, offset: int) -> str:
    with suppress(OSError):
        return os.fsdecode(reflog_path(root).read_bytes()[offset:])
    return ""


def is_bare_repository(folder: Path) -> bool:
    return bool(_first_line(folder / "HEAD")) and (folder / "objects").is_dir()


async def run_git(folder: Path, *arguments: str) -> str:
    """Return git's output. Git asks nothing, runs no hooks, and does not outlive a cancel."""
    try:
        process = subprocess.Popen(
            [find_program("git"), *_OPTIONS, *arguments],
            cwd=folder,
            env=_environment(),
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
    output = asyncio.get_running_loop().run_in_executor(None, process.communicate)
    with Watchdog() as watchdog:
        watchdog.watch(-process.pid)
        try:
            stdout, stderr = await asyncio.shield(output)
        except asyncio.CancelledError:
            watchdog.signal_group(process.pid, "SIGKILL")
            process.wait()
            raise
    if process.returncode:
        raise GitError(stderr.strip() or f"git ended with status {process.returncode}")
    return stdout


def query_git(
    folder: Path, *arguments: str, input: bytes = b"", index: Path | None = None
) -> bytes:
    """Run a quick command that needs no network and no hooks, and wait for its output."""
    options = (*_OPTIONS, "-c", "core.fsmonitor=false", "--no-optional-locks")
    try:
        return subprocess.run(
            [find_program("git"), *options, "--literal-pathspecs", *arguments],
            cwd=folder,
            # A partial clone would otherwise download the objects that it lacks.
            env=_environment()
            | {"GIT_ALLOW_PROTOCOL": ""}
            | ({"GIT_INDEX_FILE": str(index)} if index else {}),
            input=input,
            capture_output=True,
            check=True,
            creationflags=OWN_CONSOLE,
            timeout=_QUERY_SECONDS,
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise GitError(str(error)) from None


async def safe_git_options(folder: Path) -> list[str]:
    """Return options that keep git from running programs named in the repository's settings."""
    output = await run_git(folder, "config", "--list", "--name-only", "--show-scope", "-z")
    keys = (key for scope, key in pairwise(output.split("\0")) if scope in ("local", "worktree"))
    filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
    if any("=" in name for name in filters):
        raise GitError("its settings name a filter that cannot be switched off")
    disabled = [f"{name}.{key}=" for name in filters for key in ("clean", "process", "required")]
    return [word for setting in ("core.fsmonitor=false", *disabled) for word in ("-c", setting)]


def _environment() -> dict[str, str]:
    inherited = {key: os.environ[key] for key in os.environ.keys() - _REPOSITORY_VARIABLES}
    return inherited | _NON_INTERACTIVE


def _first_line(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.readline(_MAX_LINE_BYTES).strip())
    return ""
