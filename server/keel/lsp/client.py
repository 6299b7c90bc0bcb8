"""The connected editor: its capabilities, and the ways to show the user something."""

import logging
from contextlib import suppress
from typing import Any

import msgspec
from lsprotocol import types
from pygls.capabilities import ServerCapabilitiesBuilder
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from keel.api import escape_for_message

_logger = logging.getLogger(__name__)


class Client:
    def __init__(self, server: LanguageServer, capabilities: types.ClientCapabilities) -> None:
        self.server, self.capabilities = server, capabilities
        self.encoding: str = ServerCapabilitiesBuilder.choose_position_encoding(capabilities)
        experimental = as_object(capabilities.experimental)
        extensions = as_object(experimental.get("keel"))
        self.is_plugin = "keel" in experimental
        self.can_save = extensions.get("save") is True
        self.can_take_input = extensions.get("input") is True
        self.pads_empty = extensions.get("padsEmpty") is True
        self.has_chat = extensions.get("chat") is True
        self.has_virtual_documents = self.has("workspace.text_document_content")
        self.shows_questions = extensions.get("questions") is True
        self.has_code_intelligence = extensions.get("code") is True
        connect = extensions.get("connect")
        self.connect_command = connect if isinstance(connect, str) else None
        # Either capability stands for `documentChanges`, and Neovim announces only the second.
        self.takes_document_changes = (
            self.has("workspace.workspace_edit.document_changes")
            or self.has("workspace.workspace_edit.resource_operations")
            or self.can_save
        )
        self.last_message: types.ShowMessageParams | None = None

    def has(self, capability: str) -> bool:
        return bool(self.capability(capability))

    def capability(self, dotted: str) -> Any:
        """Look up a capability by its lsprotocol name, such as `window.work_done_progress`."""
        value: object = self.capabilities
        for name in dotted.split("."):
            value = value and getattr(value, name)
        return value

    def show_message(self, message: str, level: types.MessageType = types.MessageType.Info) -> None:
        self.last_message = types.ShowMessageParams(type=level, message=escape_for_message(message))
        self.server.window_show_message(self.last_message)

    def show_warning(self, message: str) -> None:
        self.show_message(message, types.MessageType.Warning)

    def show_error(self, message: str) -> None:
        self.show_message(message, types.MessageType.Error)

    async def try_request(self, method: str, params: object = None) -> None:
        """Send a request that Keel can do without, and only log a failure."""
        try:
            await self.server.protocol.send_request_async(method, params)
        except JsonRpcException as error:
            _logger.warning("The editor did not accept %s: %s", method, error.message)

    def notify(self, method: str, params: object) -> None:
        self.server.protocol.notify(method, msgspec.to_builtins(params))

    async def refresh_lenses(self) -> None:
        if self.has("workspace.code_lens.refresh_support"):
            await self.try_request(types.WORKSPACE_CODE_LENS_REFRESH)

    async def show_document(self, uri: str, *, take_focus: bool, line: int | None = None) -> None:
        """Open a document. The capability is not checked, since Helix does not announce it."""
        params = types.ShowDocumentParams(uri=uri, take_focus=take_focus)
        if line is not None:
            params.selection = types.Range(types.Position(line, 0), types.Position(line, 0))
        with suppress(JsonRpcException):
            if (await self.server.window_show_document_async(params)).success:
                return
        self.show_message(f"This editor did not open the document. It is at {uri}")


def as_object(value: Any) -> dict[str, Any]:
    """Return `value` if it is a JSON object, and an empty object otherwise."""
    return value if isinstance(value, dict) else {}
