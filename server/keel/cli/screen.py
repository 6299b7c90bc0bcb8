"""Writes a turn to the terminal: the model's reply, side notes and a progress line."""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import click

from keel.api import escape_for_terminal
from keel.cli.wrapping import Wrapper

DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SPINNER_FRAME_SECONDS = 0.1
_ERASE_LINE = "\r\x1b[K"
# A tool call is not streamed, so a long one shows as a pause after the sentence before it.
_PAUSE_SECONDS = 1.5
_SENTENCE_ENDS = (".", ":", "!", "?")


class Screen:
    """The reply goes to standard output, and everything else to standard error."""

    def __init__(self) -> None:
        # If the reply goes through a pipe, another program may be writing to the terminal.
        self._owns_terminal = sys.stdout.isatty() and sys.stderr.isatty() and not _is_dumb()
        self.approval_diff: list[str] = []
        """The diff in the last approval request, which need not be shown again as the result."""
        self._wrapper = Wrapper()
        self._open_line = ""
        """The last piece of the reply, if it did not end its line."""
        self._last_reply_time = self._activity_start = 0.0
        self._activity: str | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._is_drawn = self._is_asking = self._after_aside = False
        self._deferred: list[Callable[[], None]] = []
        """These writes wait until the open question has been answered."""

    def write_reply(self, text: str) -> None:
        if self._is_asking:
            self._deferred.append(partial(self.write_reply, text))
        elif text:
            self._erase()
            if self._owns_terminal and self._after_aside:
                click.echo(err=True)
            shown = escape_for_terminal(text)
            if self._owns_terminal:
                shown = self._wrapper.feed(shown, _columns())
            click.echo(shown, nl=False)
            self._open_line = "" if text.endswith("\n") else text
            self._last_reply_time, self._after_aside = time.monotonic(), False

    def end_line(self) -> None:
        if self._open_line:
            self.write_reply("\n")

    def aside(self, text: str, colour: str | None = None, bold: bool = False) -> None:
        """Write a side note, dim unless it is bold or coloured. "reset" is the default colour."""
        if self._is_asking:
            self._deferred.append(partial(self.aside, text, colour, bold))
            return
        self.end_line()
        self._erase()
        if self._owns_terminal and self._last_reply_time and not self._after_aside:
            click.echo(err=True)
        dim = not (colour or bold)
        styled = click.style(
            escape_for_terminal(text), fg=colour, bold=bold or None, dim=dim or None
        )
        click.echo(styled, err=True, color=colour_wanted())
        self._after_aside = True

    def prompt(self, text: str, colour: str | None = None) -> None:
        """Write a part of the open question, without adding a line end."""
        line = text.removesuffix("\n")
        styled = click.style(line, fg=colour) + text[len(line) :] if colour else text
        click.echo(styled, nl=False, err=True, color=colour_wanted())

    def diff(self, lines: list[str], context_colour: str | None = None) -> None:
        for line in lines:
            self.aside(f"  {line}", DIFF_COLOURS.get(line[:1], context_colour))

    def set_activity(self, activity: str | None) -> None:
        """Show what Keel is waiting for on the progress line. None removes the line."""
        if not self._owns_terminal or activity == self._activity:
            return
        self._activity, self._activity_start = activity, time.monotonic()
        if self._timer:
            self._timer.cancel()
        if activity:
            self._tick()
        else:
            self._erase()

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Defer other output, which could scroll the question away or be mistaken for it."""
        self._erase()
        self._is_asking = True
        try:
            yield
        finally:
            self._is_asking, self._activity_start = False, time.monotonic()
            deferred, self._deferred = self._deferred, []
            for write in deferred:
                write()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_SPINNER_FRAME_SECONDS, self._tick)
        now = time.monotonic()
        if self._is_asking:
            return
        if self._open_line and now - self._last_reply_time > _PAUSE_SECONDS:
            click.echo(self._wrapper.feed("", _columns(), flush=True), nl=False)
            if self._open_line.endswith(_SENTENCE_ENDS):
                self.end_line()
        if not self._open_line:
            frame = _SPINNER_FRAMES[int(now / _SPINNER_FRAME_SECONDS) % len(_SPINNER_FRAMES)]
            line = f"{frame} {self._activity} ({now - self._activity_start:.0f} s, Ctrl-C stops)"
            # A line that wrapped could not be erased.
            dimmed = click.style(line[: _columns() - 1], dim=True)
            click.echo(f"{_ERASE_LINE}{dimmed}", nl=False, err=True)
            self._is_drawn = True

    def _erase(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            click.echo(_ERASE_LINE, nl=False, err=True)


def colour_wanted() -> bool | None:
    """Return click's `color` argument, where None means colour on a terminal only."""
    return False if os.environ.get("NO_COLOR") or _is_dumb() else None


def _columns() -> int:
    return shutil.get_terminal_size().columns


def _is_dumb() -> bool:
    return os.environ.get("TERM") == "dumb"
