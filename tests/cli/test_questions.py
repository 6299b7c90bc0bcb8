"""Questions on a real pseudo-terminal: only what is typed after the choices appear answers."""

import asyncio
import os
import pty
import sys
import termios
from pathlib import Path

import click
import pytest

from keel.cli import terminal as terminal_module
from keel.cli.screen import Screen
from keel.cli.terminal import Terminal
from keel.conversation.requests import Option, Response, UserRequest
from tests.cli.test_screen import on_terminal
from tests.support.command import KEEL
from tests.support.harness import until, write_files
from tests.support.model import Call, Hang, Think

__all__ = ["on_terminal"]

KINDS = {request.kind: request for request in UserRequest.__subclasses__()}
PROMPT = "Type a number"


def question(*choices, kind="approval", title="Go on?", detail="rm notes.txt", path=None):
    """Each option's id is its label, and the last one rejects."""
    *others, last = choices or ("Allow", "Refuse")
    other_kind = "answer" if kind == "question" else "allow_once"
    options = [Option(id=label, label=label, kind=other_kind) for label in others]
    options.append(Option(id=last, label=last, kind="reject"))
    extra = {"path": path} if path else {}
    return KINDS[kind](session=None, title=title, detail=detail, options=tuple(options), **extra)


class TerminalUser:
    """The other side of the terminal that Keel's `Terminal` has as its input."""

    def __init__(self, keyboard):
        self.keyboard, self.screen, self._written = keyboard, Screen(), b""
        self.terminal = Terminal(screen=self.screen)

    @property
    def shown(self):
        try:
            while True:
                self._written += os.read(self.keyboard, 4096)
        except BlockingIOError:
            return click.unstyle(self._written.decode()).replace("\r\n", "\n")

    def type(self, text):
        os.write(self.keyboard, text.encode())

    async def ask(self, asked):
        """Returns the pending answer, once the terminal asks for it."""
        before = self.shown.count(PROMPT)
        answer = asyncio.ensure_future(self.terminal.ask(asked))
        await until(lambda: self.shown.count(PROMPT) > before or answer.done())
        return answer

    async def answer(self, asked, typed):
        answer = await self.ask(asked)
        self.type(typed)
        return await answer


@pytest.fixture
def sit(monkeypatch):
    """Called in the test itself, since pytest sets `sys.stderr` anew when a test begins."""
    for name in ("_QUIET_SECONDS", "_QUIET_SECONDS_AFTER_TYPING"):
        monkeypatch.setattr(terminal_module, name, 0.05, raising=False)
    keyboard, device = pty.openpty()
    os.set_blocking(keyboard, False)
    with os.fdopen(device, closefd=False) as reading, os.fdopen(device, "w") as writing:

        def sit():
            monkeypatch.setattr(sys, "stdin", reading)
            monkeypatch.setattr(sys, "stderr", writing)
            return TerminalUser(keyboard)

        yield sit
        monkeypatch.undo()
    os.close(keyboard)


def test_yes_typed_while_the_model_thinks_approves_nothing(model, project, on_terminal):
    write_files(project, {"notes.txt": "mine"})
    thinking = Hang([Think("Hm.")])
    thinking.blocks.append(Call("bash", command="rm notes.txt"))
    model.script(thinking, "Kept.")
    run = on_terminal(*KEEL, "run", "--effort", "high", "Go.")
    run.until("Thinking (")
    os.write(run.keyboard, b"y\n")
    thinking.release()
    run.until(PROMPT)
    os.write(run.keyboard, b"n\n")
    assert run.end()[0] == 0 and (project / "notes.txt").exists()
    assert b"has been ignored" in run.written


@pytest.mark.parametrize("kind", KINDS)
async def test_no_kind_of_question_takes_earlier_input(sit, kind):
    seat = sit()
    seat.type("1\n")
    assert await seat.answer(question(kind=kind), "refuse\n") == Response("Refuse")


@pytest.mark.parametrize("early", ["y", "no thanks\n", "some\npasted\ny\nlines", "\x04", "\n"])
async def test_half_a_line_or_a_paste_is_no_part_of_the_answer(sit, early):
    seat = sit()
    seat.type(early)
    modes = termios.tcgetattr(sys.stdin)
    assert await seat.answer(question(), "\ny\n") == Response("Allow")
    assert termios.tcgetattr(sys.stdin) == modes


async def test_the_end_of_a_sentence_that_a_question_interrupts_is_no_answer(sit):
    seat = sit()
    seat.type("and fix the ke")
    answer = asyncio.ensure_future(seat.ask(question()))
    await until(lambda: "rm notes.txt" in seat.shown)
    seat.type("y\n")
    pending = await answer
    seat.type("n\n")
    assert await pending == Response("Refuse")


async def test_a_double_yes_answers_one_of_two_questions(sit):
    seat = sit()
    first = await seat.ask(question())
    second = asyncio.ensure_future(seat.terminal.ask(question(detail="rm other.txt")))
    seat.type("y\ny\n")
    assert await first == Response("Allow")
    await until(lambda: seat.shown.count(PROMPT) == 2)
    seat.type("n\n")
    assert await second == Response("Refuse")


async def test_a_withdrawn_question_takes_nothing_from_the_next(sit):
    seat = sit()
    withdrawn = await seat.ask(question())
    seat.type("y")
    withdrawn.cancel()
    assert await seat.answer(question(), "n\n") == Response("Refuse")


async def test_a_pasted_note_reaches_the_model_whole(sit):
    note = "Use this:\ny\nand that"
    assert await sit().answer(question(), note) == Response("Refuse", note)


async def test_other_output_waits_for_the_answer(sit):
    seat = sit()
    answer = await seat.ask(question())
    seat.screen.aside("> bash ls")
    seat.type("n\n")
    await answer
    assert seat.shown.endswith("instead: n\n> bash ls\n")


@pytest.mark.parametrize(
    ("options", "typed", "expected"),
    [
        (["No", "Yes"], "yes", Response("Yes")),
        (["No", "Yes"], "Y", Response("Yes")),
        (["No", "Yes"], "n", Response("No")),
        (["No", "Yes"], "2", Response("Yes")),
        (["Delete it", "Keep it"], "yes", Response("None of these", "yes")),
        (["Delete it", "Keep it"], "keep it", Response("Keep it")),
        (["2", "4", "1"], "1", Response("1")),
        (["2", "4", "1"], "4", Response("4")),
        (["0", "5"], "0", Response("0")),
        (["mb", "MB"], "mb", Response("mb")),
        (["Few", "Many"], "17", Response("None of these", "17")),
    ],
)
async def test_labels_match_first(sit, options, typed, expected):
    asked = question(*options, "None of these", kind="question")
    assert await sit().answer(asked, f"{typed}\n") == expected


async def test_a_number_that_is_a_label_is_not_offered_for_another_choice(sit):
    seat = sit()
    await seat.answer(question("2", "4", "1", "None of these", kind="question"), "0\n")
    assert "[2] 2\n[4] 4\n[3] 1\n[0] None of these\n" in seat.shown


async def test_a_key_has_one_meaning_however_many_choices_there_are(sit):
    seat, long = sit(), question("Allow", "For this session", "For this project", "Refuse")
    assert await seat.answer(long, "2\n") == Response("For this session")
    assert await seat.answer(question(), "2\n1\n") == Response("Allow")
    for asked in (long, question()):
        assert await seat.answer(asked, "0\n") == Response("Refuse")


@pytest.mark.parametrize("path", [None, Path("a.py")])
@pytest.mark.parametrize("hidden", "\u200b\u00a0\u202e\ufe01\u3164\U000e0041\x1b\r")
async def test_every_part_of_a_question_reveals_hidden_characters(sit, hidden, path):
    seat, label = sit(), f"Allow `a{hidden}b`"
    asked = question(label, "Refuse", title=f"t{hidden}t", detail=f"+d{hidden}d", path=path)
    assert await seat.answer(asked, "1\n") == Response(label)
    assert seat.shown.count(f"<U+{ord(hidden):04X}>") == 3


async def test_a_label_cannot_forge_another_choice(sit):
    seat = sit()
    await seat.answer(question("Delete\n[2] Keep", "None of these", kind="question"), "0\n")
    assert "[1] Delete<U+000A>[2] Keep\n" in seat.shown


@pytest.mark.parametrize(
    ("lines", "shown"), [("-a\r\n+b\r\n", "-a\n+b\n"), ("-a\n+a\r\n", "-a\n+a<U+000D>\n")]
)
def test_a_diff_shows_line_ends_only_where_they_differ(lines, shown):
    header = "--- a\n+++ a\n@@ -1 +1 @@\n"
    assert question(detail=header + lines, path=Path("a")).escaped().detail == header + shown
