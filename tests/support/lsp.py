"""A small editor that drives a real `keel lsp` process, on pytest-lsp's client."""

import asyncio
from collections import deque
from copy import deepcopy
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types
from pygls.io_ import run_async
from pygls.protocol import default_converter
from pytest_lsp import LanguageClient, client_capabilities
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, register_lsp_features

from tests.support.chat import ChatClient
from tests.support.command import KEEL
from tests.support.positions import apply_edits, range_at
from tests.support.processes import CAN_FORK, AsyncProcess

COMMAND = (*KEEL, "lsp")


def capabilities(*, encoding="utf-16", virtual=True, **extensions):
    """Returns VS Code's client capabilities, with Keel's `extensions` added."""
    found = deepcopy(_vs_code_capabilities())
    found.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    if extensions:
        found.experimental = {"keel": extensions}
    if virtual:
        found.workspace.text_document_content = types.TextDocumentContentClientCapabilities()
    return found


def lines(first, last):
    """Returns a range of whole lines, counted from 0."""
    return types.Range(types.Position(first, 0), types.Position(last + 1, 0))


async def until(condition):
    """Polls for something that another process does, and returns the condition's value."""
    async with asyncio.timeout(60):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found


class LspEditor(LanguageClient):
    def __init__(self, *, asks=True):
        super().__init__(converter_factory=_converter)
        self.texts, self.versions = {}, {}
        self.edits, self.questions, self.refreshed = [], [], []
        self.answers = deque()
        """The titles of the choices to pick. When none is left, a question stays open."""
        self.withdrawn = 0
        self.registered = []
        self.chat = ChatClient()
        self.refuses_edits = False
        features = {
            types.CLIENT_REGISTER_CAPABILITY: _register,
            types.WORKSPACE_APPLY_EDIT: _apply_edit,
            types.WORKSPACE_TEXT_DOCUMENT_CONTENT_REFRESH: _refresh,
        }
        if asks:
            features[types.WINDOW_SHOW_MESSAGE_REQUEST] = _ask
        register_lsp_features(self, DEFAULT_CLIENT_FEATURES | features)
        self.chat.listen(self)

    async def start(self, folders, capabilities, **params):
        await self.start_io(*COMMAND)
        named = [types.WorkspaceFolder(folder.as_uri(), folder.name) for folder in folders]
        self.server = await self.initialize_session(
            types.InitializeParams(capabilities, workspace_folders=named or None, **params)
        )
        self.encoding = self.server.capabilities.position_encoding

    async def start_io(self, *command):
        """Connects as pygls does, but to a forked process."""
        if not CAN_FORK:
            await super().start_io(*command)
            return
        self._server = await AsyncProcess.start(*command)
        self.protocol.set_writer(self._server.stdin)
        reading = run_async(
            self._stop_event,
            self._server.stdout,
            self.protocol,
            error_handler=self.report_server_error,
        )
        self._async_tasks += map(asyncio.create_task, (reading, self._server_exit()))

    def report_server_error(self, error, source):
        """Reports every error except this editor's own reply that it cannot show dialogs."""
        if not str(error).endswith(f"Method Not Found: {types.WINDOW_SHOW_MESSAGE_REQUEST}"):
            super().report_server_error(error, source)

    @property
    def process(self):
        return self._server

    @property
    def shown_messages(self):
        return "\n".join(message.message for message in self.messages)

    def open(self, path, uri=None):
        uri = uri or path.as_uri()
        self.texts[uri], self.versions[uri] = path.read_bytes().decode(), 1
        item = types.TextDocumentItem(uri, "python", 1, self.texts[uri])
        self.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return uri

    def type(self, uri, new, *, after):
        at = self.texts[uri].index(after) + len(after)
        self.change(uri, [types.TextEdit(range_at(self.texts[uri], at, at, self.encoding), new)])

    def change(self, uri, edits):
        self.texts[uri] = apply_edits(self.texts[uri], edits, self.encoding)
        self.versions[uri] += 1
        changes = [types.TextDocumentContentChangePartial(e.range, e.new_text) for e in edits]
        document = types.VersionedTextDocumentIdentifier(self.versions[uri], uri)
        self.text_document_did_change(types.DidChangeTextDocumentParams(document, changes[::-1]))

    def save(self, uri):
        file_at(uri).write_bytes(self.texts[uri].encode())
        self.text_document_did_save(types.DidSaveTextDocumentParams(_named(uri)))

    async def run(self, command, *arguments):
        params = types.ExecuteCommandParams(command, arguments=list(arguments) or None)
        return await self.workspace_execute_command_async(params)

    async def prompt(self, text="Go on.", **more):
        return await self.run("keel.prompt", {"text": text, "wait": True} | more)

    async def page(self, uri):
        params = types.TextDocumentContentParams(uri)
        return (await self.workspace_text_document_content_async(params)).text

    async def links(self, uri):
        return await self.text_document_document_link_async(types.DocumentLinkParams(_named(uri)))

    async def hover(self, uri, line):
        params = types.HoverParams(_named(uri), types.Position(line, 0))
        found = await self.text_document_hover_async(params)
        return found and found.contents.value

    async def actions(self, uri, range, diagnostics=(), only=None):
        context = types.CodeActionContext(list(diagnostics), only)
        params = types.CodeActionParams(_named(uri), range, context)
        return {
            action.title: action for action in await self.text_document_code_action_async(params)
        }

    def configure(self, settings):
        self.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))

    def progress_shown(self):
        return [report for reports in self.progress_reports.values() for report in reports]

    async def wait_for_turns(self, count=1):
        await until(lambda: sum(report.kind == "end" for report in self.progress_shown()) >= count)


def file_at(uri):
    return Path(unquote(uri.removeprefix("file://")))


@cache
def _converter():
    """lsprotocol's converter mistakes a code action that has a command for a bare command."""
    converter = default_converter()
    converter.register_structure_hook(
        types.Command | types.CodeAction,
        lambda value, _: converter.structure(value, types.CodeAction),
    )
    return converter


@cache
def _vs_code_capabilities():
    return client_capabilities("visual-studio-code")


def _named(uri):
    return types.TextDocumentIdentifier(uri)


def _apply_edit(ls, params):
    ls.edits.append(params.edit)
    if params.edit.changes:
        asyncio.get_running_loop().call_soon(ls.change, *next(iter(params.edit.changes.items())))
        return types.ApplyWorkspaceEditResult(applied=True)
    (change,) = params.edit.document_changes
    uri = change.text_document.uri
    if ls.refuses_edits or change.text_document.version != ls.versions[uri]:
        return types.ApplyWorkspaceEditResult(applied=False, failure_reason="not now")
    # Real editors answer first, and report the change afterwards.
    asyncio.get_running_loop().call_soon(ls.change, uri, change.edits)
    return types.ApplyWorkspaceEditResult(applied=True)


async def _ask(ls, params):
    ls.questions.append(params)
    try:
        await until(lambda: ls.answers)
    except asyncio.CancelledError:
        ls.withdrawn += 1
        raise
    return types.MessageActionItem(ls.answers.popleft())


def _register(ls, params):
    ls.registered += [registration.method for registration in params.registrations]


def _refresh(ls, params):
    ls.refreshed.append(params.uri)
