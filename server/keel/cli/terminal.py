"""The `Editor` for the command line: files are on the disk, and questions go to the terminal."""

import asyncio
import re
import sys
import threading
from pathlib import Path

import click

from keel.permissions.questions import Answer, Question
from keel.workspace.buffers import Buffers
from keel.workspace.code import Lookup, Remark
from keel.workspace.editor import Change, NotAppliedError

# Control and direction characters could hide or rewrite what is on the screen.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_HOW_TO_TRUST = (
    "Some of this project's files wait for your trust. "
    "To grant it, run Keel on a terminal, or add --trust."
)


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


class Terminal:
    can_save = knows_code = False

    def __init__(self, yes: bool = False, trust: bool = False) -> None:
        self.buffers, self._asking = Buffers(), asyncio.Lock()
        self._yes, self._trust = yes, trust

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
            click.echo(f"Trusted:\n{inert(question.detail)}", err=True)
            return Answer(question.choices[0])
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            if question.kind == "trust":
                click.secho(_HOW_TO_TRUST, fg="yellow", err=True)
            return None
        click.secho(f"\n{inert(question.title)}", bold=True, err=True)
        click.echo(inert(question.detail), err=True)
        menu = "  ".join(f"[{n}] {inert(choice)}" for n, choice in enumerate(question.choices, 1))
        is_plain = question.kind in ("spending", "loop", "session")
        hint = "" if is_plain else "  (or say what to do instead)"
        click.echo(f"{menu}{hint}\n> ", nl=False, err=True)
        return _answer_to(question, (await _read_line()).strip())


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
