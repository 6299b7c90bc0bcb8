"""Converts the URIs, ranges and diagnostics in a command into the API's paths and `EditorFocus`."""

from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from keel import api
from keel.lsp.documents import Documents
from keel.lsp.messages import PlaceParams, PromptDiagnostic
from keel.lsp.pages import Pages
from keel.lsp.positions import Lines
from keel.lsp.uris import path_of


@dataclass
class Places:
    """Resolves the place in the editor that a command names: a file, a selection or a comment."""

    workspace: api.Workspace
    documents: Documents
    pages: Pages

    def file(self, uri: str | None) -> Path | None:
        """Return the path of one of the user's files, or None for a transcript or other URI."""
        return path_of(uri) if uri and not self.pages.page(uri) else None

    def required_file(self, uri: str | None) -> Path:
        if (path := self.file(uri)) is None:
            raise api.KeelError("This needs the `uri` of a file.")
        return path

    def focus(self, place: PlaceParams) -> api.EditorFocus | None:
        if place.uri is None or (path := self.file(place.uri)) is None:
            if place.range or place.diagnostics:
                raise api.KeelError("A selection or a diagnostic needs the `uri` of a file.")
            return None
        selection = _selection(self._lines(place.uri, path), place.range) if place.range else None
        return api.EditorFocus(path, selection, tuple(map(_focus_diagnostic, place.diagnostics)))

    def comment(self, place: PlaceParams) -> tuple[api.PromptComment, api.EditorFocus] | None:
        """Find the `keel:` comment on the line where the range begins, and select it."""
        path, document = self.file(place.uri), self.documents.get(place.uri or "")
        if not (path and document and place.range):
            return None
        lines = document.lines
        if (comment := api.find_comment_at(lines.text, lines.offset(place.range.start))) is None:
            return None
        selection = _selection(lines, lines.range(comment.start, comment.end))
        return comment, api.EditorFocus(
            path, selection, tuple(map(_focus_diagnostic, place.diagnostics))
        )

    def _lines(self, uri: str, path: Path) -> Lines:
        if document := self.documents.get(uri):
            return document.lines
        if (text := self.workspace.files.text_if_readable(path)) is None:
            raise api.KeelError(
                f"The selection in {path} cannot be read. Open the file and try again."
            )
        return Lines(text, self.documents.encoding)


def _selection(lines: Lines, range: types.Range) -> api.Selection | None:
    start, end = lines.span(range)
    if start == end:
        return None
    first, last = lines.position(start).line, lines.position(end - 1).line
    return api.Selection(first + 1, last + 1, lines.text[start:end])


def _focus_diagnostic(diagnostic: PromptDiagnostic) -> api.FocusDiagnostic:
    source = f" ({diagnostic.source})" if diagnostic.source else ""
    return api.FocusDiagnostic(diagnostic.range.start.line + 1, diagnostic.message + source)
