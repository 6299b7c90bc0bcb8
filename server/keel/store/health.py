"""Checks the store without creating, repairing or migrating it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from keel.store.database import journal_mode, schema_version, store_path
from keel.store.errors import CorruptStoreError, NewerStoreError, StoreError, translate_errors
from keel.store.file_access import find_read_only_sidecars, find_write_obstacles

_RECOVERY_NOTE = "When a command meets the damage, Keel keeps every session that can still be read."
_MAX_NAMES = 5


def describe_store_health() -> str:
    """Describe the store for the user, or raise `StoreError` if it is unusable."""
    path = store_path()
    journal_mode()
    nearest = next(parent for parent in path.parents if os.path.lexists(parent))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise StoreError(f"{nearest} is not a writable folder. Fix it, or set KEEL_STORE_DIR.")
    if blocked := find_write_obstacles(path):
        names = ", ".join(map(str, blocked[:_MAX_NAMES]))
        raise StoreError(f"{names} cannot be written. Correct the owner or the permissions.")
    if not path.exists():
        return f"{path} will be made for the first session."
    try:
        version, verdict = _read_version_and_check(path)
    except CorruptStoreError as error:
        raise StoreError(f"{path}: {error} {_RECOVERY_NOTE}") from error
    if verdict != "ok":
        raise StoreError(f"{path} is damaged ({verdict}). {_RECOVERY_NOTE}")
    if version > schema_version():
        raise NewerStoreError(path)
    description = f"{path}, {path.stat().st_size / 1e6:.1f} MB."
    if names := ", ".join(file.name for file in find_read_only_sidecars(path)):
        description += f" The next command makes {names} writable again."
    return description


def _read_version_and_check(path: Path) -> tuple[int, str]:
    # Even a reader would create the WAL files. If there are none, nobody is writing.
    is_open = any(Path(f"{path}{ending}").exists() for ending in ("-wal", "-journal"))
    uri = f"{path.as_uri()}?{'mode=ro' if is_open else 'immutable=1'}"
    with translate_errors(path), closing(sqlite3.connect(uri, uri=True)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        return version, verdict
