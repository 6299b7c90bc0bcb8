"""Publishes Keel's findings in open rule, skill and settings files, and those of `/review`."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from lsprotocol import types

from keel import api
from keel.lsp.client import Client
from keel.lsp.documents import Documents
from keel.lsp.uris import path_of

DEBOUNCE_SECONDS = 0.2
_END_OF_LINE = 2**31 - 1
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


class Diagnostics:
    """`Documents` must handle each notification first, so that the text checked is current."""

    def __init__(
        self, keel: api.Keel, client: Client, documents: Documents, tasks: api.BackgroundTasks
    ) -> None:
        self._keel, self._client, self._documents, self._tasks = keel, client, documents, tasks
        self._watched: dict[str, Path] = {}
        """Symlinks are not resolved here, since a file's name says what it is for."""
        self._findings: dict[str, list[api.Finding]] = {}
        self._review: dict[Path, list[api.Finding]] = {}
        self._uris: dict[Path, str] = {}
        """How the editor spelled each file that it has ever opened."""
        self._stale: set[str] = set()
        self._checking: asyncio.Task[None] | None = None

    def findings(self, uri: str) -> list[api.Finding]:
        return self._findings.get(uri, [])

    def show_review(self, findings: Iterable[api.Finding]) -> None:
        """Replace the findings of the previous review."""
        previous, self._review = self._review, {}
        for finding in findings:
            self._review.setdefault(Path(finding.path or ""), []).append(finding)
        for path in previous | self._review:
            self._publish(self._uris.get(path, path.as_uri()))

    def did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        if path := path_of(uri := params.text_document.uri):
            self._uris[path.resolve()] = uri
            if api.is_read_by_keel(path):
                self._watched[uri] = path
                self._check_soon(uri)

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if params.text_document.uri in self._watched:
            self._check_soon(params.text_document.uri)

    def did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        if params.text_document.uri in self._watched:
            self.check_all()  # One file can shadow another, or switch it off.

    def did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        if self._watched.pop(uri := params.text_document.uri, None):
            self._stale.discard(uri)
            self._findings.pop(uri, None)
            self._publish(uri)

    def on_event(self, event: api.Event) -> None:
        if isinstance(event, api.ReviewFinished):
            self.show_review(event.findings)
        elif isinstance(event, api.TurnEnded | api.CurrentSessionChanged):
            self.check_all()  # Trust, the files and the model's context may all have changed.

    def check_all(self) -> None:
        for uri in self._watched:
            self._check_soon(uri)

    def _check_soon(self, uri: str) -> None:
        self._stale.add(uri)
        if self._checking:
            self._checking.cancel()
        self._checking = self._tasks.start(self._check_stale())

    async def _check_stale(self) -> None:
        await asyncio.sleep(DEBOUNCE_SECONDS)
        for uri in list(self._stale):
            if document := self._documents.get(uri):
                findings = await self._keel.inspector.findings(
                    self._watched[uri], document.lines.text
                )
                if uri in self._stale:  # It may have been closed meanwhile.
                    self._stale.remove(uri)
                    self._findings[uri] = findings
                    self._publish(uri)
        self._tasks.start(self._client.refresh_lenses())

    def _publish(self, uri: str) -> None:
        """Send both kinds of finding together, since each notification replaces the last."""
        document, path = self._documents.get(uri), path_of(uri)
        diagnostics = []
        if document:
            diagnostics = [_diagnostic(finding, "keel") for finding in self.findings(uri)]
            for diagnostic in diagnostics:
                diagnostic.range = document.lines.range(*document.lines.span(diagnostic.range))
        reviewed = self._review.get(path.resolve(), []) if path else []
        diagnostics += [_diagnostic(finding, "keel review") for finding in reviewed]
        params = types.PublishDiagnosticsParams(
            uri, diagnostics, document.version if document else None
        )
        self._client.server.text_document_publish_diagnostics(params)


def _diagnostic(finding: api.Finding, source: str) -> types.Diagnostic:
    line = types.Range(types.Position(finding.line, 0), types.Position(finding.line, _END_OF_LINE))
    return types.Diagnostic(line, finding.message, _SEVERITIES[finding.level], source=source)
