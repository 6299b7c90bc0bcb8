"""The entries of a session's log. Everything else about a session is derived from them.

These types are stored as JSON. Their tags and field names are a lasting format.
"""

import time
from typing import Literal, TypeVar

from msgspec import Raw, Struct, field

from keel.conversation.model_request import CacheLifetime, Effort, ToolSpec
from keel.conversation.parts import Attachment, LineRange, Media, ReplyPart, ToolCall
from keel.conversation.usage import Finish


class BaseEntry(Struct, kw_only=True, omit_defaults=True):
    position: int = -1
    """The place in the session's log, from 0. The log sets it."""
    at: float = field(default_factory=lambda: time.time())


class SourceComment(Struct, frozen=True):
    """A comment in a file that is addressed to Keel."""

    path: str
    offset: int
    words: str


class Prompt(BaseEntry, tag="prompt"):
    text: str
    agent: str
    model: str
    attachments: tuple[Attachment | Media, ...] = ()
    skills: tuple[str, ...] = ()
    """Those that the user named, which are loaded from here on."""
    model_chosen: bool = False
    """The user named the model, so later prompts keep to it whatever the settings say."""
    steering: bool = False
    """It arrived while a turn was running, and joined that turn."""
    command: str | None = None
    """What the user typed, where `text` is a command's template filled in."""
    resumes: tuple[str, str | None] | None = None
    """For a command with its own agent or model: the agent and chosen model to go back to."""
    canned: bool = False
    """The words are Keel's own, for a code action."""
    effort: Effort | None = None
    """The user's choice, which later prompts keep. None leaves it to the settings."""
    inline: bool = False
    """A reply that only makes changes, and brings no new errors, ends the turn."""
    comment: SourceComment | None = None
    """Where the prompt was written. It is removed when the turn has gone well."""


class Reply(BaseEntry, tag="reply"):
    """The only entry that grows after it is appended: parts arrive, then the finish."""

    model: str
    native_updates: bool = False
    """Whether the updates before it went in the system role, which fixes their form."""
    effort: Effort | None = None
    cache: CacheLifetime = "short"
    cache_seconds: int = 0
    """How long the provider was to keep this request."""
    parts: list[ReplyPart] = field(default_factory=list)
    finish: Finish | None = None
    """None while it streams, and for ever if the process died."""

    @property
    def is_completed_step(self) -> bool:
        """Whether the model had its say, so that this counts as a step."""
        return self.finish is not None and self.finish.stop not in ("cancelled", "failed")

    @property
    def calls(self) -> list[ToolCall]:
        """The calls that are owed a result."""
        return (
            [part for part in self.parts if isinstance(part, ToolCall)]
            if self.is_completed_step
            else []
        )


class ToolStart(BaseEntry, tag="tool-start"):
    """Stored after approval, just before a call runs. With no result, its outcome is unknown."""

    call_id: str


ToolStatus = Literal["done", "failed", "refused", "held", "cancelled"]


class ToolResult(BaseEntry, tag="tool-result"):
    call_id: str
    status: ToolStatus
    text: str
    media: tuple[Media, ...] = ()
    output: str | None = None
    """The name of the managed file that holds the whole, where `text` was cut."""
    touched: tuple[str, ...] = ()
    """Files that the call read or changed, whose folders' rules now apply."""
    seen: dict[str, str | None] = {}
    """Files with a digest of the text that the model now knows; None if it no longer does."""
    skills: tuple[str, ...] = ()
    """Those that the call loaded."""
    covers: str | None = None
    """Names the text that was read. A later result with the same name supersedes this one."""
    diff: str = ""
    """What it changed, for the user."""
    broke: bool = False
    """The change brought new errors, which `text` lists."""
    shown: dict[str, LineRange] = {}
    """For files in `seen`, the lines that the model was shown in full or wrote itself."""
    exit_code: int | None = None
    """Set for a command that ran to its end. A negative code is the signal that killed it."""


class ContextSection(Struct, frozen=True, omit_defaults=True):
    """What one Context Source says in a baseline or an update."""

    key: str
    label: str
    text: str
    authority: bool = False
    """It holds local rules or facts about the environment, so it may use the system role."""


class SourceSnapshot(Struct, frozen=True):
    """What the model has been told of one Context Source."""

    value: Raw
    removal: ContextSection
    """Rendered ahead of time, so that it outlives the source."""


class Epoch(BaseEntry, tag="epoch"):
    """Begins a stretch in which each request extends the one before."""

    reason: str
    folder: str
    prompt: str
    tools: tuple[ToolSpec, ...]
    baseline: tuple[ContextSection, ...]
    snapshot: dict[str, SourceSnapshot]

    @property
    def system(self) -> str:
        return "\n\n".join([self.prompt, *(section.text for section in self.baseline)])


class ContextUpdate(BaseEntry, tag="update"):
    """All that changed in the context at one boundary."""

    sections: tuple[ContextSection, ...]
    snapshot: dict[str, SourceSnapshot | None]
    """Only the keys that changed; None for one that is gone."""


class Reminder(BaseEntry, tag="reminder"):
    """A word from Keel to the model, stored so that it is never spliced in."""

    kind: str
    text: str
    """May be empty, where there is only `seen` to record."""
    seen: dict[str, str | None] = {}
    """As in `ToolResult`."""


class ReasoningDropped(BaseEntry, tag="reasoning-dropped"):
    """The provider refused earlier signed reasoning, so it is left out from here on."""

    reason: str


class Prune(BaseEntry, tag="prune"):
    """Old tool results and attachments give way to placeholders. Their entries stay as they are."""

    cleared: tuple[int, ...]
    freed: int
    """In tokens."""
    reason: str


CompactionReason = Literal["window", "overflow", "price", "user"]


class CompactionDue(BaseEntry, tag="compaction-due"):
    """Stored before the work is done, so that a crash in between is harmless."""

    reason: CompactionReason
    focus: str = ""


class Compaction(BaseEntry, tag="compaction"):
    """A summary takes the place of the entries from `replaced_from` up to `kept_from`."""

    reason: CompactionReason
    summary: str
    carried: str
    """Pins, todos and the names of files."""
    replaced_from: int
    kept_from: int
    live: tuple[int, ...]
    """Prompts before `kept_from` that are kept, since their turn was still running."""
    touched: tuple[str, ...]
    """With `skills`, what is still in scope."""
    skills: tuple[str, ...]
    files: dict[str, str | None]
    """The digest that each changed file had."""
    model: str
    calls: tuple[Finish, ...]

    def keeps(self, entry: "Entry") -> bool:
        is_after = entry.position >= self.kept_from or entry.position in self.live
        return is_after and not isinstance(entry, Compaction)


class CompactionFailed(BaseEntry, tag="compaction-failed"):
    reason: str
    model: str
    calls: tuple[Finish, ...]


class Pin(BaseEntry, tag="pin"):
    """A pinned prompt, reply or result is never pruned, and is carried over compactions."""

    target: int
    pinned: bool = True


class ContextWindowLearned(BaseEntry, tag="window-learned"):
    model: str
    tokens: int
    instead_of: int
    """The window that the model was said to have. When that changes, this no longer counts."""


class SpendingAllowed(BaseEntry, tag="spending-allowed"):
    """The user let the session pass its cap, which counts afresh from here."""

    spent: float = 0


class Todo(Struct, frozen=True):
    content: str
    status: Literal["pending", "in_progress", "completed", "cancelled"]
    priority: Literal["high", "medium", "low"] = "medium"


class Todos(BaseEntry, tag="todos"):
    """Replaces the list."""

    items: tuple[Todo, ...]


class Failure(BaseEntry, tag="failure"):
    """Why a turn stopped short. Only the user sees it."""

    message: str


class Rewind(BaseEntry, tag="rewind"):
    """The session goes on from an earlier position; what lay between stays in the store."""

    to: int
    """The last position that is kept; -1 for none."""
    reason: str


class Undo(BaseEntry, tag="undo"):
    """What a redo needs."""

    rows: tuple[tuple[int, int], ...]
    """For each file, the journal's rows from before and after."""
    tip: int | None
    """Where the conversation stood, if that was rewound too."""


class Redo(BaseEntry, tag="redo"):
    pass


class ChildStarted(BaseEntry, tag="child-started"):
    """A task was handed to a sub-agent, in a session of its own."""

    session: str
    agent: str
    description: str


class ChildEnded(BaseEntry, tag="child-ended"):
    session: str
    model: str
    calls: tuple[Finish, ...]


Entry = (
    Prompt
    | Reply
    | ToolStart
    | ToolResult
    | Epoch
    | ContextUpdate
    | Reminder
    | ReasoningDropped
    | Prune
    | CompactionDue
    | Compaction
    | CompactionFailed
    | Pin
    | ContextWindowLearned
    | SpendingAllowed
    | Todos
    | Failure
    | Rewind
    | ChildStarted
    | ChildEnded
    | Undo
    | Redo
)
EntryT = TypeVar("EntryT", bound=BaseEntry)


def find_latest(branch: list[Entry], kind: type[EntryT]) -> EntryT | None:
    return next((entry for entry in reversed(branch) if isinstance(entry, kind)), None)


def active_branch(entries: list[Entry]) -> list[Entry]:
    """The entries that lead to the last one of a whole log, without what was rewound."""
    branch: list[Entry] = []
    position = len(entries) - 1
    while position >= 0:
        entry = entries[position]
        if isinstance(entry, Rewind):
            position = entry.to
        else:
            branch.append(entry)
            position -= 1
    return branch[::-1]
