"""Inspects the disk for one analysis, within limits on time and number of files."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from keel.locations import find_program
from keel.permissions.shell.words import Word

_MAX_ENTRIES = 50_000
_MAX_MATCHES = 2_000
_MAX_SECONDS = 3.0
_MAX_OUTPUT_BYTES = 64 * 2**20
# Git's bash on Windows has a root of its own: /c/x is C:\x, and /tmp is elsewhere again.
_FROM_THE_ROOT = re.compile(r"(?:-\w+|.*=)?[/\\]")


class UnprovenError(Exception):
    """The command's effects cannot be determined, or it would take too long.

    The user never sees this error. Callers catch it and treat the effects as unknown.
    """


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` raises if the name is too long)


class DiskProbe:
    def __init__(self, lists_trees: bool = True) -> None:
        """Without `lists_trees`, walking a folder or running a program raises `UnprovenError`."""
        self._lists_trees = lists_trees
        self._entries_left = _MAX_ENTRIES
        self._matches_left = _MAX_MATCHES
        self._deadline = time.monotonic() + _MAX_SECONDS

    def expand(self, word: Word, folder: Path) -> list[str]:
        """Return the arguments that the shell expands a word into."""
        if sys.platform == "win32" and _FROM_THE_ROOT.match(word.text):
            raise UnprovenError
        home = str(Path.home()) if word.starts_with_tilde else ""
        plain = home + word.text[1:] if word.starts_with_tilde else word.text
        if word.glob is None:
            return [plain]
        paths = [home]
        steps = zip(word.text.split("/"), word.glob.split("/"), strict=True)
        for index, (name, glob) in enumerate(steps):
            if index:
                paths = [f"{start}/" for start in paths]
            if not (index == 0 and word.starts_with_tilde):
                paths = [
                    start + match
                    for start in paths
                    for match in self._matches(folder / start, name, glob)
                ]
        exists = is_folder if word.text.endswith("/") else os.path.lexists
        paths = sorted(path for path in paths if exists(folder / path))
        self._matches_left -= len(paths)
        if paths and self._matches_left < 0:
            raise UnprovenError
        return paths or [plain]

    def walk_files(self, root: Path, skips: Callable[[str], bool]) -> Iterator[os.DirEntry[str]]:
        """Yield everything under `root` except folders. Links are not followed."""
        if not self._lists_trees:
            raise UnprovenError
        folders = [root]
        while folders:
            for entry in self._entries(folders.pop()):
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif not skips(entry.name):
                    folders.append(Path(entry.path))

    def run_listing(self, command: list[str], folder: Path, stdin: str = "") -> str:
        """Run a program that lists names and return its output. Status 1 means no matches."""
        if not self._lists_trees:
            raise UnprovenError
        try:
            result = subprocess.run(
                [find_program(command[0]), *command[1:]],
                cwd=folder,
                input=os.fsencode(stdin),
                capture_output=True,
                timeout=self._seconds_left(),
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired):
            raise UnprovenError from None
        if result.returncode not in (0, 1) or len(result.stdout) > _MAX_OUTPUT_BYTES:
            raise UnprovenError
        return os.fsdecode(result.stdout)

    def _matches(self, folder: Path, name: str, glob: str) -> list[str]:
        if not any(wildcard in glob for wildcard in "*?["):
            return [name]
        # Before version 5.2, bash matches the two dot folders too.
        names = [".", "..", *(entry.name for entry in self._entries(folder))]
        names = [
            candidate
            for candidate in names
            if name.startswith(".") or not candidate.startswith(".")
        ]
        if "?" in glob and not all(candidate.isascii() for candidate in names):
            raise UnprovenError  # It stands for a byte or a character, by the locale.
        return [candidate for candidate in names if fnmatchcase(candidate, glob)]

    def _entries(self, folder: Path) -> Iterator[os.DirEntry[str]]:
        self._seconds_left()
        try:
            listing = os.scandir(folder)
        except OSError:
            return  # Nor can the command list it.
        with listing:
            for entry in listing:
                self._entries_left -= 1
                if self._entries_left < 0:
                    raise UnprovenError
                yield entry

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise UnprovenError
        return left
