"""Prints a turn: the model's words on standard output, and all else on standard error."""

import sys
import textwrap
from typing import assert_never

import click
import msgspec

from keel.agent.views.history_words import history_words
from keel.cli.screen import Screen
from keel.conversation.entries import (
    ChildEnded,
    ChildStarted,
    Compaction,
    CompactionDue,
    CompactionFailed,
    Entry,
    Prune,
    Reply,
    Todos,
    ToolResult,
    Update,
    WindowLearned,
)
from keel.conversation.events import (
    Changed,
    Event,
    Logged,
    Notice,
    Printed,
    Retrying,
    Streamed,
    ToolCallStarted,
    TurnEnded,
    TurnStarted,
)
from keel.conversation.parts import Reasoning, Text
from keel.conversation.usage import Spent
from keel.tools.bash import BASH

_DIFF_LINES, _OUTPUT_LINES = 40, 10
_WAITING = "Waiting for the model"
_TODO_MARKS = {"pending": " ", "in_progress": ">", "completed": "x", "cancelled": "-"}


def print_as_json(event: Event) -> None:
    if isinstance(event, ToolCallStarted):
        return
    line = {
        "event": type(event).__name__,
        **msgspec.to_builtins(event, builtin_types=[msgspec.Raw]),
    }
    click.echo(msgspec.json.encode(line))


class TextPrinter:
    def __init__(self, screen: Screen | None = None) -> None:
        self._screen = screen or Screen()
        self._running: set[str] = set()
        self._commands: set[str] = set()
        """The calls of the last reply that run a command."""
        self._printed = ""
        """The last of a running command's output that was shown."""
        self._children: set[str] = set()
        """The sessions of sub-agents."""
        self._spent = Spent()
        self._live = sys.stdout.isatty()

    def __call__(self, event: Event) -> None:
        if event.session in self._children and not isinstance(event, Notice | Retrying):
            self._of_child(event)
            return
        self._show_progress(event)
        match event:
            case Streamed(fragment=fragment):
                if isinstance(fragment, Text) and self._live:
                    self._screen.words(fragment.text)
            case Logged(entry=entry):
                self._entry(entry)
            case Retrying():
                self._screen.aside(
                    f"{event.reason} Trying again in {event.seconds:.0f} s.", "yellow"
                )
            case Notice():
                self._screen.aside(event.message, "yellow")
            case TurnEnded():
                if event.outcome != "done":
                    self._screen.aside(f"keel: {event.message or 'Stopped.'}", "red")
                if event.outcome == "failed" and not self._spent.input:
                    self._screen.aside("`keel doctor` checks the key, the model and its window.")
                if self._spent.input:
                    self._screen.aside(f"Session {event.session}: {self._spent}")
            case Printed():
                if sys.stderr.isatty():
                    self._printed = event.text
                    self._screen.aside(textwrap.indent(event.text.rstrip("\n"), "  "))
            case TurnStarted():
                pass
            case ToolCallStarted():
                self._screen.aside(f"> {event.title}", bold=True)
            case Changed():
                pass
            case _:
                assert_never(event)

    def _show_progress(self, event: Event) -> None:
        match event:
            case TurnStarted() | Logged(entry=Compaction() | CompactionFailed()):
                self._screen.busy(_WAITING)
            case Streamed(fragment=fragment):
                self._screen.busy("Thinking" if isinstance(fragment, Reasoning) else "Writing")
            case ToolCallStarted(call_id=call):
                self._running.add(call)
                self._screen.busy("Running")
            case Logged(entry=ToolResult(call_id=call)):
                self._running.discard(call)
                self._screen.busy("Running" if self._running else _WAITING)
            case Logged(entry=CompactionDue()):
                self._screen.busy("Summarising")
            case Retrying():
                self._screen.busy("Trying again")
            case TurnEnded():
                self._screen.busy(None)

    def _of_child(self, event: Event) -> None:
        if isinstance(event, ToolCallStarted):
            self._screen.aside(f"    > {event.title}")

    def _entry(self, entry: Entry) -> None:
        if isinstance(entry, Reply):
            # A pipe gets whole replies, and so never the start of an attempt that failed.
            if not self._live and entry.finish and entry.finish.stop != "failed":
                self._screen.words(
                    "\n".join(part.text for part in entry.parts if isinstance(part, Text))
                )
            self._screen.end_line()
            self._commands = {call.id for call in entry.calls if call.name == BASH.name}
            if entry.finish:
                self._spent.add(entry.finish.usage, entry.finish.cost)
        elif isinstance(entry, ToolResult):
            self._result(entry)
        elif isinstance(entry, Todos):
            for todo in entry.items:
                colour = "cyan" if todo.status == "in_progress" else None
                self._screen.aside(f"  [{_TODO_MARKS[todo.status]}] {todo.content}", colour)
        elif isinstance(entry, ChildStarted):
            self._children.add(entry.session)
            self._screen.aside(f"  {entry.agent} (session {entry.session}): {entry.description}")
        elif isinstance(entry, Update):
            self._screen.aside(
                f"+ context: {', '.join(section.label for section in entry.sections)}"
            )
        elif isinstance(entry, CompactionDue):
            self._screen.aside("~ Compacting…")
        elif isinstance(entry, Prune | Compaction | WindowLearned):
            self._screen.aside(f"~ {history_words(entry)}")
        if isinstance(entry, Compaction | CompactionFailed | ChildEnded):
            for finish in entry.calls:
                self._spent.add(finish.usage, finish.cost)

    def _result(self, result: ToolResult) -> None:
        if result.status == "cancelled":
            self._screen.aside("  cancelled", "red")
        elif result.status != "done":
            first_line = result.text.partition("\n")[0]
            self._screen.aside(f"  {result.status}: {first_line}", "red")
        elif result.call_id in self._commands and sys.stderr.isatty():
            self._rest_of_output(result.text)
        lines = (
            result.diff.replace("\r\n", "\n").removesuffix("\n").split("\n") if result.diff else []
        )
        if lines == self._screen.asked_diff:
            self._screen.asked_diff = []
            return
        self._screen.diff(lines[:_DIFF_LINES])
        if len(lines) > _DIFF_LINES:
            self._screen.aside(f"  … and {len(lines) - _DIFF_LINES} more lines")

    def _rest_of_output(self, whole: str) -> None:
        """Output is streamed a few times a second, so its end comes only with the result."""
        rest = whole.rpartition(self._printed)[2] if self._printed else whole
        lines, self._printed = rest.strip("\n").splitlines(), ""
        if len(lines) > _OUTPUT_LINES:
            self._screen.aside(f"  … {len(lines) - _OUTPUT_LINES} lines before these")
        for line in lines[-_OUTPUT_LINES:]:
            self._screen.aside(f"  {line}")
