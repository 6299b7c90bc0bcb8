"""Looks at the store without making, mending or upgrading it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from keel.store.database import journal_mode, schema_version, store_path
from keel.store.errors import CorruptStoreError, NewerStoreError, StoreError, translate_errors
from keel.store.file_access import find_read_only_sidecars, find_write_obstacles

_SET_ASIDE = "When a command meets the damage, Keel keeps every session that can still be read."
_MOST_NAMED = 5


def describe_store_health() -> str:
    """Describes it for the user, or raises `StoreError`."""
    path = store_path()
    journal_mode()
    nearest = next(each for each in path.parents if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise StoreError(
            f"{nearest} is no folder that can be written. Mend it, or set KEEL_STORE_DIR."
        )
    if blocked := find_write_obstacles(path):
        names = ", ".join(map(str, blocked[:_MOST_NAMED]))
        raise StoreError(f"{names} cannot be written. Correct the owner or the permissions.")
    if not path.exists():
        return f"{path} will be made for the first session."
    try:
        version, verdict = _read(path)
    except CorruptStoreError as error:
        raise StoreError(f"{path}: {error} {_SET_ASIDE}") from error
    if verdict != "ok":
        raise StoreError(f"{path} is damaged ({verdict}). {_SET_ASIDE}")
    if version > schema_version():
        raise NewerStoreError(path)
    described = f"{path}, {path.stat().st_size / 1e6:.1f} MB."
    if names := ", ".join(file.name for file in find_read_only_sidecars(path)):
        described += f" The next command makes {names} writable again."
    return described


def _read(path: Path) -> tuple[int, str]:
    # Even a reader would make the log's files. Where there are none, nobody is writing.
    is_open = any(Path(f"{path}{ending}").exists() for ending in ("-wal", "-journal"))
    uri = f"{path.as_uri()}?{'mode=ro' if is_open else 'immutable=1'}"
    with translate_errors(path), closing(sqlite3.connect(uri, uri=True)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        return version, verdict
