"""Registers commands and runs them. Each takes one object, which may be left out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.api import KeelError, StatusChanged
from keel.lsp.connection import Connection

Handler = TypeVar("Handler", bound=Callable[[Connection, Any], Awaitable[Any]])


@dataclass(frozen=True, slots=True)
class CommandSpec:
    handler: Callable[[Connection, Any], Awaitable[Any]]
    params: type[msgspec.Struct]
    result: Any
    positional: tuple[str, ...]
    """Fields that may also be given as bare arguments, for commands that people type by hand."""
    needs_settings: bool
    """True if it calls a model or runs a command, and so waits for the editor's permissions."""


COMMANDS: dict[str, CommandSpec] = {}


def command(
    name: str, positional: tuple[str, ...] = (), needs_settings: bool = False
) -> Callable[[Handler], Handler]:
    """Register a handler. Its annotations give the types of the command's params and result."""

    def register(handler: Handler) -> Handler:
        hints = get_type_hints(handler)
        COMMANDS[name] = CommandSpec(
            handler, hints["params"], hints["return"], positional, needs_settings
        )
        return handler

    return register


async def execute(conn: Connection, request: types.ExecuteCommandParams) -> Any:
    """Run a command. A failure is also shown, because some editors only log an error reply."""
    try:
        if (spec := COMMANDS.get(request.command)) is None:
            names = ", ".join(sorted(COMMANDS))
            raise KeelError(f"There is no command {request.command}. Try: {names}.")
        if spec.needs_settings:
            await conn.settings.wait()
        return msgspec.to_builtins(await spec.handler(conn, _parse_params(request, spec)))
    except KeelError as error:
        conn.client.show_error(str(error))
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None
    finally:
        conn.keel.events.emit(StatusChanged())


def _parse_params(request: types.ExecuteCommandParams, spec: CommandSpec) -> msgspec.Struct:
    first, *rest = request.arguments or [None]
    if isinstance(first, str | int) and len(rest) < len(spec.positional):
        first, rest = dict(zip(spec.positional, [first, *rest], strict=False)), []
    try:
        if rest:
            raise msgspec.ValidationError(f"Got {len(rest) + 1} arguments")
        return msgspec.convert(first or {}, spec.params)  # Lua writes an empty table as a list.
    except (msgspec.ValidationError, UnicodeError) as error:
        fields = ", ".join(spec.params.__struct_encode_fields__)
        raise KeelError(f"{request.command} takes one object ({fields}). {error}.") from None
