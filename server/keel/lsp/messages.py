"""The parameters and results of Keel's commands. Their field names are public."""

from typing import Annotated, Literal

from lsprotocol import types
from msgspec import Meta, Struct

from keel import api


class Params(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, rename="camel"):
    pass


class SessionParams(Params, kw_only=True):
    session: str | None = None


class RequiredSessionParams(Params, kw_only=True):
    session: str


class FileParams(Params, kw_only=True):
    uri: str | None = None
    """The file that the user is in, which tells which project is meant."""


class SessionOrFileParams(SessionParams, kw_only=True):
    uri: str | None = None


class PromptDiagnostic(Struct):
    """The part of an LSP diagnostic that the model is sent."""

    range: types.Range
    message: str
    source: str | None = None


class PlaceParams(FileParams, kw_only=True):
    range: types.Range | None = None
    diagnostics: list[PromptDiagnostic] = []


class PromptParams(PlaceParams, kw_only=True):
    text: str
    session: str | None = None
    agent: str | None = None
    model: str | None = None
    effort: api.Effort | None = None
    delivery: api.Delivery = "steer"
    git_diff: bool = False
    images: tuple[api.PastedImage, ...] = ()
    wait: bool = False


class ActionParams(PlaceParams, kw_only=True):
    action: api.ActionName | Literal["comment"]
    text: str | None = None
    """The instruction or question that the user typed."""
    session: str | None = None
    """The session of an earlier action, which this one refines."""


class RunCommandParams(PlaceParams, kw_only=True):
    name: str
    arguments: str = ""


class RetryParams(SessionParams, kw_only=True):
    wait: bool = False


class CompactParams(RetryParams, kw_only=True):
    focus: str = ""


class WithdrawParams(SessionParams, kw_only=True):
    id: int


class PinParams(SessionParams, kw_only=True):
    position: int | None = None
    line: int | None = None
    """A line of the transcript, counted from 0. This is another way to name the message."""
    pinned: bool = True


class KeepParams(SessionOrFileParams, kw_only=True):
    hunk: int | None = None
    line: int | None = None
    """A line of the file, counted from 0. This is another way to name the hunk."""
    turn: int | bool = False
    """A prompt's position. True means the named hunk's turn, or else the last unreviewed one."""
    all: bool = False


class RevertParams(KeepParams, kw_only=True):
    reason: str = ""


class RestoreParams(SessionParams, kw_only=True):
    uris: Annotated[list[str], Meta(min_length=1)]


class RedoParams(SessionParams, kw_only=True):
    skip_conflicts: bool = False
    force: bool = False


class UndoParams(RedoParams, kw_only=True):
    to: int | None = None
    line: int | None = None
    """A line of the transcript, counted from 0. This is another way to name the prompt."""
    files: bool = True
    conversation: bool = True


class ShowBeforeParams(SessionParams, kw_only=True):
    uri: str
    show: bool = True


class ShowContextParams(SessionOrFileParams, kw_only=True):
    step: int | None = None
    request: bool = False


class ShowOutputParams(SessionParams, kw_only=True):
    name: str | None = None


class ShowQuestionParams(Params, kw_only=True):
    question: int | None = None


class AnswerParams(Params, kw_only=True):
    question: int
    """This is never implied, since the question that the user saw may have been replaced."""
    choice: int
    """Choices are counted from 1."""
    note: str = ""


class RemoveApprovalParams(SessionOrFileParams, kw_only=True):
    id: int


class AutoApproveParams(SessionOrFileParams, kw_only=True):
    on: bool


class ListSessionsParams(FileParams, kw_only=True):
    all: bool = False
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 50


class SearchSessionsParams(ListSessionsParams, kw_only=True):
    text: str


class RenameParams(SessionParams, kw_only=True):
    title: str


class ForkParams(SessionParams, kw_only=True):
    before: int | None = None


class ExportParams(SessionParams, kw_only=True):
    format: api.ExportFormat = "markdown"


class MoveParams(SessionParams, kw_only=True):
    to: str


class RelinkParams(Params, kw_only=True):
    old: str
    to: str


class StopJobParams(SessionParams, kw_only=True):
    id: str


class ChatParams(Params, kw_only=True):
    earlier: bool = False


class DetailParams(Params, kw_only=True):
    index: int


class OpenParams(Params, kw_only=True):
    place: str


class CompleteParams(Params, kw_only=True):
    text: str


class ChoicesParams(Params, kw_only=True):
    of: Literal["model", "effort", "agent"]


class ChooseParams(Params, kw_only=True):
    agent: str | None = None
    model: str | None = None
    effort: api.Effort | None = None


class SetKeyParams(Params, kw_only=True):
    provider: str
    key: str


class SessionResult(Struct, omit_defaults=True):
    session: str
    transcript: str
    outcome: api.Outcome | None = None
    """This and `message` are set only if the command waited for the turn's end."""
    message: str | None = None


class CancelResult(Struct):
    """The result of `keel.cancel`, and the `keel/drafts` notification."""

    drafts: list[api.Draft]


class UriResult(Struct):
    uri: str


class FileOutcome(Struct, omit_defaults=True, rename="camel"):
    uri: str
    outcome: Literal["restored", "recreated", "deleted", "moved", "conflict"]
    moved_from: str | None = None


class LeftFileInfo(Struct, rename="camel"):
    uri: str
    reason: str
    can_restore: bool
    """True if `keel.restore` would take the change back."""


class RevertResult(Struct, omit_defaults=True):
    files: list[str]
    conflicts: list[str]
    commands: list[str]
    prompt: str | None
    images: tuple[api.PastedImage, ...] = ()
    session: str | None = None
    blocked: bool = False
    """True if the conflicts stopped it, so that neither files nor conversation have changed."""
    outcomes: list[FileOutcome] = []
    left: list[LeftFileInfo] = []
    notes: list[str] = []


class PromptsResult(Struct):
    session: str
    prompts: list[api.PastPrompt]


class HunkInfo(Struct, omit_defaults=True):
    session: str
    id: int
    line: int
    """`count` lines from this one, counted from 0, have replaced the lines `old`."""
    count: int
    edited: bool
    old: list[str]
    note: str = ""
    """What lines cannot show: a move, a mode, a link, a folder or a binary file."""


class FileChanges(Struct, omit_defaults=True, rename="camel"):
    uri: str
    name: str
    kind: Literal["changed", "created", "deleted"]
    added: int
    removed: int
    before: str
    hunks: list[HunkInfo]
    moved_from: str | None = None
    opaque: bool = False
    """True if it is or was a binary file, a link or a folder, and so has no text to compare."""


class ApprovalsResult(Struct):
    session: str | None
    approvals: list[api.ListedApproval]


class SessionSummary(Struct, omit_defaults=True):
    session: str
    title: str
    folder: str
    updated: float
    """The Unix time in seconds."""
    current: bool
    position: int | None = None
    """This and `excerpt` are set only in search results."""
    excerpt: str | None = None


class ExportResult(Struct):
    text: str


class RelinkResult(Struct):
    sessions: list[str]


class JobInfo(Struct):
    id: str
    session: str
    command: str
    running: bool
    state: str
    log: str


class JobsResult(Struct):
    jobs: list[JobInfo]


class NoteInfo(Struct):
    name: str
    uri: str


class MemoryResult(Struct):
    enabled: bool
    folder: str
    notes: list[NoteInfo]


class SlashCommandInfo(Struct):
    name: str
    description: str


class ChoiceInfo(Struct):
    value: str
    detail: str
    current: bool


class ProviderSummary(Struct, omit_defaults=True):
    name: str
    connected: bool
    local: bool
    variable: str | None = None


class SetKeyResult(Struct):
    stored: bool
