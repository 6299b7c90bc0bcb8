"""Gets pages into the editor and keeps them current, as `keel:` documents or else as files."""

import asyncio
import logging
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.api import (
    PAGE_SCHEME,
    BackgroundTasks,
    BeforePage,
    ChangesPage,
    ChangesUpdated,
    ContextPage,
    ConversationRewound,
    Event,
    KeelError,
    OutputPage,
    Page,
    PageContents,
    TranscriptPage,
    TurnEnded,
    output_uri,
    page_uri,
    parse_page_path,
    sanitize_unicode,
    write_atomically,
)
from keel.lsp.client import Client
from keel.lsp.messages import SessionResult, UriResult
from keel.lsp.positions import Lines
from keel.lsp.uris import path_of, split_uri

_logger = logging.getLogger(__name__)

REFRESH_SECONDS = 0.15


def parse_page_uri(uri: str) -> Page | None:
    """VS Code sends back one slash where it was given three."""
    scheme, host, path = split_uri(uri)
    return parse_page_path(path.removeprefix("/")) if scheme == PAGE_SCHEME and not host else None


class Pages:
    def __init__(self, client: Client, contents: PageContents, tasks: BackgroundTasks) -> None:
        self._client, self._contents, self._tasks = client, contents, tasks
        self.are_virtual = client.has_virtual_documents
        self._fetched: dict[Page, str] = {}
        """The pages that the client has read since it was last told to refresh, with their URIs."""
        self._files: dict[Page, Path] = {}
        self._stale: set[Page] = set()
        self._refreshing: asyncio.Task[None] | None = None
        self._writing = asyncio.Lock()

    async def publish(self, page: Page) -> str:
        """Return the URI at which this client finds the page, brought up to date."""
        if isinstance(page, OutputPage):
            return output_uri(page, self.are_virtual)
        if self.are_virtual:
            self._mark_stale(page)
            return page_uri(page)
        file = self._files.setdefault(page, Path(self._folder.name).resolve() / page.path)
        await self._write(page)
        return file.as_uri()

    def page(self, uri: str) -> Page | None:
        """Return the page that was published at a URI."""
        if self._files and (path := path_of(uri)):
            return next((page for page, file in self._files.items() if file == path), None)
        return parse_page_uri(uri)

    async def show(self, page: Page, take_focus: bool = True) -> UriResult:
        uri = await self.publish(page)
        await self._client.show_document(uri, take_focus=take_focus)
        return UriResult(uri)

    async def session_result(self, session: str) -> SessionResult:
        return SessionResult(session, await self.publish(TranscriptPage(session)))

    async def content(
        self, params: types.TextDocumentContentParams
    ) -> types.TextDocumentContentResult:
        if (page := parse_page_uri(params.uri)) is None:
            message = f"Keel has no document at {params.uri}."
            raise JsonRpcException(message, types.ErrorCodes.InvalidParams.value)
        self._fetched[page] = params.uri
        return types.TextDocumentContentResult(text=await self._text(page))

    async def links(self, params: types.DocumentLinkParams) -> list[types.DocumentLink]:
        try:
            found = await self._contents.links(self.page(params.text_document.uri))
        except KeelError:
            return []  # The document itself says what is wrong.
        links = []
        for line, text, target in found:
            end = Lines(text, self._client.encoding).position(len(text)).character
            where = types.Range(types.Position(line, 0), types.Position(line, end))
            links.append(types.DocumentLink(range=where, target=target))
        return links

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        """What the user types belongs on both sides of a diff."""
        if not self.page(params.text_document.uri):
            self._mark_before_pages_stale()

    def on_event(self, event: Event) -> None:
        if event.session and (self._fetched or self._files):
            self._mark_stale(TranscriptPage(event.session))
        if isinstance(event, ChangesUpdated):
            self._mark_stale(ChangesPage(event.session))
            self._mark_before_pages_stale()
        # These hold the whole conversation, so they are not refreshed during a turn.
        if isinstance(event, TurnEnded | ConversationRewound):
            self._mark_stale(ContextPage(event.session))
            self._mark_stale(ContextPage(event.session, as_json=True))

    def close(self) -> None:
        if self._files:
            self._folder.cleanup()

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="keel-", ignore_cleanup_errors=True)

    async def _text(self, page: Page) -> str:
        try:
            return await self._contents.text(page)
        except KeelError as error:
            return f"{error}\n"

    def _mark_before_pages_stale(self) -> None:
        for page in (*self._fetched, *self._files):
            if isinstance(page, BeforePage):
                self._mark_stale(page)

    def _mark_stale(self, page: Page) -> None:
        if page in self._fetched or page in self._files:
            self._stale.add(page)
            if self._refreshing is None or self._refreshing.done():
                self._refreshing = self._tasks.start(self._refresh_stale())

    async def _refresh_stale(self) -> None:
        while self._stale:
            await asyncio.sleep(REFRESH_SECONDS)
            pages, self._stale = self._stale, set()
            for page in pages:
                if page in self._files:
                    await self._write(page)
                # One request for each time it was read means that a closed page costs nothing.
                if uri := self._fetched.pop(page, None):
                    self._tasks.start(self._ask_to_refresh(uri))

    async def _ask_to_refresh(self, uri: str) -> None:
        params = types.TextDocumentContentRefreshParams(uri=uri)
        try:
            await self._client.server.workspace_text_document_content_refresh_async(params)
        except JsonRpcException as error:
            _logger.warning("The editor did not refresh %s: %s", uri, error.message)

    async def _write(self, page: Page) -> None:
        async with self._writing:  # Otherwise an older text could land after a newer one.
            data = sanitize_unicode(await self._text(page)).encode()
            await asyncio.to_thread(write_atomically, self._files[page], data)
