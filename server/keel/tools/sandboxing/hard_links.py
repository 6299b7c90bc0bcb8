"""Separates installed packages from the caches that they are hard links to.

uv and pnpm link a project's dependencies to one store for the whole machine. A write to such a
file, though it is in the workspace, would change that store and every other project.
"""

import os
import shutil
import stat
import uuid
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from keel.workspace.disk import file_stamp

_PACKAGE_FOLDERS = (".", ".pnpm", "lib/python*/site-packages")


def installation_stamp(folder: Path) -> object:
    """Return a value that differs after a package was installed in the folder."""
    places = (
        p for name in _PACKAGE_FOLDERS for p in ([folder] if name == "." else folder.glob(name))
    )
    return [file_stamp(place, settled=False) for place in places]


def replace_outside_links(folder: Path) -> None:
    """Replace each file that also has a name outside the folder with a copy."""
    names: dict[tuple[int, int], list[str]] = defaultdict(list)
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(OSError):
                status = os.lstat(path := f"{parent}{os.sep}{name}")
                if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
                    names[status.st_ino, status.st_nlink].append(path)
    for (_, links), paths in names.items():
        for path in paths if len(paths) < links else ():
            _replace_with_copy(Path(path))


def _replace_with_copy(path: Path) -> None:
    copy = path.with_name(f".keel-{uuid.uuid4().hex}")
    try:
        shutil.copy2(path, copy, follow_symlinks=False)
        copy.replace(path)
    except (FileNotFoundError, PermissionError):
        pass  # It is gone, or it belongs to someone else and so cannot be written either.
    finally:
        copy.unlink(missing_ok=True)
