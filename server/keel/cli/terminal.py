"""The `Editor` for the command line: files are on the disk, and questions go to the terminal."""

import asyncio
import sys
from pathlib import Path

from keel.cli.keyboard import read_line, read_until_quiet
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
_NO_KEY = "0"
_IGNORED = "What you typed before the choices appeared has been ignored."
# How long the keyboard has to be still before a question takes an answer; longer if it was in use.
_QUIET_SECONDS, _QUIET_SECONDS_AFTER_TYPING = 0.4, 0.8
_PASTE_SECONDS = 0.05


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
            self._screen.aside(f"Trusted:\n{question.escaped().detail}", "reset")
            return Answer(question.choices[0])
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            if hint := self._hints.pop(question.kind, None):
                self._screen.aside(hint, "yellow")
            return None
        shown = question.escaped()
        self._show(shown)
        if question.path:
            self._screen.asked_diff = _lines(question.detail.replace("\r\n", "\n"))
        with self._screen.asking():
            # Keys that come before the user can have read the question were meant for another.
            if await read_until_quiet(_QUIET_SECONDS):
                await read_until_quiet(_QUIET_SECONDS_AFTER_TYPING)
                self._screen.prompt(f"{_IGNORED}\n", "yellow")
            for key, label in zip(_keys(shown), shown.choices, strict=True):
                self._screen.prompt(f"[{key}] {label}\n", "cyan")
            return await self._read_answer(question)

    def _show(self, question: Question) -> None:
        self._screen.aside(f"\n{question.title}", bold=True)
        lines = _lines(question.detail)
        if question.path:
            self._screen.diff(lines, context_colour="reset")
        elif question.detail:
            self._screen.aside("\n".join(f"  {line}" for line in lines), "reset")

    async def _read_answer(self, question: Question) -> Answer:
        """Words that name no choice refuse, and are passed on to the model."""
        while True:
            self._screen.prompt(f"Type a number{_OR_IN_WORDS.get(question.kind, '')}: ")
            line = ""
            try:
                line = await read_line()
            finally:
                if not line.endswith("\n"):  # After Ctrl-C or Ctrl-D.
                    self._screen.prompt("\n")
            if not line.endswith("\n"):
                return Answer(question.choices[-1])
            typed = line.strip()
            choice = _choice_for(typed, question) if typed else None
            # A bare Enter is a slip. So is a number that is no choice, unless the model asked.
            if choice or (typed and (question.kind == "question" or not typed.isdecimal())):
                pasted = await read_until_quiet(_PASTE_SECONDS)
                if choice:
                    return Answer(choice)
                return Answer(question.choices[-1], note=(line + pasted).strip())


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _keys(question: Question) -> list[str]:
    """Returns each choice's key. The one that refuses is the same however many there are.

    Labels match first, so a choice whose number is another's label goes by its own label.
    """
    numbers = [*map(str, range(1, len(question.choices))), _NO_KEY]
    return [
        label if number in question.choices else number
        for number, label in zip(numbers, question.choices, strict=True)
    ]


def _choice_for(typed: str, question: Question) -> str | None:
    if typed in question.choices:
        return typed
    # The model's options come in any order, so its first one need not mean yes.
    is_yes_or_no = question.kind != "question"
    meanings = {"yes": question.choices[0], "no": question.choices[-1]} if is_yes_or_no else {}
    meanings |= dict(zip(_keys(question), question.choices, strict=True))
    meanings |= {choice.strip().casefold(): choice for choice in question.choices}
    word = typed.casefold()
    return meanings.get(word) or meanings.get({"y": "yes", "n": "no"}.get(word, word))
