"""The folders in which the sandbox keeps each project's temporary files and caches."""

import hashlib
import os
import shutil
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

from keel.locations import cache_folder

RETENTION_DAYS = 30


def private_folder(project: Path) -> Path:
    name = hashlib.sha256(os.fsencode(project)).hexdigest()[:16]
    return cache_folder().resolve() / "sandbox" / name


def scratch_folder(project: Path) -> Path | None:
    """Return the folder that commands see as /tmp. Only Linux can put one there."""
    return private_folder(project) / "tmp" if sys.platform == "linux" else None


def delete_unused_folders(project_in_use: Path) -> None:
    """Mark one project's folder as used, and delete those that have not been for long."""
    with suppress(OSError):
        os.utime(in_use := private_folder(project_in_use))
        for folder in in_use.parent.iterdir():
            if folder.lstat().st_mtime < time.time() - RETENTION_DAYS * 86_400:
                _delete(folder)


def _delete(folder: Path) -> None:
    # Keel and package managers leave folders there that cannot be written.
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)
