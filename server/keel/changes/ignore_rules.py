"""Decides which files git ignores, and which ignored folders can be rebuilt."""

import os
import re
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from keel.permissions.sensitive_files import is_protected_config
from keel.workspace.folders import repository_root
from keel.workspace.git import GitError, common_git_folder, query_git, read_git_head

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

CACHE_FOLDERS = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
"""These count as ignored even if no rule says so."""
REBUILDABLE_FOLDERS = CACHE_FOLDERS | {
    "node_modules", "bower_components", ".pnpm-store", ".venv", "venv", ".tox", ".nox", ".pixi",
    "vendor", "Pods", "deps", "target", "build", "_build", "dist", "out", "obj", "bin",
    "DerivedData", ".build", ".gradle", ".dart_tool", ".stack-work", ".zig-cache", "zig-out",
    ".next", ".nuxt", ".svelte-kit", ".angular", ".turbo", ".parcel-cache", ".vite", ".cache",
    "coverage", "htmlcov", ".hypothesis", ".eggs", ".terraform", ".direnv",
}  # fmt: skip
"""Checkpoints leave out a folder with one of these names, if it is ignored."""
_ORDINARY_NAMES = frozenset(
    {"vendor", "deps", "target", "build", "_build", "dist", "out", "obj", "bin", "coverage"}
)
"""People keep their own files under these names too."""
IGNORE_FILE = ".gitignore"


class _FolderRules(NamedTuple):
    specs: tuple[tuple[Path, "GitIgnoreSpec"], ...]
    """The rules that apply inside the folder, each with its base. The last takes precedence."""
    repository: Path | None
    is_ignored: bool


class IgnoreRules:
    """Reads git's ignore files itself, since a folder need not be a repository to have them."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[Path, _FolderRules] = {}
        self._tracked: dict[Path, tuple[str | None, set[Path]]] = {}

    def reload(self) -> None:
        self._folders, self._tracked = {}, {}

    def is_ignored(self, path: Path, is_folder: bool = False) -> bool:
        """A tracked file is never ignored, and neither is a folder that holds one."""
        if path == self._root or not path.is_relative_to(self._root):
            return False
        if is_folder:
            is_match = self._rules(path).is_ignored
        else:
            is_match = _matches(self._rules(path.parent), path, "")
        repository = self._rules(path.parent).repository
        return is_match and path not in self._tracked_despite_rules(repository)

    def is_rebuildable(self, folder: Path) -> bool:
        if folder.name not in REBUILDABLE_FOLDERS and is_protected_config(
            folder.relative_to(self._root)
        ):
            return False  # A `pyvenv.cfg` must not hide new settings.
        return looks_rebuildable(folder) and self.is_ignored(folder, is_folder=True)

    def _rules(self, folder: Path) -> _FolderRules:
        if folder not in self._folders:
            self._folders[folder] = self._read_rules(folder)
        return self._folders[folder]

    def _read_rules(self, folder: Path) -> _FolderRules:
        is_repository = os.path.lexists(folder / ".git")
        is_above = self._root.is_relative_to(folder)
        if is_above and (is_repository or not repository_root(folder)):
            rules = _FolderRules((), None, False)
        else:
            parent = self._rules(folder.parent)
            is_ignored = folder.name in CACHE_FOLDERS or _matches(parent, folder, "/")
            rules = parent._replace(is_ignored=is_ignored)
        if is_above and rules.is_ignored:  # A repository in the home folder often ignores all.
            rules = _FolderRules((), None, False)
        if is_repository:
            files = self._user_ignore_file, common_git_folder(folder) / "info" / "exclude"
            specs = tuple((folder, spec) for file in files if (spec := _read_spec(file)))
            rules = _FolderRules(specs, folder, rules.is_ignored)
        if spec := _read_spec(folder / IGNORE_FILE):
            # Tools such as venv ignore their own folder from the inside.
            is_self_ignored = looks_rebuildable(folder) and spec.match_file(IGNORE_FILE)
            is_ignored = rules.is_ignored or (is_self_ignored and not is_above)
            rules = _FolderRules((*rules.specs, (folder, spec)), rules.repository, is_ignored)
        return rules

    def _tracked_despite_rules(self, root: Path | None) -> set[Path]:
        """Return the tracked files that a rule matches, and their folders."""
        if root is None:
            return set()
        commit = read_git_head(root).commit
        if root not in self._tracked or self._tracked[root][0] != commit:
            caches = (f"--exclude={name}" for name in sorted(CACHE_FOLDERS))
            names = b""
            with suppress(GitError):
                names = query_git(root, "ls-files", "-ciz", "--exclude-standard", *caches)
            files = [root / os.fsdecode(name) for name in names.split(b"\0") if name]
            self._tracked[root] = commit, {path for f in files for path in (f, *f.parents)}
        return self._tracked[root][1]

    @cached_property
    def _user_ignore_file(self) -> Path:
        with suppress(GitError):
            setting = query_git(self._root, "config", "--path", "core.excludesFile")
            return self._root / os.fsdecode(setting.rstrip(b"\n"))
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")


def looks_rebuildable(folder: Path) -> bool:
    """A virtualenv counts under any name."""
    return folder.name in REBUILDABLE_FOLDERS or os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110


def is_installation_or_cache(folder: Path) -> bool:
    """True for a folder that only a package manager or a tool fills."""
    if folder.name in REBUILDABLE_FOLDERS:
        return folder.name not in _ORDINARY_NAMES
    packages = "lib/*/site-packages", "Lib/site-packages"
    return looks_rebuildable(folder) and any(any(folder.glob(name)) for name in packages)


def is_tagged_as_cache(folder: Path) -> bool:
    return os.path.exists(folder / "CACHEDIR.TAG")  # noqa: PTH110 - never raises


def _matches(rules: _FolderRules, path: Path, suffix: str) -> bool:
    if rules.is_ignored:
        return True
    for base, spec in reversed(rules.specs):
        verdict = spec.check_file(path.relative_to(base).as_posix() + suffix).include
        if verdict is not None:
            return verdict
    return False


def _read_spec(file: Path) -> "GitIgnoreSpec | None":
    with suppress(OSError):
        if file.is_file():
            return _parse(os.fsdecode(file.read_bytes()).removeprefix("\ufeff"))
    return None


@lru_cache(maxsize=256)
def _parse(text: str) -> "GitIgnoreSpec | None":
    from pathspec import GitIgnoreSpec

    valid = list(GitIgnoreSpec.from_lines([]).patterns)
    for line in text.splitlines():
        with suppress(ValueError, re.error):  # Git passes over a malformed line too.
            valid += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(valid) if valid else None
