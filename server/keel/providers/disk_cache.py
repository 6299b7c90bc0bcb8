"""Caches model information in small files. A missing or damaged file is just a cache miss."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from keel import locations

Value = TypeVar("Value")


def file_name(kind: str, *key: str) -> str:
    """Name the file for one key. The key is hashed, since a URL in it may hold a password."""
    digest = hashlib.sha256(repr(key).encode()).hexdigest()
    return f"{kind}-{digest[:24]}.json"


def read(name: str, shape: type[Value]) -> Value | None:
    try:
        return msgspec.json.decode(path_of(name).read_bytes(), type=shape)
    except (OSError, ValueError):
        return None


def write(name: str, value: object) -> None:
    with suppress(OSError):
        locations.ensure_private_folder(locations.cache_folder())
        path_of(name).write_bytes(msgspec.json.encode(value))


def path_of(name: str) -> Path:
    return locations.cache_folder() / name
