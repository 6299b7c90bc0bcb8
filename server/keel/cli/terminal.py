"""Shows Keel's requests on the terminal, and reads the answers."""

import asyncio
import sys

from keel.api import ApprovalRequest, Option, Response, UserRequest
from keel.cli.keyboard import read_line, read_until_quiet
from keel.cli.screen import Screen

_NON_INTERACTIVE_HINTS = {
    "trust": "Some of this project's files wait for your trust. "
    "To grant it, run Keel on a terminal, or add --trust.",
    "approval": "A call needs your approval, and is refused. "
    "To approve it, run Keel with a terminal as its input, or add --yes.",
    "sandbox": "Grant hosts, ports and paths in advance with the `sandbox` setting, and full "
    "access with an `allow` rule for the command. Or run Keel with a terminal as its input, or "
    "add --yes, which gives every command full access.",
}
_OTHER_ANSWERS = {
    "approval": ", y or n, or say what to do instead",
    "loop": ", or say what to do instead",
    "question": ", or answer in your own words",
}
_DENY_HOLDS = "--yes does not approve a command that may reach files that a rule denies."
_REJECT_KEY = "0"
_TYPE_AHEAD_NOTICE = "What you typed before the choices appeared has been ignored."
# A question accepts an answer only after the keyboard has been idle for this long.
_QUIET_SECONDS = 0.4
_QUIET_SECONDS_AFTER_TYPING = 0.8
_PASTE_SECONDS = 0.05


class Terminal:
    def __init__(
        self, yes: bool = False, trust: bool = False, screen: Screen | None = None
    ) -> None:
        self._asking = asyncio.Lock()
        self._yes, self._trust, self._screen = yes, trust, screen or Screen()
        self._hints = dict(_NON_INTERACTIVE_HINTS)
        """Each hint is removed from here once it has been shown."""

    async def ask(self, question: UserRequest) -> Response | None:
        async with self._asking:  # Sub-agents ask concurrently, but there is one keyboard.
            return await self._ask(question)

    async def _ask(self, question: UserRequest) -> Response | None:
        if self._yes and isinstance(question, ApprovalRequest):
            if question.may_break_deny:
                self._screen.aside(_DENY_HOLDS, "yellow")
                return Response(question.option("reject").id)
            return Response(question.option("allow_once").id)
        if self._trust and question.kind == "trust":
            self._screen.aside(f"Trusted:\n{question.escaped().detail}", "reset")
            return Response(question.option("allow_once").id)
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            self._explain_refusal(question)
            return None
        shown = question.escaped()
        self._show(shown)
        if isinstance(question, ApprovalRequest) and question.path:
            self._screen.approval_diff = _lines(question.detail.replace("\r\n", "\n"))
        with self._screen.asking():
            # Keys that come before the user can have read the question were meant for another.
            if await read_until_quiet(_QUIET_SECONDS):
                await read_until_quiet(_QUIET_SECONDS_AFTER_TYPING)
                self._screen.prompt(f"{_TYPE_AHEAD_NOTICE}\n", "yellow")
            for key, option in zip(_keys(shown), shown.options, strict=True):
                self._screen.prompt(f"[{key}] {option.label}\n", "cyan")
            return await self._read_answer(question)

    def _explain_refusal(self, question: UserRequest) -> None:
        kind: str = question.kind
        if isinstance(question, ApprovalRequest) and question.widens_sandbox:
            kind, title = "sandbox", question.escaped().title
            self._screen.aside(f"Refused, with no terminal to ask: {title}", "yellow")
        if hint := self._hints.pop(kind, None):
            self._screen.aside(hint, "yellow")

    def _show(self, question: UserRequest) -> None:
        self._screen.aside(f"\n{question.title}", bold=True)
        lines = _lines(question.detail)
        if isinstance(question, ApprovalRequest) and question.path:
            self._screen.diff(lines, context_colour="reset")
        elif question.detail:
            self._screen.aside("\n".join(f"  {line}" for line in lines), "reset")

    async def _read_answer(self, question: UserRequest) -> Response:
        """Read a choice. Any other text rejects the request, and is passed on to the model."""
        while True:
            self._screen.prompt(f"Type a number{_OTHER_ANSWERS.get(question.kind, '')}: ")
            line = ""
            try:
                line = await read_line()
            finally:
                if not line.endswith("\n"):  # After Ctrl-C or Ctrl-D.
                    self._screen.prompt("\n")
            if not line.endswith("\n"):
                return Response(question.option("reject").id)
            typed = line.strip()
            choice = _choice_for(typed, question) if typed else None
            # A number that matches no choice is a typo, unless the model asked a question.
            is_typo = typed.isdecimal() and question.kind != "question"
            if choice or (typed and not is_typo):
                pasted = await read_until_quiet(_PASTE_SECONDS)
                if choice:
                    return Response(choice.id)
                return Response(question.option("reject").id, note=(line + pasted).strip())


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _keys(question: UserRequest) -> list[str]:
    """Return the key to type for each choice. The key that rejects is always the same.

    Labels are matched first, so a choice whose number is also a label uses its own label as key.
    """
    labels = [option.label for option in question.options]
    numbers = [
        _REJECT_KEY if option.kind == "reject" else str(number)
        for number, option in enumerate(question.options, 1)
    ]
    return [
        label if number in labels else number for number, label in zip(numbers, labels, strict=True)
    ]


def _choice_for(typed: str, question: UserRequest) -> Option | None:
    by_label = {option.label: option for option in question.options}
    if typed in by_label:
        return by_label[typed]
    by_word: dict[str, Option] = {}
    if question.kind != "question":  # The model's own options may have no yes among them.
        by_word = {"yes": question.option("allow_once"), "no": question.option("reject")}
    by_word |= dict(zip(_keys(question), question.options, strict=True))
    by_word |= {label.strip().casefold(): option for label, option in by_label.items()}
    word = typed.casefold()
    return by_word.get(word) or by_word.get({"y": "yes", "n": "no"}.get(word, word))
