"""The user's folders in which Keel keeps things."""

import os
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return platformdirs.user_config_path("keel", appauthor=False)


def data_folder() -> Path:
    return platformdirs.user_data_path("keel", appauthor=False)


def cache_folder() -> Path:
    return platformdirs.user_cache_path("keel", appauthor=False)


def private(folder: Path) -> Path:
    """Makes sure that `folder` exists, creating it so that only the user can enter it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def opencode_folder() -> Path:
    """OpenCode's global settings. It follows the XDG convention on every platform."""
    base = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(os.environ.get("OPENCODE_CONFIG_DIR") or Path(base, "opencode"))
