"""Gets pages into the editor and keeps them current: as `keel:` documents, or else as files."""

import asyncio
import logging
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.agent.service import Service
from keel.conversation.entries import Rewind
from keel.conversation.errors import KeelError
from keel.conversation.events import Event, Logged, TurnEnded
from keel.conversation.text import well_formed
from keel.lsp.activity import Activity
from keel.lsp.client import Client
from keel.lsp.pages.contents import EXPIRED, Contents, output_file
from keel.lsp.pages.page import (
    BeforePage,
    ChangesPage,
    ContextPage,
    OutputPage,
    Page,
    TranscriptPage,
    page_of,
    page_uri,
)
from keel.lsp.positions import Lines
from keel.lsp.tasks import Tasks
from keel.lsp.uris import path_of
from keel.workspace.disk import write_atomically

_logger = logging.getLogger(__name__)

REFRESH_SECONDS = 0.15


class Publisher:
    def __init__(self, client: Client, service: Service, activity: Activity, tasks: Tasks) -> None:
        self._client, self._tasks = client, tasks
        self.are_virtual = client.has("workspace.text_document_content")
        self.contents = Contents(service, activity, virtual=self.are_virtual)
        self._fetched: dict[Page, str] = {}
        """Pages that the client has read since it was last told to, each with its own URI."""
        self._files: dict[Page, Path] = {}
        self._outdated: set[Page] = set()
        self._refreshing: asyncio.Task[None] | None = None
        self._writing = asyncio.Lock()

    async def publish(self, page: Page) -> str:
        """The URI at which this client finds the page, as it is now."""
        if isinstance(page, OutputPage):
            if not output_file(page).is_file():
                raise KeelError(EXPIRED)
            return self.contents.output_uri(page.session, page.name)
        if self.are_virtual:
            self._outdate(page)
            return page_uri(page)
        file = self._files.setdefault(page, Path(self._folder.name).resolve() / page.path)
        await self._write(page)
        return file.as_uri()

    def page(self, uri: str) -> Page | None:
        """The opposite of `publish`."""
        if self._files and (path := path_of(uri)):
            return next((page for page, file in self._files.items() if file == path), None)
        return page_of(uri)

    async def content(
        self, params: types.TextDocumentContentParams
    ) -> types.TextDocumentContentResult:
        if (page := page_of(params.uri)) is None:
            raise JsonRpcException(
                f"Keel has no document at {params.uri}.", types.ErrorCodes.InvalidParams.value
            )
        self._fetched[page] = params.uri
        return types.TextDocumentContentResult(text=await self._text(page))

    async def links(self, params: types.DocumentLinkParams) -> list[types.DocumentLink]:
        try:
            found = await self.contents.links(self.page(params.text_document.uri))
        except KeelError:
            return []  # The document itself says what is wrong.
        links = []
        for line, text, target in found:
            end = Lines(text, self._client.encoding).position(len(text)).character
            where = types.Range(types.Position(line, 0), types.Position(line, end))
            links.append(types.DocumentLink(range=where, target=target))
        return links

    def changes_moved(self, session: str) -> None:
        self._outdate(ChangesPage(session))
        self._outdate_texts_before()

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        """What the user types belongs on both sides of a diff."""
        if not self.page(params.text_document.uri):
            self._outdate_texts_before()

    def take(self, event: Event) -> None:
        if event.session:
            self._outdate(TranscriptPage(event.session))
        is_rewound = isinstance(event, Logged) and isinstance(event.entry, Rewind)
        # No more often, since each holds the whole conversation.
        if is_rewound or isinstance(event, TurnEnded):
            self._outdate(ContextPage(event.session))
            self._outdate(ContextPage(event.session, as_json=True))

    def close(self) -> None:
        if self._files:
            self._folder.cleanup()

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="keel-", ignore_cleanup_errors=True)  # Mode 0700.

    async def _text(self, page: Page) -> str:
        try:
            return await self.contents.text(page)
        except KeelError as error:
            return f"{error}\n"

    def _outdate_texts_before(self) -> None:
        for page in (*self._fetched, *self._files):
            if isinstance(page, BeforePage):
                self._outdate(page)

    def _outdate(self, page: Page) -> None:
        if page in self._fetched or page in self._files:
            self._outdated.add(page)
            if self._refreshing is None or self._refreshing.done():
                self._refreshing = self._tasks.start(self._refresh_outdated())

    async def _refresh_outdated(self) -> None:
        while self._outdated:
            await asyncio.sleep(REFRESH_SECONDS)
            pages, self._outdated = self._outdated, set()
            for page in pages:
                if page in self._files:
                    await self._write(page)
                # Once for each reading, so that a slow client or a closed page costs nothing.
                if uri := self._fetched.pop(page, None):
                    self._tasks.start(self._ask_to_refresh(uri))

    async def _ask_to_refresh(self, uri: str) -> None:
        params = types.TextDocumentContentRefreshParams(uri=uri)
        try:
            await self._client.server.workspace_text_document_content_refresh_async(params)
        except JsonRpcException as error:
            _logger.warning("The editor did not refresh %s: %s", uri, error.message)

    async def _write(self, page: Page) -> None:
        async with self._writing:  # Or an older text could land after a newer one.
            data = well_formed(await self._text(page)).encode()
            await asyncio.to_thread(write_atomically, self._files[page], data)
