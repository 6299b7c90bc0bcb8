"""Code actions that stand in for a dialog: read a question, and answer it."""

from collections.abc import Iterator

from lsprotocol import types

from keel.lsp.client import inert
from keel.lsp.questions import gist
from keel.lsp.window import Window


def question_actions(window: Window) -> Iterator[types.Command]:
    """Reading comes first, so that choosing the top entry out of habit approves nothing."""
    for number, (question, _) in window.questions.posted.items():
        title = f"Keel: Read question {number} in full"
        yield types.Command(title, "keel.showQuestion", arguments=[{"question": number}])
        for index, choice in enumerate(question.escaped().options, 1):
            title = f"Keel: {inert(choice.label)} ({number}: {gist(question)})"
            argument = {"question": number, "choice": index}
            yield types.Command(title, "keel.answer", arguments=[argument])
