"""Shows and answers a question in an editor that has no dialog for it."""

from msgspec import Struct

from keel.conversation.errors import KeelError
from keel.conversation.markdown import code_block
from keel.conversation.requests import ApprovalRequest, Response, UserRequest
from keel.conversation.text import well_formed
from keel.lsp.commands.command import Commands, Shown, show
from keel.lsp.pages.page import QuestionPage
from keel.lsp.window import Window


class Reading(Struct, forbid_unknown_fields=True):
    question: int | None = None
    """By default the oldest."""


class Answering(Struct, forbid_unknown_fields=True):
    question: int
    """Never implied: the question that was seen may since have given way to another."""
    choice: int
    """From 1."""
    note: str = ""


async def show_question(window: Window, given: Reading) -> Shown:
    if (number := given.question or next(iter(window.questions.posted), None)) is None:
        raise KeelError("Keel is not waiting for an answer.")
    window.pages.contents.questions[number] = _in_full(number, _posted(window, number).escaped())
    return await show(window, QuestionPage(number))


async def answer(window: Window, given: Answering) -> None:
    choices = _posted(window, given.question).options
    if not 1 <= given.choice <= len(choices):
        raise KeelError(f"Question {given.question} has the choices 1 to {len(choices)}.")
    chosen = Response(choices[given.choice - 1].id, well_formed(given.note.strip()))
    window.questions.answer(given.question, chosen)


COMMANDS: Commands = {
    "keel.answer": (Answering, answer),
    "keel.showQuestion": (Reading, show_question),
}


def _posted(window: Window, number: int) -> UserRequest:
    if number not in window.questions.posted:
        raise KeelError(
            f"Question {number} is not open. `keel.showQuestion` shows the one that is."
        )
    return window.questions.posted[number].question


def _in_full(number: int, question: UserRequest) -> str:
    """All that a model or a file wrote is fenced, so that it cannot pass for Keel's own words."""
    choices = (f"{index}. {choice.label}" for index, choice in enumerate(question.options, 1))
    is_diff = isinstance(question, ApprovalRequest) and question.path
    blocks = [
        f"# Question {number}",
        code_block(question.title),
        *[code_block(question.detail, "diff" if is_diff else "text")] * bool(question.detail),
        code_block("\n".join(choices)),
        f'Answer with a code action, or with the command `keel.answer {number} CHOICE "NOTE"`.'
        "\nThe note is optional, and goes to the model. Editing this file answers nothing.",
    ]
    return "\n\n".join(blocks) + "\n"
