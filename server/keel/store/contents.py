"""The content store: every version of a file that the change history refers to, by its digest.

It is kept apart from the database, because it holds exact bytes, secrets included.
"""

import hashlib
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from keel.locations import ensure_private_folder
from keel.store.errors import translate_errors

MAX_FILE_BYTES = 50 * 2**20
_EXPORTS = "copies"
_MAX_COMPRESSED_BYTES = 4 * 2**20
"""Larger files are seldom text, and compressing them would hold up the next step."""


class MissingContentError(Exception):
    """The version was too large to copy, has expired, or is damaged."""


def content_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Contents:
    """Any thread and any process may use the store at any time."""

    def __init__(self, store_folder: Path) -> None:
        self.folder = store_folder / "contents"

    def put(self, data: bytes) -> str:
        """Store the bytes, and return their digest."""
        path = self._path(digest := content_digest(data))
        with translate_errors(self.folder):
            try:
                os.utime(path)  # A clean-up that is running spares what was used just now.
                self.get(digest)  # A new change must not depend on a damaged copy.
            except (FileNotFoundError, MissingContentError):
                ensure_private_folder(self.folder)
                level = 1 if len(data) <= _MAX_COMPRESSED_BYTES else 0
                _write_private(path, zlib.compress(data, level))
        return digest

    def get(self, digest: str) -> bytes:
        try:
            return zlib.decompress(self._path(digest).read_bytes())
        except (zlib.error, OSError) as error:  # A power cut may have left it unfinished.
            raise MissingContentError from error

    def export(self, data: bytes, name: str) -> Path:
        """Write the bytes as a plain file with that name, which `delete_exports` removes later."""
        path = self._export_folder(content_digest(data)) / name
        ensure_private_folder(ensure_private_folder(self.folder) / _EXPORTS)
        _write_private(path, data)
        return path

    def delete_export(self, digest: str) -> None:
        shutil.rmtree(self._export_folder(digest), ignore_errors=True)

    def delete_exports(self, made_before: float) -> None:
        for folder in self.folder.glob(f"{_EXPORTS}/*"):
            with suppress(OSError):
                if folder.stat().st_mtime < made_before:
                    shutil.rmtree(folder)

    def claim_clean_up(self, interval_seconds: float) -> bool:
        """Return True unless some process has begun a clean-up within the interval."""
        marker = ensure_private_folder(self.folder) / "cleaned"
        if marker.exists() and marker.stat().st_mtime > time.time() - interval_seconds:
            return False
        marker.touch(mode=0o600)
        return True

    def size(self, digest: str) -> int:
        """Return the bytes that a version takes on disk, or 0 if it is not stored."""
        try:
            return self._path(digest).stat().st_size
        except OSError:
            return 0

    def digests(self) -> Iterator[str]:
        return (path.parent.name + path.name for path in self.folder.glob("??/*"))

    def delete(self, digest: str, unless_used_after: float) -> None:
        with suppress(OSError):
            if (path := self._path(digest)).stat().st_mtime <= unless_used_after:
                path.unlink()

    def _export_folder(self, digest: str) -> Path:
        return self.folder / _EXPORTS / digest[:8]

    def _path(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest[2:]


def _write_private(path: Path, data: bytes) -> None:
    draft = ensure_private_folder(path.parent) / f"{uuid.uuid4().hex}.tmp"
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
