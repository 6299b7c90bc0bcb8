"""Locates Keel's config, data and cache folders, and the programs that it runs."""

import errno
import os
import sys
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return platformdirs.user_config_path("keel", appauthor=False)


def data_folder() -> Path:
    return platformdirs.user_data_path("keel", appauthor=False)


def cache_folder() -> Path:
    return platformdirs.user_cache_path("keel", appauthor=False)


def ensure_private_folder(folder: Path) -> Path:
    """Create `folder` if it is missing, so that only the user can enter it, and return it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def opencode_folder() -> Path:
    """Return OpenCode's global settings folder, which follows XDG on every platform."""
    base = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(os.environ.get("OPENCODE_CONFIG_DIR") or Path(base, "opencode"))


def find_program(name: str) -> str:
    """Return the executable to run. Left to itself, Windows would search the project first."""
    if sys.platform != "win32":
        return name
    folders = (folder for folder in map(Path, os.get_exec_path()) if folder.is_absolute())
    if match := next(filter(Path.is_file, (folder / f"{name}.exe" for folder in folders)), None):
        return str(match)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
