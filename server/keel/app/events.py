"""The events that front ends receive. Each has the id of its session, where there is one.

The core emits a few low-level events. This module derives the typed ones from them, so that no
front end has to interpret log entries.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from keel.config.findings import Finding
from keel.conversation import entries
from keel.conversation import events as core
from keel.conversation.entries import Confinement, Entry, Todo, ToolStatus
from keel.conversation.parts import Reasoning, Text
from keel.conversation.text import dump_json
from keel.conversation.usage import Usage

_logger = logging.getLogger(__name__)
_COMPACTION_REASONS: dict[entries.CompactionReason, str] = {
    "window": "the window was nearly full",
    "overflow": "the provider refused the request as too long",
    "price": "a shorter history costs less",
    "user": "you asked for it",
}


@dataclass(frozen=True, slots=True)
class PromptStarted:
    """The model is about to be sent a prompt. One turn can take several queued prompts."""

    session: str
    text: str
    """What the user typed, before any slash command was expanded."""
    is_steering: bool


@dataclass(frozen=True, slots=True)
class TextDelta:
    """More of the model's reply. After `Retrying`, the reply starts again."""

    session: str
    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    session: str
    text: str


@dataclass(frozen=True, slots=True)
class ReplyFinished:
    session: str
    text: str
    failed: bool


@dataclass(frozen=True, slots=True)
class ToolCallFinished:
    """Every call gets one, even a call that was cancelled before `ToolCallStarted`."""

    session: str
    call_id: str
    status: ToolStatus
    output: str
    """The result as the model reads it."""
    diff: str
    paths: tuple[Path, ...]
    """The files that the call read or changed."""
    exit_code: int | None
    changed: tuple[Path, ...] = ()
    """The files that a command or an MCP call changed."""
    sandbox: Confinement | None = None
    """How a command was confined. It is None for other calls, and where there is no sandbox."""


@dataclass(frozen=True, slots=True)
class TodosUpdated:
    session: str
    todos: tuple[Todo, ...]


@dataclass(frozen=True, slots=True)
class SubagentStarted:
    session: str
    child: str
    """The id of the sub-agent's session, which its own events carry."""
    agent: str
    description: str


@dataclass(frozen=True, slots=True)
class ContextUpdated:
    session: str
    labels: tuple[str, ...]
    """The context sources whose changes the model was sent."""


@dataclass(frozen=True, slots=True)
class CompactionStarted:
    session: str


@dataclass(frozen=True, slots=True)
class CompactionFinished:
    session: str
    error: str | None


@dataclass(frozen=True, slots=True)
class HistoryChanged:
    """The history was pruned or compacted, or the model's context window proved smaller."""

    session: str
    description: str


@dataclass(frozen=True, slots=True)
class TokensUsed:
    """One model call's usage. A sub-agent's calls are repeated in its parent when it ends."""

    session: str
    usage: Usage
    cost: float | None


@dataclass(frozen=True, slots=True)
class ActivityChanged:
    session: str
    activity: str | None
    """What the turn is doing, in a few words. None once the turn has ended."""


@dataclass(frozen=True, slots=True)
class ChangesUpdated:
    """The pending changes may be different, because files were edited, reviewed or undone."""

    session: str | None = None
    """None if the changes of any session may be concerned."""


@dataclass(frozen=True, slots=True)
class ConversationRewound:
    """An undo or a redo changed which messages the session has."""

    session: str


@dataclass(frozen=True, slots=True)
class ReviewFinished:
    """The model has answered `/review`."""

    session: str
    findings: tuple[Finding, ...]


@dataclass(frozen=True, slots=True)
class CurrentSessionChanged:
    session: str | None


@dataclass(frozen=True, slots=True)
class StatusChanged:
    """The settings, the user's choices or the open requests have changed."""

    session: str | None = None


Event = (
    core.Event
    | PromptStarted
    | TextDelta
    | ReasoningDelta
    | ReplyFinished
    | ToolCallFinished
    | TodosUpdated
    | SubagentStarted
    | ContextUpdated
    | CompactionStarted
    | CompactionFinished
    | HistoryChanged
    | TokensUsed
    | ActivityChanged
    | ChangesUpdated
    | ConversationRewound
    | ReviewFinished
    | CurrentSessionChanged
    | StatusChanged
)
Listener = Callable[[Event], None]

# These names are public: `keel run --json` prints them, whatever the classes are called.
_JSON_NAMES: dict[type, str] = {
    core.TurnStarted: "TurnStarted",
    core.ReplyFragment: "Streamed",
    core.EntryLogged: "Logged",
    core.CommandOutput: "Printed",
    core.Retrying: "Retrying",
    core.Notice: "Notice",
    core.SessionUpdated: "Changed",
    core.TurnEnded: "TurnEnded",
}


def event_as_json(event: Event) -> bytes | None:
    """Return the line that `keel run --json` prints, or None for an event that it leaves out."""
    if (name := _JSON_NAMES.get(type(event))) is None:
        return None
    fields = msgspec.to_builtins(event, builtin_types=[msgspec.Raw])
    return dump_json({"event": name, **fields})


class EventBus:
    def __init__(self) -> None:
        self._listeners: list[Listener] = []
        self._running: set[str] = set()

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Return a function that unsubscribes. Listeners run on the loop, and must not block."""
        self._listeners = [*self._listeners, listener]

        def unsubscribe() -> None:
            self._listeners = [other for other in self._listeners if other is not listener]

        return unsubscribe

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:  # A failure to display a turn must not end it.
                _logger.exception("An event listener failed")

    def forward(self, event: core.Event) -> None:
        """Emit one of the core's events, and then those that follow from it."""
        if isinstance(event, core.TurnStarted):
            self._running.add(event.session)
        self.emit(event)
        match event:
            case core.ReplyFragment(session, Text(text)) if text:
                self.emit(TextDelta(session, text))
            case core.ReplyFragment(session, Reasoning(text)) if text:
                self.emit(ReasoningDelta(session, text))
            case core.EntryLogged(session, entries.Rewind()):
                self.emit(ConversationRewound(session))
            # An idle session logs entries too, such as the copies that fill a fork.
            case core.EntryLogged(session, entry) if session in self._running:
                for derived in _events_for(session, entry):
                    self.emit(derived)
            case core.TurnEnded(session):
                self._running.discard(session)
                self.emit(ChangesUpdated(session))  # A command may have committed the changes.


def _events_for(session: str, entry: Entry) -> Iterator[Event]:
    match entry:
        case entries.Prompt():
            yield PromptStarted(session, entry.command or entry.text, entry.steering)
        case entries.Reply(finish=finish) if finish:
            text = "\n".join(part.text for part in entry.parts if isinstance(part, Text))
            yield ReplyFinished(session, text, failed=finish.stop == "failed")
            yield TokensUsed(session, finish.usage, finish.cost)
        case entries.ToolResult():
            paths = tuple(map(Path, entry.touched))
            yield ToolCallFinished(
                session,
                entry.call_id,
                entry.status,
                entry.text,
                entry.diff,
                paths,
                entry.exit_code,
                tuple(map(Path, entry.changed)),
                entry.sandbox,
            )
            if entry.diff or entry.changed:
                yield ChangesUpdated(session)
        case entries.Todos():
            yield TodosUpdated(session, entry.items)
        case entries.ChildStarted():
            yield SubagentStarted(session, entry.session, entry.agent, entry.description)
        case entries.ChildEnded():
            yield ChangesUpdated(session)
        case entries.ContextUpdate():
            yield ContextUpdated(session, tuple(section.label for section in entry.sections))
        case entries.CompactionDue():
            yield CompactionStarted(session)
        case entries.Compaction():
            yield CompactionFinished(session, error=None)
        case entries.CompactionFailed():
            yield CompactionFinished(session, error=entry.reason)
    if isinstance(entry, entries.Prune | entries.Compaction | entries.ContextWindowLearned):
        yield HistoryChanged(session, describe_history_entry(entry))
    if isinstance(entry, entries.Compaction | entries.CompactionFailed | entries.ChildEnded):
        for call in entry.calls:
            yield TokensUsed(session, call.usage, call.cost)


def describe_history_entry(
    entry: entries.Prune | entries.Compaction | entries.ContextWindowLearned,
) -> str:
    match entry:
        case entries.Prune():
            return f"Pruned old output ({entry.reason}): about {entry.freed:,} tokens freed"
        case entries.Compaction():
            return f"Compacted, since {_COMPACTION_REASONS[entry.reason]}"
        case entries.ContextWindowLearned():
            return f"Window learned: {entry.model} is now held to {entry.tokens:,} tokens"
