"""Tracks the files that the editor has open, and updates the core's `Buffers`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from keel.api import Buffers
from keel.lsp.positions import Lines
from keel.lsp.uris import path_of


@dataclass(eq=False)
class Document:
    uri: str
    """The URI as the client wrote it, which is the only spelling that it is sure to recognize."""
    path: Path
    """The path with symlinks resolved."""
    lines: Lines
    version: int


class Documents:
    """A file may be open under two URIs. The one last changed or saved supplies its text."""

    def __init__(self, encoding: str, pads_empty: bool = False) -> None:
        self.buffers = Buffers()
        self.encoding, self._pads_empty = encoding, pads_empty
        self._by_uri: dict[str, Document] = {}
        self._by_path: dict[Path, Document] = {}

    def get(self, uri: str) -> Document | None:
        return self._by_uri.get(uri)

    def uri_of(self, path: Path) -> str:
        document = self._by_path.get(path)
        return document.uri if document else path.as_uri()

    def did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        if (path := path_of(item.uri)) is None:
            return
        self._close(item.uri)
        lines = Lines(item.text, self.encoding)
        document = self._by_uri[item.uri] = Document(item.uri, path.resolve(), lines, item.version)
        if document.path not in self._by_path:
            self._open(document)

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if (document := self.get(params.text_document.uri)) is None:
            return
        lines, document.version = document.lines, params.text_document.version
        for change in params.content_changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                lines.replace(*lines.span(change.range), change.text)
            else:
                lines.replace(0, len(lines.text), change.text)
            # Report every change, since an editor may batch Keel's edit with the next keystroke.
            self._update(document)
        if not params.content_changes:
            self._update(document)

    def did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        if document := self.get(params.text_document.uri):
            self._update(document)
            self.buffers.saved(document.path)

    def did_write(self, params: types.TextDocumentIdentifier) -> None:
        if path := path_of(params.uri):
            self.buffers.written(path.resolve())

    def did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._close(params.text_document.uri)

    def _open(self, document: Document) -> None:
        self._by_path[document.path] = document
        self.buffers.opened(document.path, self._text(document), document.version)

    def _update(self, document: Document) -> None:
        self._by_path[document.path] = document
        self.buffers.changed(document.path, self._text(document), document.version)

    def _text(self, document: Document) -> str:
        """Return the text without the line end that Neovim reports for an empty buffer."""
        text = document.lines.text
        if not (self._pads_empty and text in ("\n", "\r\n")):
            return text
        with suppress(OSError):
            if document.path.stat().st_size == len(text) and document.path.read_bytes().isspace():
                return text
        return ""

    def _close(self, uri: str) -> None:
        closed = self._by_uri.pop(uri, None)
        if closed is None or self._by_path[closed.path] is not closed:
            return
        del self._by_path[closed.path]
        self.buffers.closed(closed.path)
        for other in self._by_uri.values():
            if other.path == closed.path:
                self._open(other)
                break
