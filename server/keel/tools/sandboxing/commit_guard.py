"""Puts back what a git hook destroys while `.git` is writable for a commit."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from keel.tools.sandboxing.repository import Repository
from keel.workspace.git import GitError, query_git

_BACKUP_PREFIX = "keel-backup-"
_ABANDONED_SECONDS = 24 * 3600
_LOOSE_OBJECTS = re.compile(r"[0-9a-f]{2}")


class CommitGuard:
    """Notes the refs, and keeps hard links to the files that no mount can protect."""

    def __init__(self, repository: Repository) -> None:
        self._repository, self._root = repository, repository.root
        folders = repository.git_folders
        self._common, self._own = folders[0], folders[-1]
        self._fixed = set(repository.fixed_entries())
        self._refs = self._read_refs()
        self._branch = self._current_branch()
        info = self._common / "objects" / "info"  # It is read-only in the sandbox.
        for old in info.glob(f"{_BACKUP_PREFIX}*"):
            with suppress(OSError):
                if old.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    shutil.rmtree(old)
        self._backup = tempfile.mkdtemp(prefix=_BACKUP_PREFIX, dir=info)
        self._links: dict[Path, Path] = {}
        self._symlinks = set(filter(Path.is_symlink, self._writable_paths()))
        for number, path in enumerate(self._writable_paths()):
            if self._is_worth_keeping(path):
                with suppress(OSError):  # A folder has no hard links, nor has every file system.
                    os.link(path, link := Path(self._backup, str(number)), follow_symlinks=False)
                    self._links[path] = link

    def restore(self) -> list[str]:
        """Return a sentence for the user about each repair."""
        try:
            notes = list(self._delete_additions())
            missing = [path for path in self._links if not os.path.lexists(path)]
            logs = {path for path in missing if "logs" in path.relative_to(self._common).parts}
            for path in set(missing) - logs:
                self._put_back(path)
            (self._common / "refs").mkdir(exist_ok=True)
            notes += self._restore_refs()
            for path in logs:  # Earlier, restoring a ref would have added to its log.
                self._put_back(path)
            if missing:
                notes.append(f"Files in {self._common} were deleted. Keel has put them back.")
        except (OSError, GitError) as error:
            return [f"Keel could not check {self._common} after a commit ({error}). Run git fsck."]
        shutil.rmtree(self._backup, ignore_errors=True)
        return notes

    def _writable_paths(self) -> Iterator[Path]:
        for folder in self._repository.git_folders:
            for entry in set(folder.iterdir()) - self._fixed:
                yield entry
                for above, folders, files in () if entry.is_symlink() else os.walk(entry):
                    if above == str(self._common / "objects"):
                        folders[:] = filter(_LOOSE_OBJECTS.fullmatch, folders)
                    yield from (Path(above, name) for name in (*folders, *files))

    def _is_worth_keeping(self, path: Path) -> bool:
        """Git itself deletes the others, such as MERGE_HEAD, in the course of a commit."""
        top, *rest = path.relative_to(
            self._own if self._own in path.parents else self._common
        ).parts
        if top in ("objects", "lfs"):
            return not any(name.startswith("tmp") for name in rest)
        return top in ("HEAD", "index", "packed-refs", "logs") and path.suffix != ".lock"

    def _delete_additions(self) -> Iterator[str]:
        """A new link would lead the repairs, and the user's own git, to write somewhere else."""
        links = set(filter(Path.is_symlink, self._writable_paths())) - self._symlinks
        for path in sorted(links | set(self._repository.fixed_entries()) - self._fixed):
            if os.path.lexists(path):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
                yield f"A git hook created {path}, which Keel has deleted."

    def _put_back(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._links[path].replace(path)

    def _restore_refs(self) -> Iterator[str]:
        now = self._read_refs()
        for name, commit in self._refs.items():
            moved_to = now.get(name)
            if moved_to == commit or (moved_to and self._is_commit(name, commit, moved_to)):
                continue
            if not moved_to and (self._common / name).is_file():  # Git cannot read it.
                (self._common / name).unlink()
            what = f"moved to {moved_to[:12]}" if moved_to else "deleted"
            try:
                query_git(self._root, "update-ref", "--no-deref", name, commit)
                yield f"{name} was {what} during a commit. Keel has put it back."
            except GitError:
                yield f"{name} was {what} during a commit. Set it back to {commit} yourself."

    def _is_commit(self, name: str, old: str, new: str) -> bool:
        """True if a commit has moved the branch, here or in another worktree."""
        if name == self._branch:
            # A deleted ref falls back to an older, packed one, while a commit never goes back.
            with suppress(GitError):
                return bool(query_git(self._root, "rev-list", "-1", new, f"^{old}", "--"))
            return False
        for folder in {self._common, *self._common.glob("worktrees/*")} - {self._own}:
            with suppress(OSError, IndexError):
                if (folder / "HEAD").read_bytes().strip() == os.fsencode(f"ref: {name}"):
                    last = (folder / "logs" / "HEAD").read_bytes().splitlines()[-1]
                    return last.split()[1] == new.encode()
        return False

    def _current_branch(self) -> str | None:
        with suppress(GitError):
            return os.fsdecode(query_git(self._root, "symbolic-ref", "-q", "HEAD").strip())
        return None

    def _read_refs(self) -> dict[str, str]:
        """Symbolic refs are left out, since they follow the others."""
        with suppress(GitError):
            fields = "--format=%(refname) %(objectname) %(symref)"
            lines = map(bytes.split, query_git(self._root, "for-each-ref", fields).splitlines())
            return {os.fsdecode(line[0]): line[1].decode() for line in lines if len(line) == 2}
        return {}
