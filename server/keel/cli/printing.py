"""Prints a turn: the model's reply on standard output, and everything else on standard error."""

import sys
import textwrap
from pathlib import Path

import click

from keel import api
from keel.cli.screen import Screen

_MAX_DIFF_LINES = 40
_MAX_OUTPUT_LINES = 10
_WAITING = "Waiting for the model"
_TODO_MARKS = {"pending": " ", "in_progress": ">", "completed": "x", "cancelled": "-"}


def print_as_json(event: api.Event) -> None:
    if line := api.event_as_json(event):
        click.echo(line)


class TextPrinter:
    def __init__(self, screen: Screen | None = None) -> None:
        self._screen = screen or Screen()
        self._running: dict[str, api.ToolCallStarted] = {}
        self._last_output = ""
        """The piece of a running command's output that was shown last."""
        self._subagents: set[str] = set()
        self._spent = api.UsageTotal()
        self._streams_text = sys.stdout.isatty()

    def __call__(self, event: api.Event) -> None:
        if event.session not in self._subagents or isinstance(event, api.Notice | api.Retrying):
            self._print(event)
        elif isinstance(event, api.ToolCallStarted):
            self._screen.aside(f"    > {event.title}")

    def _print(self, event: api.Event) -> None:
        screen = self._screen
        match event:
            case api.TextDelta():
                screen.set_activity("Writing")
                if self._streams_text:
                    screen.write_reply(event.text)
            case api.ReasoningDelta():
                screen.set_activity("Thinking")
            case api.ReplyFinished():
                # A pipe gets whole replies, and so never the start of an attempt that failed.
                if not (self._streams_text or event.failed):
                    screen.write_reply(event.text)
                screen.end_line()
            case api.TokensUsed():
                self._spent.add(event.usage, event.cost)
            case api.ToolCallStarted():
                self._running[event.call_id] = event
                screen.set_activity("Running")
                screen.aside(f"> {api.escape_invisible(event.title)}", bold=True)
            case api.CommandOutput() if sys.stderr.isatty():
                self._last_output = event.text
                screen.aside(textwrap.indent(event.text.rstrip("\n"), "  "))
            case api.ToolCallFinished():
                started = self._running.pop(event.call_id, None)
                screen.set_activity("Running" if self._running else _WAITING)
                self._print_result(event, is_command=bool(started and started.name == "bash"))
            case api.TodosUpdated():
                for todo in event.todos:
                    colour = "cyan" if todo.status == "in_progress" else None
                    screen.aside(f"  [{_TODO_MARKS[todo.status]}] {todo.content}", colour)
            case api.SubagentStarted():
                self._subagents.add(event.child)
                screen.aside(f"  {event.agent} (session {event.child}): {event.description}")
            case api.ContextUpdated():
                screen.aside(f"+ context: {', '.join(event.labels)}")
            case api.CompactionStarted():
                screen.set_activity("Summarising")
                screen.aside("~ Compacting…")
            case api.HistoryChanged():
                screen.aside(f"~ {event.description}")
            case api.TurnStarted() | api.CompactionFinished():
                screen.set_activity(_WAITING)
            case api.Retrying():
                screen.set_activity("Trying again")
                screen.aside(f"{event.reason} Trying again in {event.seconds:.0f} s.", "yellow")
            case api.Notice():
                screen.aside(event.message, "yellow")
            case api.TurnEnded():
                screen.set_activity(None)
                self._print_ending(event)

    def _print_ending(self, ended: api.TurnEnded) -> None:
        if ended.outcome != "done":
            self._screen.aside(f"keel: {ended.message or 'Stopped.'}", "red")
        if self._spent.input:
            self._screen.aside(f"Session {ended.session}: {self._spent}")
        elif ended.outcome == "failed":
            self._screen.aside("`keel doctor` checks the key, the model and its window.")

    def _print_result(self, result: api.ToolCallFinished, is_command: bool) -> None:
        if result.status == "cancelled":
            self._screen.aside("  cancelled", "red")
        elif result.status != "done":
            first_line = result.output.partition("\n")[0]
            self._screen.aside(f"  {result.status}: {first_line}", "red")
        elif is_command and sys.stderr.isatty():
            self._print_rest_of_output(result.output)
        elif result.exit_code:
            self._screen.aside(f"  exit code {result.exit_code}", "red")
        if result.sandbox == "outside":
            self._screen.aside("  ran outside the sandbox", "yellow")
        if names := api.changed_names(result.changed, Path.cwd()):
            self._screen.aside(f"  changed {', '.join(names)}", "cyan")
        diff = result.diff.replace("\r\n", "\n").removesuffix("\n")
        lines = diff.split("\n") if diff else []
        if lines == self._screen.approval_diff:  # The user saw this diff when approving the call.
            self._screen.approval_diff = []
            return
        self._screen.diff(lines[:_MAX_DIFF_LINES])
        if len(lines) > _MAX_DIFF_LINES:
            self._screen.aside(f"  … and {len(lines) - _MAX_DIFF_LINES} more lines")

    def _print_rest_of_output(self, whole: str) -> None:
        """Print the end of a command's output, which has not been shown yet.

        Output is streamed a few times a second, so its end comes only with the result.
        """
        rest = whole.rpartition(self._last_output)[2] if self._last_output else whole
        lines, self._last_output = rest.strip("\n").splitlines(), ""
        if len(lines) > _MAX_OUTPUT_LINES:
            self._screen.aside(f"  … {len(lines) - _MAX_OUTPUT_LINES} lines before these")
        for line in lines[-_MAX_OUTPUT_LINES:]:
            self._screen.aside(f"  {line}")
