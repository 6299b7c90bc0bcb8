"""Runs a command of `workspace/executeCommand`. Each takes one object, which may be left out."""

from typing import Any

import msgspec
from lsprotocol import types
from msgspec import Struct
from pygls.exceptions import JsonRpcException

from keel.conversation.errors import KeelError
from keel.lsp.commands import (
    actions,
    approvals,
    chat,
    choices,
    jobs,
    memory,
    pages,
    questions,
    review,
    sessions,
    templates,
    turns,
)
from keel.lsp.commands.command import Commands
from keel.lsp.window import Window

COMMANDS: Commands = {
    **turns.COMMANDS,
    **actions.COMMANDS,
    **templates.COMMANDS,
    **pages.COMMANDS,
    **review.COMMANDS,
    **approvals.COMMANDS,
    **questions.COMMANDS,
    **sessions.COMMANDS,
    **chat.COMMANDS,
    **choices.COMMANDS,
    **jobs.COMMANDS,
    **memory.COMMANDS,
}
# People type these by hand, so their fields may also be given bare, in this order.
_TYPED = {
    "keel.prompt": ("text",),
    "keel.answer": ("question", "choice", "note"),
    "keel.showQuestion": ("question",),
}
# These send something to a model, or run a command, under the editor's permission rules.
_NEED_SETTINGS = ("keel.prompt", "keel.action", "keel.runCommand", "keel.compact")


async def execute(window: Window, params: types.ExecuteCommandParams) -> Any:
    """A failure is shown as well as returned, because some editors only log an error reply."""
    try:
        if params.command not in COMMANDS:
            raise KeelError(f"There is no command {params.command}. Try: {', '.join(COMMANDS)}.")
        kind, run = COMMANDS[params.command]
        if params.command in _NEED_SETTINGS:
            await window.settings_request.wait()
        return msgspec.to_builtins(await run(window, _argument(params, kind)))
    except KeelError as error:
        window.client.tell(str(error), types.MessageType.Error)
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None
    finally:
        window.changed()


def _argument(params: types.ExecuteCommandParams, kind: type[Struct]) -> Struct:
    given, *more = params.arguments or [None]
    names = _TYPED.get(params.command, ())
    if isinstance(given, str | int) and len(more) < len(names):
        given, more = dict(zip(names, [given, *more], strict=False)), []
    try:
        if more:
            raise msgspec.ValidationError(f"Got {len(more) + 1} arguments")
        return msgspec.convert(given or {}, kind)  # Lua writes an empty table as a list.
    except (msgspec.ValidationError, UnicodeError) as error:
        fields = ", ".join(kind.__struct_encode_fields__)
        raise KeelError(f"{params.command} takes one object ({fields}). {error}.") from None
