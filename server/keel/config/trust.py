"""What the user has trusted in one project. A claim that changes needs trust again."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from keel.config.findings import TrustItem
from keel.config.worktrees import in_all_worktrees
from keel.locations import data_folder, ensure_private_folder


class TrustStore:
    """One empty file for each claim, so that windows need no lock to share them."""

    def __init__(self, project: Path) -> None:
        names = (_digest(os.fsencode(place)) for place in in_all_worktrees(project))
        shared, *others = (data_folder() / "trust" / name for name in names)
        self.folder = shared
        """Grants are written here, so its stamp changes with each one."""
        self._folders = [shared, *filter(Path.exists, others)]

    def is_trusted(self, claim: TrustItem) -> bool:
        name = _file_name(claim)
        return any((folder / name).exists() for folder in self._folders)

    def grant(self, claims: Iterable[TrustItem]) -> None:
        ensure_private_folder(data_folder())
        ensure_private_folder(self.folder)
        for claim in claims:
            (self.folder / _file_name(claim)).touch()


def _file_name(claim: TrustItem) -> str:
    return _digest(msgspec.json.encode(claim))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
