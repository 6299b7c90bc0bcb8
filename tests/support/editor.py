"""An editor and the person at it, for tests of the core that need no protocol."""

from typing import NamedTuple

from keel.conversation.requests import Response
from keel.workspace.buffers import Buffers
from keel.workspace.editor import NotAppliedError


class Answer(NamedTuple):
    """The option that the person picks, by the label that they see."""

    label: str
    note: str = ""


def labels(request):
    return tuple(option.label for option in request.options)


class FakeEditor:
    has_code_intelligence = False

    def __init__(self, can_save=False):
        self.buffers = Buffers()
        self.can_save = can_save
        self.questions = []
        self.changes = []
        self.answer = lambda question: Answer(labels(question)[0])

    def refuse(self, note=""):
        self.answer = lambda question: Response(question.option("reject").id, note)

    def open(self, path):
        self.buffers.opened(path, path.read_bytes().decode() if path.exists() else "", 0)

    def type(self, path, text):
        """Replaces the buffer's text without saving, opening the file first if need be."""
        if not self.buffers.get(path):
            self.open(path)
        self.buffers.changed(path, text, self.buffers.get(path).version + 1)

    def text(self, path):
        return self.buffers.get(path).text

    async def apply(self, change):
        self.changes.append(change)
        buffer = self.buffers.get(change.path)
        if buffer and buffer.version != change.version:
            raise NotAppliedError("stale")
        self.type(change.path, change.after)
        if change.save:
            await self.save(change.path)

    async def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.text(path).encode())
        # The server takes the document's text again before it handles the save.
        self.buffers.changed(path, self.text(path), self.buffers.get(path).version)
        self.buffers.saved(path)

    async def ask(self, question):
        self.questions.append(question)
        answer = self.answer(question)
        answer = await answer if hasattr(answer, "__await__") else answer
        if not isinstance(answer, Answer):
            return answer
        ids = {option.label: option.id for option in question.options}
        return Response(ids[answer.label], answer.note)
