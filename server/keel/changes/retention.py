"""Keeps the content store within its age and size limits."""

import time
from collections.abc import Iterable, Iterator

from keel.store.change_types import FileChange
from keel.store.contents import Contents

RETENTION_DAYS = 30
RETENTION_SECONDS = RETENTION_DAYS * 86_400
RECORD_DAYS = 90
"""A change's record outlives its contents, so that undo can name the files that it must leave."""
RECORD_SECONDS = RECORD_DAYS * 86_400
MAX_BYTES = 2 * 2**30
_UNRECORDED_SECONDS = 3600
"""A version is stored before the change that refers to it, so a new one is never an orphan."""


def delete_expired_contents(contents: Contents, files: list[FileChange]) -> None:
    """Keep what is unfinished or pending, and of the rest the newest that fits."""
    now = time.time()
    needed = set(digests_of(f for f in files if f.details.awaits_review or f.owner.writer))
    size = sum(map(contents.size, needed))
    for file in reversed(files):
        if file.at < now - RETENTION_SECONDS:
            continue
        digests = set(digests_of([file])) - needed
        if (size := size + sum(map(contents.size, digests))) > MAX_BYTES:
            break
        needed |= digests
    contents.delete_exports(made_before=now - RETENTION_SECONDS)
    recorded = set(digests_of(files))
    for digest in set(contents.digests()) - needed:
        contents.delete(digest, now if digest in recorded else now - _UNRECORDED_SECONDS)


def digests_of(files: Iterable[FileChange]) -> Iterator[str]:
    for file in files:
        for version in (file.before, file.after):
            if version and version.digest:
                yield version.digest
