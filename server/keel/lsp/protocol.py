"""Adapts pygls's protocol so that every request is answered, and removes its built-in handlers.

Those handlers keep a copy of each document, which a form feed corrupts; they leak a future for
each notification; and a command that runs under them cannot be cancelled.
"""

import asyncio
import json
import logging
import uuid
from enum import Enum, EnumType
from typing import Any, Literal

from cattrs import Converter
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol

from keel.api import sanitize_unicode
from keel.lsp.stdio import MAX_MESSAGE_BYTES

_logger = logging.getLogger(__name__)

REPLY_TIMEOUT_SECONDS = 15.0

# These requests carry a `keel` member, which lsprotocol's own types would drop.
_EXTENDED_METHODS = (types.WORKSPACE_APPLY_EDIT, types.WINDOW_SHOW_MESSAGE_REQUEST)
_Codes = types.ErrorCodes


class Protocol(LanguageServerProtocol):
    def __init__(self, server: LanguageServer, converter: Converter) -> None:
        # Some editors drop a whole message for one lone surrogate.
        converter.register_unstructure_hook(str, sanitize_unicode)
        for kind in vars(types).values():
            if isinstance(kind, EnumType):
                converter.register_structure_hook(kind, _member_or_value)
        super().__init__(server, converter)
        self.fm.builtin_features.clear()
        self.phase: Literal["new", "running", "shut down"] = "new"

    def get_message_type(self, method: str) -> type[Any] | None:
        return None if method in _EXTENDED_METHODS else super().get_message_type(method)

    def get_result_type(self, method: str) -> type[Any] | None:
        from keel.lsp.extension import RESPONSE_TYPES  # Importing it earlier would slow the start.

        return RESPONSE_TYPES.get(method) or super().get_result_type(method)

    def send_request_async(
        self, method: str, params: Any = None, msg_id: int | str | None = None
    ) -> asyncio.Future[Any]:
        """Send a request that fails after a timeout, unless it is a question for the user."""
        id = str(uuid.uuid4()) if msg_id is None else msg_id
        answer: asyncio.Future[Any] = super().send_request_async(method, params, id)
        if method != types.WINDOW_SHOW_MESSAGE_REQUEST:
            message = f"The editor did not answer {method} in {REPLY_TIMEOUT_SECONDS:g} seconds."
            timer = answer.get_loop().call_later(REPLY_TIMEOUT_SECONDS, self._fail, id, message)
            answer.add_done_callback(lambda _: timer.cancel())
        return answer

    def report_oversized_message(self) -> None:
        """Report a message that was too large to read, and whose id is therefore unknown."""
        message = (
            f"Keel has ignored a message of over {MAX_MESSAGE_BYTES // 2**20} MB from the editor. "
            "If it was a change to an open file, close that file and open it again."
        )
        self._refuse({"id": None}, _Codes.InvalidRequest, message)
        warning = types.ShowMessageParams(types.MessageType.Warning, message)
        self.notify(types.WINDOW_SHOW_MESSAGE, warning)

    def receive(self, body: str) -> None:
        try:
            data = json.loads(body)
        except (ValueError, RecursionError) as error:
            self._refuse({"id": None}, _Codes.ParseError, f"The message is not JSON: {error}")
            return
        if isinstance(data, dict) and data.get("id") is None and "error" in data:
            # Answering it could set off an endless exchange of errors.
            _logger.warning("The editor could not read a message: %s", data["error"])
        elif not _is_json_rpc(data):
            self._refuse({"id": None}, _Codes.InvalidRequest, "The message is not JSON-RPC 2.0.")
        elif "method" in data:
            self._receive_call(data)
        elif self.phase == "running":
            self._receive_reply(data)

    def _receive_call(self, data: dict[str, Any]) -> None:
        method = data["method"]
        if method != types.EXIT and self.phase == "shut down":
            self._refuse(data, _Codes.InvalidRequest, "The server has been shut down.")
        elif method not in (types.EXIT, types.INITIALIZE) and self.phase == "new":
            self._refuse(data, _Codes.ServerNotInitialized, "Send `initialize` first.")
        elif method == types.INITIALIZE and self.phase != "new":
            self._refuse(data, _Codes.InvalidRequest, "The server is already initialized.")
        elif method not in self.fm.features and method != types.CANCEL_REQUEST:
            self._refuse(data, _Codes.MethodNotFound, f"Keel does not handle {method}.")
        elif "id" in data and method != types.EXIT and _is_notification(method):
            self._refuse(data, _Codes.MethodNotFound, f"{method} is a notification: give no id.")
        else:
            if method in (types.SHUTDOWN, types.EXIT):
                data.pop("params", None)  # Editors differ in how they write "none".
            try:
                message = self.structure_message(data)
            except JsonRpcException:
                self._refuse(data, _Codes.InvalidParams, f"{method} has invalid parameters.")
            else:
                if method == types.SHUTDOWN:  # Its handler starts only after the next message.
                    self.phase = "shut down"
                self.handle_message(message)

    def _receive_reply(self, data: dict[str, Any]) -> None:
        if data.get("error") is None:
            data.pop("error", None)
        try:
            message = self.structure_message(data)
        except JsonRpcException:
            self._fail(data["id"], "The reply was malformed.")
        else:
            self.handle_message(message)

    def _fail(self, id: int | str, reason: str) -> None:
        error = types.ResponseError(types.LSPErrorCodes.RequestFailed.value, reason)
        reply: Any = types.ResponseErrorMessage(id=id, error=error)  # Its id could be None.
        self.handle_message(reply)

    def _refuse(self, data: dict[str, Any], code: types.ErrorCodes, message: str) -> None:
        _logger.info("Refused a message: %s", message)
        if "id" in data:
            # Send a plain object, because lsprotocol's type leaves out an id that is null.
            error = types.ResponseError(code.value, message)
            self._send_data({"jsonrpc": self.VERSION, "id": data["id"], "error": error})


def _is_json_rpc(data: Any) -> bool:
    return (
        isinstance(data, dict)
        and data.get("jsonrpc") == "2.0"
        and ("id" in data or "method" in data)
        and isinstance(data.get("id", 0), int | str)
        and isinstance(data.get("method", ""), str)
    )


def _is_notification(method: str) -> bool:
    _, response_type, *_ = types.METHOD_TO_TYPES[method]
    return response_type is None


def _member_or_value(value: Any, kind: type[Enum]) -> Any:
    """Return the enum member, or else the raw value, since newer protocol versions add values."""
    return next((member for member in kind if member.value == value), value)
