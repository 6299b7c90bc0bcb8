"""Tells a file that was moved in, and so may be the only copy, from one that a command made."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from keel.birth_time import birth_time_ns
from keel.changes.scanning.differences import Difference, Origin, is_earlier
from keel.store.change_types import Change, same_content

_MOVES_FROM_AFAR = re.compile(r"""\bmv\b[^;&|\n]*\s["']?(?:[/~$]|\.\.)|--remove-source-files""")


def with_origins(
    differences: list[Difference], copied: Collection[tuple[int, int]]
) -> Iterator[Difference]:
    """Add the age of each file that is new to the snapshot.

    `copied` has the identities of the changed files that Keel has copies of.
    """
    inodes = {inode for inode, _ in copied}
    names = Counter(d.identity for d in differences if d.is_new_file)
    for difference in differences:
        origin = None
        if difference.is_new_file and difference.identity not in copied:
            inode, modified = difference.identity
            with suppress(OSError):
                links = difference.path.lstat().st_nlink
                if links <= names[difference.identity]:  # Otherwise it has a name elsewhere.
                    born = birth_time_ns(difference.path)
                    origin = Origin(born, modified, inode in inodes)
        yield replace(difference, origin=origin) if origin else difference


def was_moved_in(difference: Difference, change: Change) -> bool:
    """True if the file is older than the command. Tar and `cp -p` only make it look so."""
    origin, began = difference.origin, int(change.at * 10**9)
    if origin is None or same_content(difference.before, difference.after):
        return False
    if origin.born_ns and is_earlier(origin.born_ns, began):
        return not origin.has_known_inode
    # A move from another file system makes a new file, just as a copy does.
    may_be_moved = not origin.born_ns or _MOVES_FROM_AFAR.search(change.details.title)
    return bool(may_be_moved) and is_earlier(origin.modified_ns, began)
