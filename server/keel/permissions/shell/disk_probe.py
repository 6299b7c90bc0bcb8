"""Looks at the disk on behalf of one analysis, within one allowance of work."""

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

_MOST_ENTRIES = 50_000
_MOST_MATCHES = 2_000
_MOST_SECONDS = 3.0
_MOST_PRINTED = 64 * 2**20
# Git's bash on Windows has a root of its own: /c/x is C:\x, and /tmp is elsewhere again.
_FROM_THE_ROOT = re.compile(r"(?:-\w+|.*=)?[/\\]")


class UnprovenError(Exception):
    """What the command does cannot be told, or not at a fair cost."""


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` raises if the name is too long)


class DiskProbe:
    def __init__(self) -> None:
        self._entries_left = _MOST_ENTRIES
        self._matches_left = _MOST_MATCHES
        self._deadline = time.monotonic() + _MOST_SECONDS

    def expand(self, word: Word, folder: Path) -> list[str]:
        """The arguments that the shell makes of a word."""
        if sys.platform == "win32" and _FROM_THE_ROOT.match(word.text):
            raise UnprovenError
        home = str(Path.home()) if word.starts_with_tilde else ""
        plain = home + word.text[word.starts_with_tilde :]
        if word.glob is None:
            return [plain]
        found = [home]
        steps = zip(word.text.split("/"), word.glob.split("/"), strict=True)
        for index, (name, glob) in enumerate(steps):
            if index:
                found = [f"{start}/" for start in found]
            if not (index == 0 and word.starts_with_tilde):
                found = [
                    start + match
                    for start in found
                    for match in self._matches(folder / start, name, glob)
                ]
        exists = is_folder if word.text.endswith("/") else os.path.lexists
        found = sorted(path for path in found if exists(folder / path))
        self._matches_left -= len(found)
        if found and self._matches_left < 0:
            raise UnprovenError
        return found or [plain]

    def walk_files(self, root: Path, skips: Callable[[str], bool]) -> Iterator[os.DirEntry[str]]:
        """All but the folders beneath `root`. Links are not followed."""
        folders = [root]
        while folders:
            for entry in self._entries(folders.pop()):
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif not skips(entry.name):
                    folders.append(Path(entry.path))

    def run_listing(self, command: list[str], folder: Path, given: str = "") -> str:
        """What a program that only lists names prints. Status 1 means that it found none."""
        try:
            ended = subprocess.run(
                [find_program(command[0]), *command[1:]],
                cwd=folder,
                input=os.fsencode(given),
                capture_output=True,
                timeout=self._seconds_left(),
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired):
            raise UnprovenError from None
        if ended.returncode not in (0, 1) or len(ended.stdout) > _MOST_PRINTED:
            raise UnprovenError
        return os.fsdecode(ended.stdout)

    def _matches(self, folder: Path, name: str, glob: str) -> list[str]:
        if not any(wildcard in glob for wildcard in "*?["):
            return [name]
        # Before version 5.2, bash matches the two dot folders too.
        names = [".", "..", *(entry.name for entry in self._entries(folder))]
        names = [each for each in names if name.startswith(".") or not each.startswith(".")]
        if "?" in glob and not all(each.isascii() for each in names):
            raise UnprovenError  # It stands for a byte or a character, by the locale.
        return [each for each in names if fnmatchcase(each, glob)]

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
