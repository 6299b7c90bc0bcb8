"""The folders that are open, and how paths in them are written."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePath

from keel.conversation.text import sanitize_unicode
from keel.workspace.disk import GetStamp, file_stamp


def repository_root(folder: Path, get_stamp: GetStamp = file_stamp) -> Path | None:
    for ancestor in chain([folder], folder.parents):
        with suppress(OSError, ValueError):
            if get_stamp(f"{str(ancestor).rstrip(os.sep)}{os.sep}.git"):
                return ancestor
    return None


def is_within(path: PurePath, folders: Iterable[PurePath]) -> bool:
    """True if the path is, or is in, one of the folders. It is far faster than `is_relative_to`."""
    text = f"{path}{os.sep}"
    return any(text.startswith(f"{folder}".rstrip(os.sep) + os.sep) for folder in folders)


def containing_folder(path: Path, folders: list[Path]) -> Path | None:
    """Return the innermost of `folders` that contains `path`."""
    containing = [folder for folder in folders if path.is_relative_to(folder)]
    return max(containing, key=lambda folder: len(folder.parts), default=None)


def absolute_path(written: str, home: Path) -> Path:
    """Make a path from the model or the user absolute, without resolving symlinks."""
    return home / os.path.expanduser(written)  # noqa: PTH111 - leaves an unknown ~name alone


def is_on_another_host(path: PurePath, folders: Iterable[PurePath]) -> bool:
    """True for a network path outside `folders`. Windows would sign in just to check it."""
    return path.drive.startswith("\\\\") and not any(map(path.is_relative_to, folders))


def display_path(path: Path, home: Path) -> str:
    """Return the path relative to `home` if it is inside, which saves tokens."""
    text, prefix = str(path), f"{home}{os.sep}"
    return sanitize_unicode("." if path == home else text.removeprefix(prefix))


def folders_above(paths: Iterable[Path]) -> set[Path]:
    """Return every ancestor of the paths, visiting each only once."""
    folders = set()
    for path in paths:
        folder = path.parent
        while folder not in folders:
            folders.add(folder)
            folder = folder.parent
    return folders
