"""The `Editor` for the command line: files are on the disk, and questions go to the terminal."""

import asyncio
import sys
import threading
from pathlib import Path

import click

from keel.cli.screen import Screen
from keel.permissions.questions import Answer, Question
from keel.workspace.buffers import Buffers
from keel.workspace.code import Lookup, Remark
from keel.workspace.editor import Change, NotAppliedError

_WITHOUT_A_KEYBOARD = {
    "trust": "Some of this project's files wait for your trust. "
    "To grant it, run Keel on a terminal, or add --trust.",
    "approval": "A call needs your approval, and is refused. "
    "To approve it, run Keel with a terminal as its input, or add --yes.",
}
_OR_IN_WORDS = {
    "approval": ", y or n, or say what to do instead",
    "loop": ", or say what to do instead",
    "question": ", or answer in your own words",
}


class Terminal:
    can_save = knows_code = False

    def __init__(
        self, yes: bool = False, trust: bool = False, screen: Screen | None = None
    ) -> None:
        self.buffers, self._asking = Buffers(), asyncio.Lock()
        self._yes, self._trust, self._screen = yes, trust, screen or Screen()
        self._hints = dict(_WITHOUT_A_KEYBOARD)
        """Those not yet given."""

    async def apply(self, change: Change) -> None:
        raise NotAppliedError("a terminal has no buffers")

    async def save(self, path: Path) -> None:
        raise NotAppliedError("a terminal has no buffers")

    async def errors(self, path: Path, wait: float) -> list[Remark]:
        return []

    async def look_up(self, asked: Lookup) -> list[Remark]:
        return []

    async def ask(self, question: Question) -> Answer | None:
        async with self._asking:  # Sub-agents ask side by side, but there is one keyboard.
            return await self._ask(question)

    async def _ask(self, question: Question) -> Answer | None:
        if self._yes and question.kind == "approval":
            return Answer(question.choices[0])
        if self._trust and question.kind == "trust":
            self._screen.aside(f"Trusted:\n{question.detail}", "reset")
            return Answer(question.choices[0])
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            if hint := self._hints.pop(question.kind, None):
                self._screen.aside(hint, "yellow")
            return None
        with self._screen.asking():
            self._show(question)
            return _answer_to(question, await _typed(question))

    def _show(self, question: Question) -> None:
        self._screen.aside(f"\n{question.title}", bold=True)
        # To a shell, a carriage return is a character like any other.
        detail = question.detail.replace("\r\n", "\n" if question.path else "\\r\n")
        lines = detail.removesuffix("\n").split("\n")
        if question.path:
            self._screen.diff(lines, context_colour="reset")
            self._screen.asked_diff = lines
        elif question.detail:
            self._screen.aside("\n".join(f"  {line}" for line in lines), "reset")
        for number, choice in enumerate(question.choices, 1):
            self._screen.aside(f"[{number}] {choice}", "cyan")


async def _typed(question: Question) -> str:
    """A number that is no choice is taken for a slip, unless the model asked."""
    numbers = [str(n) for n, _ in enumerate(question.choices, 1)]
    while True:
        ways = _OR_IN_WORDS.get(question.kind, "")
        click.echo(f"Type a number{ways}: ", nl=False, err=True)
        line = ""
        try:
            line = await _read_line()
        finally:
            if not line.endswith("\n"):  # After Ctrl-C or Ctrl-D.
                click.echo(err=True)
        typed = line.strip()
        if typed in numbers or not typed.isdecimal() or question.kind == "question":
            return typed


def _answer_to(question: Question, typed: str) -> Answer:
    """Anything that is not a plain choice refuses, and is passed on to the model."""
    choices = {str(n): choice for n, choice in enumerate(question.choices, 1)}
    choices |= dict.fromkeys(("y", "yes"), question.choices[0])
    choices |= dict.fromkeys(("", "n", "no"), question.choices[-1])
    choice = choices.get(typed.lower())
    return Answer(choice) if choice else Answer(question.choices[-1], note=typed)


def _read_line() -> asyncio.Future[str]:
    """In a daemon thread, so that Ctrl-C need not wait for Enter."""
    loop = asyncio.get_running_loop()
    line: asyncio.Future[str] = loop.create_future()

    def deliver(text: str) -> None:
        if not line.done():
            line.set_result(text)

    def read() -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
            loop.call_soon_threadsafe(deliver, keyboard.readline().decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
    return line
