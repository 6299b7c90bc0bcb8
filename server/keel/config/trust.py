"""Records what the user has trusted in a project. An item that changes needs trust again."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from keel.config.findings import TrustItem
from keel.config.worktrees import in_all_worktrees
from keel.conversation.text import dump_json
from keel.locations import data_folder, ensure_private_folder


class TrustStore:
    """Keeps one empty file per trusted item, so that processes can share them without a lock."""

    def __init__(self, project: Path) -> None:
        names = (_digest(os.fsencode(place)) for place in in_all_worktrees(project))
        shared, *others = (data_folder() / "trust" / name for name in names)
        self.folder = shared
        """Grants are written here, so the folder's modification time changes with each one."""
        self._folders = [shared, *filter(Path.exists, others)]

    def is_trusted(self, item: TrustItem) -> bool:
        name = _file_name(item)
        return any((folder / name).exists() for folder in self._folders)

    def grant(self, items: Iterable[TrustItem]) -> None:
        ensure_private_folder(data_folder())
        ensure_private_folder(self.folder)
        for item in items:
            (self.folder / _file_name(item)).touch()


def _file_name(item: TrustItem) -> str:
    return _digest(dump_json(item))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
