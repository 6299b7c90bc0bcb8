"""Commands that open a page or a file in the editor, or answer a question from a page."""

from dataclasses import dataclass
from pathlib import PureWindowsPath

from keel.api import (
    ContextPage,
    Keel,
    KeelError,
    QuestionPage,
    TranscriptPage,
    is_on_another_host,
    split_place,
)
from keel.lsp import messages as m
from keel.lsp.client import Client
from keel.lsp.commands.registry import command
from keel.lsp.pages import Pages
from keel.lsp.places import Places
from keel.lsp.questions import Questions
from keel.lsp.uris import file_name, path_of


@dataclass
class PageCommands:
    keel: Keel
    client: Client
    pages: Pages
    places: Places
    questions: Questions

    @command("keel.showContext")
    async def show_context(self, params: m.ShowContextParams) -> m.UriResult:
        if id := params.session or self.keel.sessions.shown_id:
            await self.keel.sessions.get(id)
        if params.step is not None:  # A step that was never taken is refused, and opens nothing.
            await self.keel.inspector.report(id, step=params.step)
        self.keel.pages.context_file = self.places.file(params.uri)
        return await self.pages.show(ContextPage(id, params.step, as_json=params.request))

    @command("keel.showTranscript")
    async def show_transcript(self, params: m.SessionOrFileParams) -> m.UriResult:
        return await self.pages.show(TranscriptPage(await self._id(params)))

    @command("keel.showOutput")
    async def show_output(self, params: m.ShowOutputParams) -> m.UriResult:
        return await self.pages.show(
            await self.keel.pages.output_page(await self._id(params), params.name)
        )

    @command("keel.showQuestion", positional=("question",))
    async def show_question(self, params: m.ShowQuestionParams) -> m.UriResult:
        if (number := params.question or next(iter(self.questions.posted), None)) is None:
            raise KeelError("Keel is not waiting for an answer.")
        self.keel.pages.questions[number] = self.questions.request_numbered(number)
        return await self.pages.show(QuestionPage(number))

    @command("keel.answer", positional=("question", "choice", "note"))
    async def answer(self, params: m.AnswerParams) -> None:
        self.questions.answer(params.question, params.choice, params.note)

    @command("keel.open")
    async def open(self, params: m.OpenParams) -> m.UriResult:
        if page := self.pages.page(params.place):
            return await self.pages.show(page)
        name, line = split_place(params.place)
        as_on_windows = PureWindowsPath(file_name(name, windows=True) or name)
        if is_on_another_host(as_on_windows, self.keel.workspace.folders):
            raise KeelError(f"There is no file {name} on this machine.")
        path = path_of(name) if name.startswith("file:") else await self.keel.chat.find_file(name)
        if not (path and self.keel.workspace.files.exists(path)):
            raise KeelError(f"There is no file {name}.")
        uri = self.places.uri(path.resolve())
        await self.client.show_document(uri, take_focus=True, line=line)
        return m.UriResult(uri)

    async def _id(self, params: m.SessionParams) -> str:
        sessions = self.keel.sessions
        return (await sessions.first_of(params.session, sessions.last_prompted_id)).id
