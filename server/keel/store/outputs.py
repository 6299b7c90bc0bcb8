"""Managed files, which hold the whole of outputs that were too long for the history."""

import time
import uuid
from contextlib import suppress
from pathlib import Path

from keel.locations import data_folder, ensure_private_folder

RETENTION_DAYS = 7


class OutputFiles:
    """One session's managed files."""

    def __init__(self, session: str) -> None:
        self.folder = _root() / session

    def new_path(self) -> Path:
        """A free path. Its name is what a `ToolResult` keeps."""
        ensure_private_folder(data_folder())
        return ensure_private_folder(self.folder) / f"{uuid.uuid4().hex[:8]}.txt"


def delete_expired_outputs() -> None:
    """Deletes those of all sessions that have had their time."""
    oldest = time.time() - RETENTION_DAYS * 86_400
    for path in list(_root().glob("*/*.txt")):
        # Another window may be sweeping too, and a folder goes only with its last file.
        with suppress(OSError):
            if path.stat().st_mtime < oldest:
                path.unlink()
                path.parent.rmdir()


def _root() -> Path:
    return data_folder().resolve() / "outputs"
