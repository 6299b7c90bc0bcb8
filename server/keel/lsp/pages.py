"""Gets pages into the editor and keeps them current, as `keel:` documents or else as files."""

import asyncio
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel import api
from keel.lsp.client import Client
from keel.lsp.messages import SessionResult, UriResult
from keel.lsp.positions import Lines
from keel.lsp.uris import path_of, split_uri

REFRESH_SECONDS = 0.15


def parse_page_uri(uri: str) -> api.Page | None:
    """Return the page that a `keel:` URI names. VS Code turns its three slashes into one."""
    scheme, host, path = split_uri(uri)
    if scheme != api.PAGE_SCHEME or host:
        return None
    return api.parse_page_path(path.removeprefix("/"))


class Pages:
    """Shows pages, which are documents that Keel generates, such as a transcript or a diff."""

    def __init__(
        self, client: Client, contents: api.PageContents, tasks: api.BackgroundTasks
    ) -> None:
        self._client, self._contents, self._tasks = client, contents, tasks
        self.are_virtual = client.has_virtual_documents
        self._fetched: dict[api.Page, str] = {}
        """The pages that the client has read since it was last told to refresh, with their URIs."""
        self._files: dict[api.Page, Path] = {}
        self._stale: set[api.Page] = set()
        self._refreshing: asyncio.Task[None] | None = None
        self._writing = asyncio.Lock()

    async def publish(self, page: api.Page, text: str | None = None) -> str:
        """Return the URI at which this client finds the page, brought up to date.

        A caller that already has the page's text passes it, to save rendering it again.
        """
        if isinstance(page, api.OutputPage):
            return api.output_uri(page, self.are_virtual)
        if self.are_virtual:
            self._mark_stale(page)
            return api.page_uri(page)
        file = self._files.setdefault(page, Path(self._folder.name).resolve() / page.path)
        await self._write(page, text)
        return file.as_uri()

    async def publish_before(self, file: api.PendingFile) -> str:
        return await self.publish(self._contents.before_page(file), file.before or "")

    def page(self, uri: str) -> api.Page | None:
        """Return the page that was published at a URI."""
        if self._files and (path := path_of(uri)):
            return next((page for page, file in self._files.items() if file == path), None)
        return parse_page_uri(uri)

    async def show(self, page: api.Page, take_focus: bool = True) -> UriResult:
        uri = await self.publish(page)
        await self._client.show_document(uri, take_focus=take_focus)
        return UriResult(uri)

    async def session_result(self, session: str) -> SessionResult:
        return SessionResult(session, await self.publish(api.TranscriptPage(session)))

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
            page_links = await self._contents.links(self.page(params.text_document.uri))
        except api.KeelError:
            return []  # The document itself says what is wrong.
        links = []
        for line, text, target in page_links:
            end = Lines(text, self._client.encoding).position(len(text)).character
            where = types.Range(types.Position(line, 0), types.Position(line, end))
            links.append(types.DocumentLink(range=where, target=target))
        return links

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        """Refresh the left side of diffs, so that the user's typing does not show as a change."""
        if (self._fetched or self._files) and (path := path_of(params.text_document.uri)):
            name = api.BeforePage.of("", path.resolve()).name
            for page in (*self._fetched, *self._files):
                if isinstance(page, api.BeforePage) and page.name == name:
                    self._mark_stale(page)

    def on_event(self, event: api.Event) -> None:
        if event.session and (self._fetched or self._files):
            self._mark_stale(api.TranscriptPage(event.session))
        if isinstance(event, api.ChangesUpdated):
            self._mark_all_stale(api.ChangesPage, api.BeforePage)
        # These hold the whole conversation, so they are not refreshed during a turn.
        if isinstance(event, api.TurnEnded | api.ConversationRewound):
            self._mark_stale(api.ContextPage(event.session))
            self._mark_stale(api.ContextPage(event.session, as_json=True))

    def close(self) -> None:
        if self._files:
            self._folder.cleanup()

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="keel-", ignore_cleanup_errors=True)

    async def _text(self, page: api.Page) -> str:
        try:
            return await self._contents.text(page)
        except api.KeelError as error:
            return f"{error}\n"

    def _mark_all_stale(self, *kinds: type[api.Page]) -> None:
        for page in (*self._fetched, *self._files):
            if isinstance(page, kinds):
                self._mark_stale(page)

    def _mark_stale(self, page: api.Page) -> None:
        if page in self._fetched or page in self._files:
            self._stale.add(page)
            if self._refreshing is None or self._refreshing.done():
                self._refreshing = self._tasks.start(self._refresh_stale())

    async def _refresh_stale(self) -> None:
        while self._stale:
            await asyncio.sleep(REFRESH_SECONDS)
            pages, self._stale = self._stale, set()
            texts: dict[api.Page, str] = {}
            if before := [p for p in pages if isinstance(p, api.BeforePage) and p in self._files]:
                with suppress(api.KeelError):  # Each page then says what is wrong.
                    texts.update((await self._contents.texts_before(before)).items())
            for page in pages:
                if page in self._files:
                    await self._write(page, texts.get(page))
                # One request for each time it was read means that a closed page costs nothing.
                if uri := self._fetched.pop(page, None):
                    method = types.WORKSPACE_TEXT_DOCUMENT_CONTENT_REFRESH
                    params = types.TextDocumentContentRefreshParams(uri=uri)
                    self._tasks.start(self._client.try_request(method, params))

    async def _write(self, page: api.Page, text: str | None) -> None:
        async with self._writing:  # Otherwise an older text could land after a newer one.
            data = api.sanitize_unicode(await self._text(page) if text is None else text).encode()
            await asyncio.to_thread(api.write_atomically, self._files[page], data)
