"""What is written during a turn: the model's words, asides, and a line that shows progress."""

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

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_FRAMES, _FRAME_SECONDS = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", 0.1
_ERASE_LINE = "\r\x1b[K"
# A tool call arrives whole, so a long one is a silence after the sentence that announces it.
_SILENT_SECONDS, _SENTENCE_ENDS = 1.5, (".", ":", "!", "?")


class Screen:
    """The words go to standard output, and all else to standard error."""

    def __init__(self) -> None:
        # Where the words go through a pipe, another program may be writing to the terminal.
        self._is_ours = sys.stdout.isatty() and sys.stderr.isatty() and not _is_dumb()
        self.asked_diff: list[str] = []
        """That of the last approval, which need not be shown again as the result."""
        self._wrapper, self._open_line = Wrapper(), ""
        """The last words, if they did not end their line."""
        self._last_words = self._since = 0.0
        self._activity: str | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._is_drawn = self._is_asking = self._after_aside = False
        self._held: list[Callable[[], None]] = []
        """What is to be written once the open question has been answered."""

    def words(self, text: str) -> None:
        if self._is_asking:
            self._held.append(partial(self.words, text))
        elif text:
            self._erase()
            if self._is_ours and self._after_aside:
                click.echo(err=True)
            shown = (
                self._wrapper.feed(escape_for_terminal(text), _columns())
                if self._is_ours
                else escape_for_terminal(text)
            )
            click.echo(shown, nl=False)
            self._open_line = "" if text.endswith("\n") else text
            self._last_words, self._after_aside = time.monotonic(), False

    def end_line(self) -> None:
        if self._open_line:
            self.words("\n")

    def aside(self, text: str, colour: str | None = None, bold: bool = False) -> None:
        """Dim, unless it has a colour or is bold. The colour "reset" is the terminal's own."""
        if self._is_asking:
            self._held.append(partial(self.aside, text, colour, bold))
            return
        self.end_line()
        self._erase()
        if self._is_ours and self._last_words and not self._after_aside:
            click.echo(err=True)
        dim = not (colour or bold)
        styled = click.style(
            escape_for_terminal(text), fg=colour, bold=bold or None, dim=dim or None
        )
        click.echo(styled, err=True, color=colour_wanted())
        self._after_aside = True

    def prompt(self, text: str, colour: str | None = None) -> None:
        """Writes a part of the open question, and adds no line end."""
        line = text.removesuffix("\n")
        styled = click.style(line, fg=colour) + text[len(line) :] if colour else text
        click.echo(styled, nl=False, err=True, color=colour_wanted())

    def diff(self, lines: list[str], context_colour: str | None = None) -> None:
        for line in lines:
            self.aside(f"  {line}", _DIFF_COLOURS.get(line[:1], context_colour))

    def busy(self, activity: str | None) -> None:
        """Says what is being waited for, until the next call. None ends that."""
        if not self._is_ours or activity == self._activity:
            return
        self._activity, self._since = activity, time.monotonic()
        if self._timer:
            self._timer.cancel()
        if activity:
            self._tick()
        else:
            self._erase()

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Holds back other output, which could scroll the question away or pass for it."""
        self._erase()
        self._is_asking = True
        try:
            yield
        finally:
            self._is_asking, self._since = False, time.monotonic()
            held, self._held = self._held, []
            for write in held:
                write()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._tick)
        now = time.monotonic()
        if self._is_asking:
            return
        if self._open_line and now - self._last_words > _SILENT_SECONDS:
            click.echo(self._wrapper.feed("", _columns(), is_all=True), nl=False)
            if self._open_line.endswith(_SENTENCE_ENDS):
                self.end_line()
        if not self._open_line:
            frame = _FRAMES[int(now / _FRAME_SECONDS) % len(_FRAMES)]
            line = f"{frame} {self._activity} ({now - self._since:.0f} s, Ctrl-C stops)"
            dimmed = click.style(line[: _columns() - 1], dim=True)  # Wrapped, it would stay.
            click.echo(f"{_ERASE_LINE}{dimmed}", nl=False, err=True)
            self._is_drawn = True

    def _erase(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            click.echo(_ERASE_LINE, nl=False, err=True)


def colour_wanted() -> bool | None:
    """For click, to which None means: on a terminal only."""
    return False if os.environ.get("NO_COLOR") or _is_dumb() else None


def _columns() -> int:
    return shutil.get_terminal_size().columns


def _is_dumb() -> bool:
    return os.environ.get("TERM") == "dumb"
