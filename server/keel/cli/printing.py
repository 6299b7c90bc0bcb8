"""Prints a turn: the model's words on standard output, and all else on standard error."""

import sys
import textwrap
from typing import assert_never

import click
import msgspec

from keel.agent.views.call_titles import call_title
from keel.agent.views.history_words import history_words
from keel.cli.terminal import inert
from keel.conversation.entries import (
    ChildEnded,
    ChildStarted,
    Compaction,
    CompactionDue,
    CompactionFailed,
    Entry,
    Prune,
    Reply,
    ToolResult,
    ToolStart,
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
    TurnEnded,
    TurnStarted,
)
from keel.conversation.parts import Text
from keel.conversation.usage import Spent

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_DIFF_LINES = 40


def print_as_json(event: Event) -> None:
    line = {
        "event": type(event).__name__,
        **msgspec.to_builtins(event, builtin_types=[msgspec.Raw]),
    }
    click.echo(msgspec.json.encode(line))


class TextPrinter:
    def __init__(self) -> None:
        self._titles: dict[str, str] = {}
        self._children: dict[str, dict[str, str]] = {}
        """The titles of each sub-agent's calls, by its session."""
        self._spent = Spent()
        self._mid_line = False
        self._live = sys.stdout.isatty()

    def __call__(self, event: Event) -> None:
        if event.session in self._children and not isinstance(event, Notice | Retrying):
            self._of_child(event)
            return
        match event:
            case Streamed(fragment=fragment):
                if isinstance(fragment, Text) and self._live:
                    self._words(fragment.text)
            case Logged(entry=entry):
                self._entry(entry)
            case Retrying():
                self._aside(f"{event.reason} Trying again in {event.seconds:.0f} s.", "yellow")
            case Notice():
                self._aside(event.message, "yellow")
            case TurnEnded():
                if event.outcome != "done":
                    self._aside(f"keel: {event.message or 'Stopped.'}", "red")
                if self._spent.input:
                    self._aside(f"Session {event.session}: {self._spent}")
            case Printed():
                if sys.stderr.isatty():
                    self._aside(textwrap.indent(event.text.rstrip("\n"), "  "))
            case TurnStarted():
                pass
            case Changed():
                pass
            case _:
                assert_never(event)

    def _of_child(self, event: Event) -> None:
        match event:
            case Logged(session, Reply() as reply):
                self._children[session] = {call.id: call_title(call) for call in reply.calls}
            case Logged(session, ToolStart(call_id=call)):
                self._aside(f"    > {self._children[session][call]}")

    def _entry(self, entry: Entry) -> None:
        if isinstance(entry, Reply):
            # A pipe gets whole replies, and so never the start of an attempt that failed.
            if not self._live and entry.finish and entry.finish.stop != "failed":
                self._words("\n".join(part.text for part in entry.parts if isinstance(part, Text)))
            self._end_line()
            self._titles = {call.id: call_title(call) for call in entry.calls}
            if entry.finish:
                self._spent.add(entry.finish.usage, entry.finish.cost)
        elif isinstance(entry, ToolStart):
            self._aside(f"> {self._titles[entry.call_id]}")
        elif isinstance(entry, ToolResult):
            self._result(entry)
        elif isinstance(entry, ChildStarted):
            self._children[entry.session] = {}
            self._aside(f"  {entry.agent} (session {entry.session}): {entry.description}")
        elif isinstance(entry, Update):
            self._aside(f"+ context: {', '.join(section.label for section in entry.sections)}")
        elif isinstance(entry, CompactionDue):
            self._aside("~ Compacting…")
        elif isinstance(entry, Prune | Compaction | WindowLearned):
            self._aside(f"~ {history_words(entry)}")
        if isinstance(entry, Compaction | CompactionFailed | ChildEnded):
            for finish in entry.calls:
                self._spent.add(finish.usage, finish.cost)

    def _result(self, result: ToolResult) -> None:
        if result.status != "done":
            first_line = result.text.partition("\n")[0]
            self._aside(f"  {result.status}: {first_line}", "red")
        lines = result.diff.split("\n") if result.diff else []
        for line in lines[:_DIFF_LINES]:
            self._aside(f"  {line}", _DIFF_COLOURS.get(line[:1]))
        if len(lines) > _DIFF_LINES:
            self._aside(f"  … and {len(lines) - _DIFF_LINES} more lines")

    def _words(self, text: str) -> None:
        if text:
            click.echo(inert(text), nl=False)
            self._mid_line = not text.endswith("\n")

    def _aside(self, text: str, colour: str | None = None) -> None:
        self._end_line()
        click.secho(inert(text), err=True, fg=colour, dim=colour is None)

    def _end_line(self) -> None:
        if self._mid_line:
            self._words("\n")
