"""Identifies the files and folders that are not copied, so that a move of one can be followed."""

from keel.store.change_types import STAT_DIGEST_PREFIX, Version

_FOLDER_DIGEST_PREFIX = f"{STAT_DIGEST_PREFIX}folder-"


def folder_digest(inode: int, born_ns: int) -> str:
    """A move keeps this value. The inode alone would not do, since a new folder may reuse it."""
    return f"{_FOLDER_DIGEST_PREFIX}{inode}-{born_ns}"


def is_left_out_folder(version: Version | None) -> bool:
    """Such a folder is recorded like one large file, which can be moved but not written."""
    return version is not None and version.digest.startswith(_FOLDER_DIGEST_PREFIX)
