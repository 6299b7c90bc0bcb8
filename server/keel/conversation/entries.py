"""The entries of a session's log. Everything else about a session is derived from them.

These types are stored as JSON, so their tags and field names must not change.
"""

import time
from typing import Literal, TypeVar

from msgspec import Raw, Struct, field

from keel.conversation.model_request import CacheLifetime, Effort, ToolSpec
from keel.conversation.parts import Attachment, LineRange, Media, ReplyPart, ToolCall
from keel.conversation.usage import Finish


class BaseEntry(Struct, kw_only=True, omit_defaults=True):
    position: int = -1
    """The entry's index in the session's log, from 0. The log sets it."""
    at: float = field(default_factory=lambda: time.time())


class SourceComment(Struct, frozen=True):
    """A comment in a file that is addressed to Keel."""

    path: str
    offset: int
    words: str


class Prompt(BaseEntry, tag="prompt"):
    """A message from the user, or a sub-agent's task. The system prompt is in `Epoch`."""

    text: str
    agent: str
    model: str
    attachments: tuple[Attachment | Media, ...] = ()
    skills: tuple[str, ...] = ()
    """The skills that the user named, which stay loaded from here on."""
    model_chosen: bool = False
    """True if the user picked the model, so later prompts keep it whatever the settings say."""
    steering: bool = False
    """True if the prompt arrived while a turn was running, and joined that turn."""
    command: str | None = None
    """What the user typed, if `text` is the expanded template of a slash command."""
    resumes: tuple[str, str | None] | None = None
    """For a command with its own agent or model: the agent and chosen model to go back to."""
    canned: bool = False
    """True if Keel wrote the text, as for a code action. The prompt history leaves it out."""
    effort: Effort | None = None
    """The effort that the user chose, which later prompts keep. None uses the settings."""
    inline: bool = False
    """True if the turn ends after a reply that only makes edits and causes no new errors."""
    comment: SourceComment | None = None
    """The comment that the prompt came from. It is removed when the turn succeeds."""


class Reply(BaseEntry, tag="reply"):
    """A model's reply. Unlike other entries, it grows after it is stored, as parts stream in."""

    model: str
    native_updates: bool = False
    """True if the context updates before it were sent in the system role, and must stay so."""
    effort: Effort | None = None
    cache: CacheLifetime = "short"
    cache_seconds: int = 0
    """How long the provider was asked to cache this request."""
    parts: list[ReplyPart] = field(default_factory=list)
    finish: Finish | None = None
    """None while the reply streams, and permanently if the process died."""

    @property
    def is_completed_step(self) -> bool:
        """True if the reply finished without being cancelled or failing."""
        return self.finish is not None and self.finish.stop not in ("cancelled", "failed")

    @property
    def calls(self) -> list[ToolCall]:
        """Return the tool calls that need a result."""
        if not self.is_completed_step:
            return []
        return [part for part in self.parts if isinstance(part, ToolCall)]


class ToolStart(BaseEntry, tag="tool-start"):
    """Stored after approval, just before a call runs. With no result, its outcome is unknown."""

    call_id: str


ToolStatus = Literal["done", "failed", "refused", "held", "cancelled"]
"""A "held" call changed nothing, because the model has to see a folder's rules first."""


Confinement = Literal["read-only", "workspace", "outside"]
"""The mode of the sandbox that a command ran in, or "outside" if it had full access."""


class ToolResult(BaseEntry, tag="tool-result"):
    call_id: str
    status: ToolStatus
    text: str
    media: tuple[Media, ...] = ()
    output: str | None = None
    """The name of the file that holds the full output, if `text` was truncated."""
    touched: tuple[str, ...] = ()
    """Files that the call read or changed, whose folders' rules now apply."""
    seen: dict[str, str | None] = {}
    """Maps each file to a digest of the text that the model now knows, or None if it does not."""
    skills: tuple[str, ...] = ()
    """The skills that the call loaded."""
    covers: str | None = None
    """Identifies the text that was read. A later result with the same value supersedes this."""
    diff: str = ""
    """The diff of the call's changes, which is shown to the user."""
    broke: bool = False
    """True if the change caused new errors, which `text` lists."""
    shown: dict[str, LineRange] = {}
    """For files in `seen`, the lines that the model was shown in full or wrote itself."""
    exit_code: int | None = None
    """Set for a command that ran to its end. A negative code is the signal that killed it."""
    changed: tuple[str, ...] = ()
    """The files that a command or an MCP call changed."""
    sandbox: Confinement | None = None
    """For a command, how it was confined."""


class ContextSection(Struct, frozen=True, omit_defaults=True):
    """The text that one context source contributes to a baseline or an update."""

    key: str
    label: str
    text: str
    authority: bool = False
    """True if it holds local rules or facts about the environment, and may use the system role."""


class SourceSnapshot(Struct, frozen=True):
    """The state of one context source, as it was last sent to the model."""

    value: Raw
    removal: ContextSection
    """The text to send if the source disappears. It is rendered early, while the source exists."""


class Epoch(BaseEntry, tag="epoch"):
    """Starts an epoch: a run of requests that share their system text and tools.

    Each request in an epoch extends the one before, so the provider's prompt cache stays valid.
    Context that changes meanwhile is appended as a `ContextUpdate`.
    """

    reason: str
    folder: str
    prompt: str
    """The system prompt."""
    tools: tuple[ToolSpec, ...]
    baseline: tuple[ContextSection, ...]
    """The context (rules, skills, environment) at the start, which follows the system prompt."""
    snapshot: dict[str, SourceSnapshot]
    """Each source's value at the start. Later values are compared with it to find changes."""

    @property
    def system(self) -> str:
        return "\n\n".join([self.prompt, *(section.text for section in self.baseline)])


class ContextUpdate(BaseEntry, tag="update"):
    """Records everything that changed in the context before one model call."""

    sections: tuple[ContextSection, ...]
    snapshot: dict[str, SourceSnapshot | None]
    """Holds only the keys that changed, with None for a source that was removed."""


class Reminder(BaseEntry, tag="reminder"):
    """A message from Keel to the model. It is logged, so that it is never spliced in later."""

    kind: str
    text: str
    """This is empty if the entry exists only to record `seen`."""
    seen: dict[str, str | None] = {}
    """Maps each file to a digest of the text that the model now knows, or None if it does not."""


FILES_CHANGED = "files changed"
"""The kind of reminder that reports changes to seen files. It may lie between tool results."""


class ReasoningDropped(BaseEntry, tag="reasoning-dropped"):
    """The provider refused earlier signed reasoning, so it is left out from here on."""

    reason: str


class Prune(BaseEntry, tag="prune"):
    """Replaces old tool results and attachments with placeholders, in requests only."""

    cleared: tuple[int, ...]
    freed: int
    """The number of tokens that were freed."""
    reason: str


CompactionReason = Literal["window", "overflow", "price", "user"]


class CompactionDue(BaseEntry, tag="compaction-due"):
    """Marks that a compaction is needed. It is stored first, so that a crash loses nothing."""

    reason: CompactionReason
    focus: str = ""


class Compaction(BaseEntry, tag="compaction"):
    """A summary takes the place of the entries from `replaced_from` up to `kept_from`."""

    reason: CompactionReason
    summary: str
    carried: str
    """The pins, todos and file names that are carried over beside the summary."""
    replaced_from: int
    kept_from: int
    live: tuple[int, ...]
    """Prompts before `kept_from` that are kept, since their turn was still running."""
    touched: tuple[str, ...]
    """The files whose folders' rules still apply. `skills` lists the skills that stay loaded."""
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
    """Records that a server's real context window is smaller than Keel assumed."""

    model: str
    tokens: int
    instead_of: int
    """The context window that was assumed before. If that changes, this entry is ignored."""


class SpendingAllowed(BaseEntry, tag="spending-allowed"):
    """The user let the session exceed its spending cap, which starts counting again here."""

    spent: float = 0


class Todo(Struct, frozen=True):
    content: str
    status: Literal["pending", "in_progress", "completed", "cancelled"]
    priority: Literal["high", "medium", "low"] = "medium"


class Todos(BaseEntry, tag="todos"):
    """Replaces the whole todo list."""

    items: tuple[Todo, ...]


class Failure(BaseEntry, tag="failure"):
    """Records why a turn failed. Only the user sees it."""

    message: str


class Rewind(BaseEntry, tag="rewind"):
    """Continues the session from an earlier position. The skipped entries stay in the store."""

    to: int
    """The last position that is kept, or -1 to keep nothing."""
    reason: str


class Undo(BaseEntry, tag="undo"):
    """Records an undo. What it did to files is in the change history, under this position."""

    rows: tuple[tuple[int, int], ...] = ()
    """Version 0.2.0 stored journal rows here. The migration to the change history reads them."""
    tip: int | None = None
    """The conversation's last position before the undo, if it was rewound too."""


class Redo(BaseEntry, tag="redo"):
    pass


class ChildStarted(BaseEntry, tag="child-started"):
    """A task was handed to a sub-agent, in a session of its own."""

    session: str
    agent: str
    description: str


class ChildEnded(BaseEntry, tag="child-ended"):
    """A sub-agent's task ended. `calls` adds its usage and cost to this session's totals."""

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
    """Return the branch of a complete log: its entries in order, without the rewound ones."""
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
