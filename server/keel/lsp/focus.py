"""Turns the place that a command names into the `Focus` of a prompt."""

from pathlib import Path

from lsprotocol import types
from msgspec import Struct

from keel.agent.prompting.submission import Focus, Problem, Selection
from keel.conversation.errors import KeelError, ToolError
from keel.lsp.positions import Lines
from keel.lsp.uris import path_of
from keel.lsp.window import Window


class Diagnostic(Struct):
    """As much of the protocol's as the model is told."""

    range: types.Range
    message: str
    source: str | None = None


class Place(Struct, kw_only=True, forbid_unknown_fields=True):
    uri: str | None = None
    range: types.Range | None = None
    diagnostics: list[Diagnostic] = []


def file_at(window: Window, uri: str | None) -> Path | None:
    """None for what is no file of the user's, such as a transcript."""
    return path_of(uri) if uri and not window.pages.page(uri) else None


def focus_of(window: Window, place: Place) -> Focus | None:
    path = file_at(window, place.uri)
    if place.uri is None or path is None:
        if place.range or place.diagnostics:
            raise KeelError("A selection or a diagnostic needs the `uri` of a file.")
        return None
    selection = _selection(_lines(window, place.uri, path), place.range) if place.range else None
    return Focus(path, selection, tuple(map(_problem, place.diagnostics)))


def _lines(window: Window, uri: str, path: Path) -> Lines:
    if document := window.documents.named(uri):
        return document.lines
    try:
        text = window.service.workspace.files.load(path).text
    except (ToolError, OSError, UnicodeError):
        text = None
    if text is None:
        raise KeelError(f"The selection in {path} cannot be read. Open the file and try again.")
    return Lines(text, window.client.encoding)


def _selection(lines: Lines, range: types.Range) -> Selection | None:
    start, end = lines.span(range)
    if start == end:
        return None
    first, last = lines.position(start).line, lines.position(end - 1).line
    return Selection(first + 1, last + 1, lines.text[start:end])


def _problem(diagnostic: Diagnostic) -> Problem:
    source = f" ({diagnostic.source})" if diagnostic.source else ""
    return Problem(diagnostic.range.start.line + 1, diagnostic.message + source)
