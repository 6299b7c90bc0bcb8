"""Publishes what Keel finds in the open files that are written for it, and in a review."""

import asyncio
from pathlib import Path

from lsprotocol import types
from lsprotocol.types import Position, Range

from keel.agent.service import Service
from keel.config.findings import Finding
from keel.config.loading import check_settings, is_settings_file
from keel.context.rules.places import is_rule_file
from keel.conversation.events import Event, TurnEnded
from keel.lsp.client import Client
from keel.lsp.documents import Document, Documents
from keel.lsp.features.review_findings import END_OF_LINE, SEVERITIES, ReviewAnswers, findings_in
from keel.lsp.positions import Lines
from keel.lsp.tasks import Tasks
from keel.lsp.uris import path_of

QUIET_SECONDS = 0.2


def holds_instructions(path: Path) -> bool:
    return path.name == "SKILL.md" or is_rule_file(path)


class Diagnostics:
    """Each notification goes to `Documents` first, so that the text here is the editor's."""

    def __init__(
        self, client: Client, service: Service, documents: Documents, tasks: Tasks
    ) -> None:
        self._client, self._service = client, service
        self._documents, self._tasks = documents, tasks
        self._checked: dict[str, Path] = {}
        """By URI, with symlinks as they are: it is the name that says what a file is for."""
        self._published: dict[str, list[Finding]] = {}
        self._reviewed: dict[Path, list[types.Diagnostic]] = {}
        self._reviews = ReviewAnswers(self._take_review)
        self._uris: dict[Path, str] = {}
        """How the editor spells each file that it has opened."""
        self._outdated: set[str] = set()
        self._checking: asyncio.Task[None] | None = None

    def published(self, uri: str) -> list[Finding]:
        return self._published.get(uri, [])

    def show_review(self, findings: dict[Path, list[types.Diagnostic]]) -> None:
        """They replace those of the review before."""
        before, self._reviewed = self._reviewed, findings
        for path in before | findings:
            self._send(self._uris.get(path, path.as_uri()))

    def did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        uri = params.text_document.uri
        if not (path := path_of(uri)):
            return
        self._uris[path.resolve()] = uri
        if holds_instructions(path) or is_settings_file(path):
            self._checked[uri] = path
            self._outdate(uri)

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if params.text_document.uri in self._checked:
            self._outdate(params.text_document.uri)

    def did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        if params.text_document.uri in self._checked:
            self.check_all()  # One file can shadow another, or switch it off.

    def did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        if self._checked.pop(uri, None):
            self._outdated.discard(uri)
            self._published.pop(uri, None)
            self._send(uri)

    def take(self, event: Event) -> None:
        self._reviews.take(event)
        if isinstance(event, TurnEnded):  # It may have brought trust, new files and new states.
            self.check_all()

    def check_all(self) -> None:
        for uri in self._checked:
            self._outdate(uri)

    def _take_review(self, session: str, answer: str) -> None:
        async def show() -> None:
            home = (await self._service.session(session)).project.folder
            self.show_review(findings_in(answer, home, self._service.workspace.reach(home)))

        self._tasks.start(show())

    def _outdate(self, uri: str) -> None:
        self._outdated.add(uri)
        if self._checking:
            self._checking.cancel()
        self._checking = self._tasks.start(self._check_outdated())

    async def _check_outdated(self) -> None:
        await asyncio.sleep(QUIET_SECONDS)
        for uri in list(self._outdated):
            if document := self._documents.named(uri):
                findings = await self._findings(self._checked[uri], document)
                if uri in self._outdated:  # Or it was closed meanwhile.
                    self._outdated.remove(uri)
                    self._publish(document, findings)
        self._tasks.start(self._client.refresh_lenses())

    async def _findings(self, path: Path, document: Document) -> list[Finding]:
        if not is_settings_file(path):
            return await self._service.findings(path)
        project = self._service.project(path)
        return check_settings(path, document.lines.text, project.folder, project.trust)

    def _publish(self, document: Document, findings: list[Finding]) -> None:
        self._published[document.uri] = findings
        self._send(document.uri)

    def _send(self, uri: str) -> None:
        """Each notification replaces the last, so it has to carry both kinds."""
        document, path = self._documents.named(uri), path_of(uri)
        own = [_diagnostic(f, document.lines) for f in self.published(uri)] if document else []
        reviewed = self._reviewed.get(path.resolve(), []) if path else []
        version = document.version if document else None
        self._client.server.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(uri, [*own, *reviewed], version)
        )


def _diagnostic(finding: Finding, lines: Lines) -> types.Diagnostic:
    whole_line = Range(Position(finding.line, 0), Position(finding.line, END_OF_LINE))
    where = lines.range(*lines.span(whole_line))
    return types.Diagnostic(where, finding.message, SEVERITIES[finding.level], source="keel")
