"""Renders the text and the links of each page."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, assert_never

import msgspec

from keel.app.changes import Changes
from keel.app.inspector import Inspector
from keel.app.pages import (
    BeforePage,
    ChangesPage,
    ContextPage,
    OutputPage,
    Page,
    QuestionPage,
    TranscriptPage,
    parse_page_path,
)
from keel.app.review_items import PendingFile
from keel.app.session import Session
from keel.app.sessions import Sessions
from keel.app.views.context_report import render_context_report
from keel.conversation.errors import KeelError
from keel.conversation.markdown import code_block, code_span, escape_inline
from keel.conversation.requests import ApprovalRequest, UserRequest
from keel.store.outputs import RETENTION_DAYS
from keel.workspace.folders import display_path

_EXPIRED = f"This output is gone: Keel keeps whole outputs for {RETENTION_DAYS} days."
_NO_CHANGES = "That file has no changes to review.\n"


class PageLink(NamedTuple):
    line: int
    """Counted from 0."""
    text: str
    target: str


class PageContents:
    def __init__(self, sessions: Sessions, inspector: Inspector, changes: Changes) -> None:
        self._sessions, self._inspector, self._changes = sessions, inspector, changes
        self._change_lists: dict[str, list[_ListLine]] = {}
        """Each session's list of changes as it was last rendered, which its links must match."""
        self._before_paths: dict[BeforePage, Path] = {}
        """A page's name holds only a hash of its file's path."""
        self.context_file: Path | None = None
        """The file whose rules the context page includes."""
        self.questions: dict[int, UserRequest] = {}
        """The requests that the user has asked to read, by number."""

    async def text(self, page: Page) -> str:
        match page:
            case TranscriptPage(id):
                return await (await self._sessions.get(id)).transcript_markdown()
            case ContextPage():
                report = await self._inspector.report(page.session, self.context_file, page.step)
                if page.as_json:
                    return msgspec.json.format(bytes(report.body)).decode() + "\n"
                return render_context_report(report)
            case OutputPage():
                return await asyncio.to_thread(_output_text, page)
            case ChangesPage(id):
                lines = self._change_lists[id] = await _list_changes(await self._sessions.get(id))
                return "".join(f"{line.text}\n" for line in lines)
            case BeforePage():
                return (await self.texts_before([page]))[page]
            case QuestionPage(number):
                request = self.questions.get(number)
                return (
                    _question_text(number, request) if request else "There is no such question.\n"
                )
            case _:
                assert_never(page)

    async def links(self, page: Page | None) -> list[PageLink]:
        if isinstance(page, ChangesPage):
            lines = enumerate(self._change_lists.get(page.session, ()))
            return [
                PageLink(index, line.text, line.file.as_uri()) for index, line in lines if line.file
            ]
        if isinstance(page, TranscriptPage):
            transcript = await (await self._sessions.get(page.session)).transcript()
            return [
                PageLink(line, block.text.partition("\n")[0], block.link)
                for line, block in transcript.blocks_with_lines()
                if block.link
            ]
        return []

    async def output_page(self, session: str, name: str | None = None) -> OutputPage:
        """Find a session's saved output. By default it is the last one that was cut short."""
        name = name or (await (await self._sessions.get(session)).transcript()).timeline.last_output
        if name is None:
            raise KeelError("No output has been cut short in this session.")
        if parse_page_path((page := OutputPage(session, name)).path) is None:
            raise KeelError(f"{name!r} is not the name of an output. The transcript links to them.")
        if not page.file.is_file():
            raise KeelError(_EXPIRED)
        return page

    async def pending_changes(self) -> str:
        """List every session's pending changes, as Markdown."""
        lines = []
        for file in await self._changes.pending():
            sessions = ", ".join(dict.fromkeys(hunk.session for hunk in file.hunks))
            details = f"{_describe(file.kind, file.note)}, {len(file.hunks)} to review"
            lines.append(f"- {code_span(file.name)} {details}, from {sessions}\n")
        return "# Pending changes\n\n" + ("".join(lines) or "No change waits for review.\n")

    def before_page(self, file: PendingFile) -> BeforePage:
        page = BeforePage.of(file.newest_session, file.path)
        self._before_paths[page] = file.path
        return page

    async def texts_before(self, pages: Collection[BeforePage]) -> dict[BeforePage, str]:
        """Compare only its own file for one page, and each pending file once for several."""
        only = self._before_paths.get(next(iter(pages))) if len(pages) == 1 else None
        files = {BeforePage.of("", f.path).name: f for f in await self._changes.pending(only)}
        texts = dict.fromkeys(pages, _NO_CHANGES)
        for page in pages:
            if file := files.get(page.name):
                self._before_paths[page], texts[page] = file.path, file.before or ""
        return texts


def _output_text(page: OutputPage) -> str:
    if page.is_too_large:
        return f"This output is too large to show here. Open it as a file:\n{page.file}\n"
    try:
        return page.file.read_bytes().decode("utf-8", "replace")
    except FileNotFoundError:
        return f"{_EXPIRED}\n"


def _question_text(number: int, request: UserRequest) -> str:
    """Everything that a model or a file wrote is fenced, so that it cannot pass for Keel's."""
    request = request.escaped()
    is_diff = isinstance(request, ApprovalRequest) and request.path
    options = (f"{index}. {option.label}" for index, option in enumerate(request.options, 1))
    blocks = [f"# Question {number}", code_block(request.title)]
    if request.detail:
        blocks.append(code_block(request.detail, "diff" if is_diff else "text"))
    blocks += [
        code_block("\n".join(options)),
        f'Answer with a code action, or with the command `keel.answer {number} CHOICE "NOTE"`.'
        "\nThe note is optional, and goes to the model. Editing this file answers nothing.",
    ]
    return "\n\n".join(blocks) + "\n"


@dataclass(frozen=True, slots=True)
class _ListLine:
    text: str
    file: Path | None = None
    """The file that the line links to."""


def _describe(kind: str, note: str) -> str:
    return f"{kind} ({escape_inline(note)})" if note else kind


async def _list_changes(session: Session) -> list[_ListLine]:
    """List the files that a session has changed, as lines of Markdown."""
    state = await session.state()

    def item(path: Path, details: str = "") -> _ListLine:
        name = code_span(display_path(path, state.project.folder))
        return _ListLine(f"- {name}{details}", path if path.is_file() else None)

    lines = [_ListLine(f"# Changes of session {session.id}"), _ListLine("")]
    files = await session.changed_files()
    for file in files:
        status = f"{file.pending} to review" if file.pending else "kept"
        details = [_describe(file.kind, file.note), f"+{file.added} -{file.removed}", status]
        if file.note and not (file.added or file.removed):
            del details[1]
        lines.append(item(file.path, f" {', '.join(details)}"))
    if not files:
        lines.append(_ListLine("No file was edited."))
    if others := await session.unreviewed_files():
        lines += map(_ListLine, ("", "## Not offered for review", ""))
        lines += [item(file.path, f": {file.reason}") for file in others]
    return lines
