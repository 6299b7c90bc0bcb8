"""What the user has trusted in one project. A claim that changes needs trust again."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from keel.config.findings import Claim
from keel.locations import data_folder, private


class Trust:
    """One empty file for each claim, so that windows need no lock to share them."""

    def __init__(self, project: Path) -> None:
        self.folder = data_folder() / "trust" / _digest(os.fsencode(project))
        """Its stamp changes with every grant."""

    def allows(self, claim: Claim) -> bool:
        return self._mark(claim).exists()

    def grant(self, claims: Iterable[Claim]) -> None:
        private(data_folder())
        private(self.folder)
        for claim in claims:
            self._mark(claim).touch()

    def _mark(self, claim: Claim) -> Path:
        return self.folder / _digest(msgspec.json.encode(claim))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
