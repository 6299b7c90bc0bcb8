"""Registers commands and runs them. Each takes one object, which may be left out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.api import Keel, KeelError, StatusChanged
from keel.lsp.client import Client
from keel.lsp.settings_request import SettingsRequest

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True, slots=True)
class CommandSpec:
    handler: Callable[..., Awaitable[Any]]
    params: type[msgspec.Struct]
    result: Any
    positional: tuple[str, ...]
    """Fields that may also be given as bare arguments, for commands that people type by hand."""
    needs_settings: bool
    """It calls a model or runs a command, so it has to wait for the editor's permission rules."""


COMMANDS: dict[str, CommandSpec] = {}


def command(
    name: str, positional: tuple[str, ...] = (), needs_settings: bool = False
) -> Callable[[Handler], Handler]:
    """Register a method. Its annotations give the types of the command's params and result."""

    def register(handler: Handler) -> Handler:
        hints = get_type_hints(handler)
        COMMANDS[name] = CommandSpec(
            handler, hints["params"], hints["return"], positional, needs_settings
        )
        return handler

    return register


class CommandDispatcher:
    def __init__(
        self, keel: Keel, client: Client, settings: SettingsRequest, groups: list[object]
    ) -> None:
        self._keel, self._client, self._settings = keel, client, settings
        self._groups = {
            method: group
            for group in groups
            for method in vars(type(group)).values()
            if callable(method)
        }

    async def execute(self, request: types.ExecuteCommandParams) -> Any:
        """A failure is shown as well as returned, because some editors only log an error reply."""
        try:
            if (spec := COMMANDS.get(request.command)) is None:
                names = ", ".join(sorted(COMMANDS))
                raise KeelError(f"There is no command {request.command}. Try: {names}.")
            if spec.needs_settings:
                await self._settings.wait()
            result = await spec.handler(self._groups[spec.handler], _parse_params(request, spec))
            return msgspec.to_builtins(result)
        except KeelError as error:
            self._client.show_message(str(error), types.MessageType.Error)
            raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None
        finally:
            self._keel.events.emit(StatusChanged())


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
