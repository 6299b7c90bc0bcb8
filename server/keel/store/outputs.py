"""Manages the files that hold tool outputs which were too long for the history."""

import time
import uuid
from contextlib import suppress
from pathlib import Path

from keel.locations import data_folder, ensure_private_folder

RETENTION_DAYS = 7


class OutputFiles:
    def __init__(self, session: str) -> None:
        self.folder = _root() / session

    def new_path(self) -> Path:
        """Return an unused path. A `ToolResult` stores its file name."""
        ensure_private_folder(data_folder())
        return ensure_private_folder(self.folder) / f"{uuid.uuid4().hex[:8]}.txt"


def delete_expired_outputs() -> None:
    """Delete the output files of all sessions that are older than `RETENTION_DAYS`."""
    oldest = time.time() - RETENTION_DAYS * 86_400
    for path in list(_root().glob("*/*.txt")):
        # Another process may be deleting too, and `rmdir` fails until the folder is empty.
        with suppress(OSError):
            if path.stat().st_mtime < oldest:
                path.unlink()
                path.parent.rmdir()


def _root() -> Path:
    return data_folder().resolve() / "outputs"
