"""The folders that are open, and how paths in them are written."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path, PurePath

from keel.conversation.text import sanitize_unicode


def repository_root(folder: Path) -> Path | None:
    for above in chain([folder], folder.parents):
        if os.path.exists(f"{above}{os.sep}.git"):  # noqa: PTH110 - called at every step
            return above
    return None


def containing_folder(path: Path, folders: list[Path]) -> Path | None:
    """The innermost of `folders` that holds `path`."""
    holding = [folder for folder in folders if path.is_relative_to(folder)]
    return max(holding, key=lambda folder: len(folder.parts), default=None)


def absolute_path(written: str, home: Path) -> Path:
    """A path as a model or user wrote it. Symlinks are left as they are."""
    return home / os.path.expanduser(written)  # noqa: PTH111 - leaves an unknown ~name alone


def is_on_another_host(path: PurePath, folders: Iterable[PurePath]) -> bool:
    """And in none of `folders`. Windows would sign in there merely to see whether it exists."""
    return path.drive.startswith("\\\\") and not any(map(path.is_relative_to, folders))


def display_path(path: Path, home: Path) -> str:
    """Relative inside the session's home folder, which saves tokens; otherwise absolute."""
    text, prefix = str(path), f"{home}{os.sep}"
    return sanitize_unicode("." if path == home else text.removeprefix(prefix))
