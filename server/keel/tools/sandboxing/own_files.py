"""Recognises files with a secret's name that hold nothing the agent has not seen."""

import filecmp
import os
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from keel.birth_time import birth_time_ns
from keel.changes.current import read_saved
from keel.conversation.errors import ToolError
from keel.store.change_records import ChangeRecords

_MAX_REMEMBERED_COMMANDS = 1000


class CommandTimes:
    """When sandboxed commands ran. The change history has no record of rebuildable folders."""

    def __init__(self) -> None:
        self._spans: deque[range] = deque(maxlen=_MAX_REMEMBERED_COMMANDS)

    @contextmanager
    def recording(self) -> Iterator[None]:
        start = time.time_ns()
        try:
            yield
        finally:
            self._spans.append(range(start, time.time_ns()))

    def made(self, path: Path) -> bool:
        """True if the file was both created and last changed while a command ran."""
        with suppress(OSError):
            changed = os.lstat(path).st_ctime_ns
            moments = changed, birth_time_ns(path) or changed
            return all(any(moment in span for span in self._spans) for moment in moments)
        return False


def is_written_by_agent(path: Path, records: ChangeRecords) -> bool:
    """True if the agent created the file, and nobody else has added to it.

    A job does not count, since it runs while the user works.
    """
    digests = set()
    for file in records.files_at(path, since=0):
        is_agents = file.owner.source in ("edit", "command") and not file.moved_from
        is_certain = file.details.caveat in (None, "ignored")
        is_continued = file.before is None or file.before.digest in digests
        if is_agents and is_certain and is_continued and file.after and file.after.kind == "file":
            digests.add(file.after.digest)
    with suppress(OSError, ToolError):
        return bool(digests and (now := read_saved(path).version) and now.digest in digests)
    return False


def is_copy(path: Path, originals: Collection[Path]) -> bool:
    """True if the file has the name and the bytes of one of the others, as a build's copy has."""
    with suppress(OSError):
        return any(o.name == path.name and filecmp.cmp(o, path, shallow=False) for o in originals)
    return False
