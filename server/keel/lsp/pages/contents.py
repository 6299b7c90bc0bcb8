"""The text of each page."""

import asyncio
from functools import partial
from pathlib import Path
from typing import assert_never

import msgspec

from keel.agent.service import Service
from keel.agent.views.changes_document import Line, changes_document
from keel.agent.views.context_document import context_document
from keel.agent.views.transcript import Transcript
from keel.conversation.errors import KeelError
from keel.lsp.activity import Activity
from keel.lsp.pages.page import (
    BeforePage,
    ChangesPage,
    ContextPage,
    OutputPage,
    Page,
    QuestionPage,
    TranscriptPage,
    before_name,
    page_uri,
)
from keel.store.outputs import KEPT_DAYS, Outputs

# A larger message would hold up the editor, which reads a file far more cheaply.
LARGEST_SENT = 5 * 2**20
EXPIRED = f"This output is gone: Keel keeps whole outputs for {KEPT_DAYS} days."


class Contents:
    def __init__(self, service: Service, activity: Activity, *, virtual: bool) -> None:
        self._service, self._activity, self._virtual = service, activity, virtual
        self._transcripts: dict[str, Transcript] = {}
        self._listed: dict[str, list[Line]] = {}
        """Each session's list of changes as it was last read, which its links have to match."""
        self.context_file: Path | None = None
        """The file for which the context was last asked."""
        self.questions: dict[int, str] = {}
        """The text of each question that the user has asked to read."""

    async def text(self, page: Page) -> str:
        match page:
            case TranscriptPage(id):
                transcript, session = await self.transcript(id), await self._service.session(id)
                unasked, activity = (
                    await self._service.is_unasked(id),
                    self._activity.running.get(id),
                )
                return transcript.markdown(session.log.streaming, activity, unasked)
            case ContextPage():
                report = await self._service.inspect(page.session, self.context_file, page.step)
                if page.as_json:
                    return msgspec.json.format(bytes(report.body)).decode() + "\n"
                return context_document(report)
            case OutputPage():
                return await asyncio.to_thread(_output_text, output_file(page))
            case ChangesPage(id):
                lines = await changes_document(self._service, id)
                self._listed[id] = lines
                return "".join(f"{line.text}\n" for line in lines)
            case BeforePage(id, name):
                for path in (await self._service.session(id)).journal.paths():
                    if before_name(path) == name:
                        return await (await self._service.review(id)).text_before(path)
                raise KeelError("This session has not changed that file.")
            case QuestionPage(number):
                return self.questions.get(number, "There is no such question.\n")
            case _:
                assert_never(page)

    async def links(self, page: Page | None) -> list[tuple[int, str, str]]:
        """Each line that leads somewhere: its number from 0, its text and the target's URI."""
        if isinstance(page, ChangesPage):
            lines = enumerate(self._listed.get(page.session, ()))
            return [(number, line.text, line.file.as_uri()) for number, line in lines if line.file]
        if isinstance(page, TranscriptPage):
            blocks = (await self.transcript(page.session)).placed()
            return [(line, b.text.partition("\n")[0], b.link) for line, b in blocks if b.link]
        return []

    async def transcript(self, id: str) -> Transcript:
        session = await self._service.session(id)
        if id not in self._transcripts:
            self._transcripts[id] = Transcript(
                id, partial(self.output_uri, id), lambda child: page_uri(TranscriptPage(child))
            )
        return self._transcripts[id].follow(session.log.branch)

    def output_uri(self, session: str, name: str) -> str:
        page = OutputPage(session, name)
        file = output_file(page)
        return page_uri(page) if self._virtual and not _is_huge(file) else file.as_uri()


def output_file(page: OutputPage) -> Path:
    return Outputs(page.session).folder / page.name


def _output_text(file: Path) -> str:
    if _is_huge(file):
        return f"This output is too large to show here. Open it as a file:\n{file}\n"
    try:
        return file.read_bytes().decode("utf-8", "replace")
    except FileNotFoundError:
        return f"{EXPIRED}\n"


def _is_huge(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > LARGEST_SENT
