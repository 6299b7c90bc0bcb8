"""What each running session is doing, in a few words."""

from collections.abc import Callable
from typing import assert_never

from keel.conversation.entries import (
    Compaction,
    CompactionDue,
    CompactionFailed,
    Entry,
    Reply,
    ToolResult,
)
from keel.conversation.escaping import visible
from keel.conversation.events import (
    Changed,
    Event,
    Logged,
    Notice,
    Outcome,
    Printed,
    Retrying,
    Streamed,
    ToolCallStarted,
    TurnEnded,
    TurnStarted,
)
from keel.conversation.parts import Text
from keel.tools.registry import describe_call

_THINKING, _COMPACTING = "Thinking", "Compacting"
_LONGEST_LINE = 120


class Activity:
    def __init__(self) -> None:
        self.listeners: list[Callable[[str, str | None], None]] = []
        """Each gets the session and its words, or None when its turn has ended."""
        self.running: dict[str, str] = {}
        self.ended: dict[str, Outcome] = {}
        """How the last turn ended, for those that do not run."""
        self._titles: dict[str, dict[str, str]] = {}
        """For each session, those of its last reply's calls that have no result yet."""
        self._started: dict[str, str] = {}
        """For each session, the title of the call that began last."""
        self._compaction_due: set[str] = set()

    def take(self, event: Event) -> None:
        match event:
            case TurnStarted(session):
                self.ended.pop(session, None)
                self.running[session] = ""
                self._set(session, _COMPACTING if session in self._compaction_due else _THINKING)
            case Streamed(session, fragment):
                self._set(session, "Writing" if isinstance(fragment, Text) else _THINKING)
            case Logged(session, entry):
                self._take_entry(session, entry)
            case Retrying(session, reason, attempt, seconds):
                self._set(session, f"Retry {attempt} after {seconds:.0f} s: {reason}")
            case TurnEnded(session, outcome):
                self.ended[session] = outcome
                del self.running[session]
                self._titles.pop(session, None)
                self._started.pop(session, None)
                self._changed(session, None)
            case Printed(session, text):
                line = " ".join(text.rstrip().rpartition("\n")[2].split())[:_LONGEST_LINE]
                if line and (running := self._started.get(session)):
                    self._set(session, f"{running}: {visible(line)}")
            case ToolCallStarted(session, title=title):
                self._started[session] = title
                self._set(session, title)
            case Notice() | Changed():
                pass
            case _:
                assert_never(event)

    def _take_entry(self, session: str, entry: Entry) -> None:
        titles = self._titles.setdefault(session, {})
        if isinstance(entry, Reply):
            self._titles[session] = {call.id: describe_call(call).title for call in entry.calls}
        elif isinstance(entry, ToolResult) and entry.call_id in titles:
            del titles[entry.call_id]
            self._set(session, next(iter(titles.values()), _THINKING))
        elif isinstance(entry, CompactionDue):
            self._compaction_due.add(session)
            self._set(session, _COMPACTING)
        elif isinstance(entry, Compaction | CompactionFailed):
            self._compaction_due.discard(session)
            self._set(session, _THINKING)

    def _set(self, session: str, words: str) -> None:
        """An idle session logs entries too, such as those that fill a fork."""
        if session in self.running and self.running[session] != words:
            self.running[session] = words
            self._changed(session, words)

    def _changed(self, session: str, words: str | None) -> None:
        for listener in self.listeners:
            listener(session, words)
