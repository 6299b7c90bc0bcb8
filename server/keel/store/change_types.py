"""The records of the change history. They are stored, so their field names must not change."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import Struct

Source = Literal["edit", "command", "job", "revert", "undo", "redo"]
"""What made a change. MCP calls count as commands. The last three are the user's own requests."""
AGENT_SOURCES: tuple[Source, ...] = ("edit", "command", "job")

Status = Literal["pending", "kept", "reverted"]

Caveat = Literal["ignored", "uncertain", "checkout", "moved-in", "stash"]
"""Why a file's change is not offered for review.

Git ignores the file; or another program may have been the writer; or a command that moved HEAD
overwrote uncommitted work; or it was moved in from a place that Keel has no copy of;
or it came from a stash entry that is gone.
"""

WHOLE_FILE = -1
"""The key of the part of a change that is not lines: a creation, deletion, move or mode."""
STAT_DIGEST_PREFIX = "stat:"


class FileMetadata(Struct, frozen=True):
    mode: int
    owner: int
    group: int
    attributes: dict[str, bytes] = {}
    """On Linux these include the access control list and the SELinux label."""


class Version(Struct, frozen=True, omit_defaults=True):
    """What was at a path at one moment."""

    digest: str = ""
    """The SHA-256 of a file's bytes or a link's target, which is its key in the content store.

    A file that is too large to copy is identified by its inode, size and time instead.
    """
    mode: int | None = None
    """None for a link, and for a file that so far exists only in an editor."""
    kind: Literal["file", "link", "folder"] = "file"
    metadata: FileMetadata | None = None
    """Set if the file was deleted by a tool, so that it comes back with its owner."""

    @property
    def is_too_large(self) -> bool:
        return self.digest.startswith(STAT_DIGEST_PREFIX)


def same_content(first: Version | None, second: Version | None) -> bool:
    """Compare two versions without their modes. None stands for a missing file."""
    if first is None or second is None:
        return first is second
    return (first.kind, first.digest) == (second.kind, second.digest)


class GitHead(Struct, frozen=True, omit_defaults=True):
    name: str | None = None
    """A name such as `refs/heads/main`, or the commit's id if HEAD is detached."""
    commit: str | None = None
    reflog_size: int = 0
    """The reflog's size in bytes, from which later entries can be found."""
    stashes: tuple[str, ...] = ()
    """The commits in the stash. Only a snapshot keeps these."""


class Marks(Struct, frozen=True, omit_defaults=True):
    """What has become of each part of a file's change.

    A part is a run of changed lines, or `WHOLE_FILE`. The key of a run is the index of its first
    line in the version after the change.
    """

    status: Status = "pending"
    """This applies to every part that is not in `parts`."""
    parts: dict[int, Status] = {}
    moved_back_at: float = 0
    """For a move that has been reverted: when that happened."""

    def of(self, key: int) -> Status:
        return self.parts.get(key, self.status)


class FileDetails(Struct, frozen=True, omit_defaults=True):
    before: Version | None = None
    after: Version | None = None
    marks: Marks = Marks()
    caveat: Caveat | None = None
    head: GitHead | None = None
    unsaved_over: tuple[int, ...] | None = None
    """If the change went into a buffer that was not saved: the stamp of the file on disk."""
    stash: str | None = None
    """The stash entry that the change went into or came out of."""
    unsaved_in: str | None = None
    """Names the process whose editor has that buffer."""
    discarded: str | None = None
    """If the buffer was discarded: the digest of its last text, or "" if that is not known."""
    other_marks: dict[int, Marks] = {}
    """For an unsaved undo: the marks that apply instead once `discarded` is set or cleared."""

    @property
    def awaits_review(self) -> bool:
        return self.marks.status == "pending" and self.caveat is None


class ChangeDetails(Struct, frozen=True, omit_defaults=True):
    title: str = ""
    """The command, for a change that one made."""
    roots: tuple[bytes, ...] = ()
    """The folders that a command's checkpoint covers."""
    reaches_outside: bool = False
    """True if the command is known to act outside the workspace, where undo cannot follow."""
    notes: tuple[str, ...] = ()
    """Sentences for the user about what undo cannot take back."""
    earlier_marks: dict[int, Marks] = {}
    """For an undo or revert: the marks that it replaced, by file change, which a redo puts back."""


@dataclass(frozen=True, slots=True)
class Author:
    session: str
    turn: int
    """The position of the prompt that led to the change. For an undo, that of its log entry."""
    call_id: str = ""


@dataclass(frozen=True, slots=True)
class Change:
    """One tool call, command or undo, which may have changed many files."""

    id: int
    author: Author
    source: Source
    at: float
    details: ChangeDetails
    writer: str | None
    """Names the process that is still making the change. It is None once the change is whole."""

    @property
    def roots(self) -> list[Path]:
        return [Path(os.fsdecode(root)) for root in self.details.roots]


@dataclass(frozen=True, slots=True)
class FileChange:
    """What one change did to one path. Ids give the order in which that happened."""

    path: Path
    details: FileDetails
    moved_from: Path | None = None
    """If the file was moved to `path`, `before` is what it was at this path."""
    id: int = 0
    at: float = 0
    change: Change | None = None
    """None until it is stored."""

    @property
    def before(self) -> Version | None:
        return self.details.before

    @property
    def after(self) -> Version | None:
        return self.details.after

    @property
    def owner(self) -> Change:
        assert self.change
        return self.change

    def touches(self, place: Path) -> bool:
        """True if the file is, or was moved from, at or under that path."""
        return any(path and path.is_relative_to(place) for path in (self.path, self.moved_from))
