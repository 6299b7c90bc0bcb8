"""Describes a folder exactly, so that a test can compare it with how it was."""

import os


def file_tree(folder):
    """Returns {relative path: [mode, content]} for all that is below the folder. It fits JSON."""
    return {
        str(path.relative_to(folder)): [path.lstat().st_mode, _content(path)]
        for path in folder.rglob("*")
    }


def _content(path):
    if path.is_symlink():
        return os.fspath(path.readlink())
    return None if path.is_dir() else path.read_bytes().decode("latin-1")
