"""What git needs inside the sandbox."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from keel.locations import ensure_private_folder
from keel.tools.sandboxing.toolchains import has_no_credentials
from keel.workspace.disk import file_stamp
from keel.workspace.folders import is_within, repository_root
from keel.workspace.git import (
    GitError,
    common_git_folder,
    git_folder,
    query_git,
    read_git_config,
    read_git_head,
)

# Anything else in a git folder could point git at other settings, or hold a command to run.
_WRITTEN_BY_A_COMMIT = re.compile(
    r"index|sharedindex\.\w+|\w*HEAD|AUTO_MERGE|\w+_(?:EDITMSG|MSG|MODE|RR)|packed-refs|.*\.lock"
    r"|objects|refs|reftable|logs|lfs|rr-cache"
)
_MAX_NAMED_PATHS = 200


@dataclass(frozen=True, slots=True)
class Repository:
    root: Path

    @property
    def git_folders(self) -> list[Path]:
        """The folder with the objects, and a linked worktree's own inside it."""
        common, own = common_git_folder(self.root).resolve(), git_folder(self.root).resolve()
        # A command may have written the `.git` that names them, to reach another repository.
        if own == common:
            modules = (folder / ".git" / "modules" for folder in self.root.parents)
            is_genuine = own == self.root / ".git" or is_within(own, modules)
            return [own] if is_genuine and own.is_dir() else []
        with suppress(OSError):
            named = own / os.fsdecode((own / "gitdir").read_bytes()).rstrip("\n")
            if own.parent.parent == common and named.resolve() == self.root / ".git":
                return [common, own]
        return []

    def fixed_entries(self) -> Iterator[Path]:
        """Yield what stays read-only while git stages or commits."""
        for folder in self.git_folders:
            yield from (p for p in folder.iterdir() if not _WRITTEN_BY_A_COMMIT.fullmatch(p.name))

    def fixed_folders(self) -> list[Path]:
        """Return the folders of packs and of what Keel notes. They are made, to be mounted."""
        folders = [self.git_folders[0] / "objects" / name for name in ("pack", "info")]
        folders.append(self.git_folders[-1] / "info")
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        return folders

    def tracked(self, paths: Collection[Path]) -> set[Path]:
        inside = frozenset(path for path in paths if path.is_relative_to(self.root))
        index = file_stamp(git_folder(self.root) / "index")
        return _listed(self.root, ("ls-files",), inside, index) if inside else set()

    def committed(self, paths: Collection[Path]) -> set[Path]:
        """Return those in HEAD. A command can put a file in the index without reading it."""
        inside = frozenset(path for path in paths if path.is_relative_to(self.root))
        commit = read_git_head(self.root).commit if inside else None
        return (
            _listed(self.root, ("ls-tree", "-r", "--name-only", commit), inside)
            if commit
            else set()
        )

    def settings_files(self) -> Iterator[Path]:
        """Yield the user's files that git's settings include or name."""
        for entry in read_git_config(self.root):
            if entry.scope == "global":
                if entry.file and has_no_credentials(entry.file):
                    yield entry.file
                if entry.key in ("core.hookspath", "core.attributesfile", "commit.template"):
                    yield Path(entry.value).expanduser()

    def environment(self, environment: Mapping[str, str], excludes: Path | None) -> dict[str, str]:
        """Return variables that carry git's settings into the sandbox."""
        settings = {"gc.auto": "0", "maintenance.auto": "false", "add.ignoreErrors": "true"}
        for entry in read_git_config(self.root):  # A file that holds a token is not readable there.
            if entry.key in ("user.name", "user.email"):
                is_hidden = (
                    entry.scope == "global" and entry.file and not has_no_credentials(entry.file)
                )
                settings.pop(entry.key, None)
                settings |= {entry.key: entry.value} if is_hidden else {}
        if excludes:
            settings["core.excludesFile"] = str(excludes)
        count = environment.get("GIT_CONFIG_COUNT", "")
        first = int(count) if count.isdecimal() else 0
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_OPTIONAL_LOCKS": "0"}
        for index, (key, value) in enumerate(settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return variables

    def write_excludes(self, hidden: Collection[Path], folder: Path) -> Path | None:
        """Write the user's own excludes and the hidden paths, so that `git add -A` skips both."""
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        own, text = self.setting("core.excludesfile", "global"), b""
        with suppress(OSError):
            text = (Path(own).expanduser() if own else default).read_bytes() + b"\n"
        for path in sorted(hidden):
            if path.is_relative_to(self.root) and path != self.root:
                name = os.fsencode(path.relative_to(self.root).as_posix())
                text += b"/" + re.sub(rb"[][*?\\ ]", rb"\\\g<0>", name).replace(b"\n", b"?") + b"\n"
        if not text:
            return None
        file = ensure_private_folder(folder) / f"excludes-{hashlib.sha256(text).hexdigest()[:16]}"
        if not file.exists():
            file.write_bytes(text)
        return file

    def setting(self, key: str, scope: str | None = None) -> str | None:
        entries = (e for e in read_git_config(self.root) if scope in (None, e.scope))
        return {entry.key: entry.value for entry in entries}.get(key)


def repositories_at(folders: Collection[Path], workspace: list[Path]) -> list[Repository]:
    """Return the repositories of these folders, or none if one is not the project's."""
    enclosing, home = set(map(repository_root, workspace)), Path.home().resolve()
    found = set()
    for folder in map(Path.resolve, folders):
        root = repository_root(folder)
        if not (root and folder.is_dir()) or home.is_relative_to(root):
            return []
        between = (path for path in (folder, *folder.parents) if root in path.parents)
        is_bare = any((path / "HEAD").is_file() for path in between)
        if is_bare or not (root in enclosing or is_within(root, workspace)):
            return []
        found.add(root)
    return [repository for repository in map(Repository, sorted(found)) if repository.git_folders]


@lru_cache(maxsize=16)
def _listed(
    root: Path, command: tuple[str, ...], paths: frozenset[Path], index_stamp: object = None
) -> set[Path]:
    names = [str(path) for path in paths] if len(paths) <= _MAX_NAMED_PATHS else []
    with suppress(GitError):
        listed = query_git(root, command[0], "-z", *command[1:], "--", *names).split(b"\0")
        return {root / os.fsdecode(name) for name in listed} & paths
    return set()
