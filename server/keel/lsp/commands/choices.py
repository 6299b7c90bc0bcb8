"""The commands behind the pickers for agent, model and effort, and for connecting a provider."""

import asyncio
from typing import Any, Literal

from lsprotocol.types import MessageType
from msgspec import Struct

from keel.agent.prompting.choices import Chosen, agents_in, efforts_of, models_in
from keel.conversation.errors import KeelError
from keel.conversation.request import Effort
from keel.lsp.chat.status import status_of
from keel.lsp.commands.command import Commands, Nothing
from keel.lsp.window import Window
from keel.providers.keys import KEYRING, KeyringUnusableError
from keel.providers.providers import remember_model


class Listing(Struct, forbid_unknown_fields=True):
    of: Literal["model", "effort", "agent"]


class Choosing(Struct, forbid_unknown_fields=True):
    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None


class Key(Struct, forbid_unknown_fields=True):
    provider: str
    key: str


async def choices(window: Window, given: Listing) -> list[dict[str, Any]]:
    project, status = await window.project(), await status_of(window)
    match given.of:
        case "agent":
            found, current = agents_in(project), status.agent
        case "effort":
            found, current = efforts_of(status.model), status.effort or ""
        case "model":
            found, current = await models_in(project), status.model
            found = found if current in ("", *found) else {current: ""} | found
    return [{"value": v, "detail": words, "current": v == current} for v, words in found.items()]


async def choose(window: Window, given: Choosing) -> None:
    project, old = await window.project(), window.chosen
    if given.agent and given.agent not in (names := agents_in(project)):
        raise KeelError(
            f"There is no agent named {given.agent!r}. Choose from: {', '.join(names)}."
        )
    if model := given.model and project.providers.choose(given.model.strip()):
        remember_model(model)
    window.chosen = Chosen(given.agent or old.agent, model or old.model, given.effort or old.effort)


async def providers(window: Window, given: Nothing) -> list[dict[str, Any]]:
    """Those that need no more than a key. The clouds are set up in the settings."""
    return [
        {"name": each.provider, "connected": each.has_key, "local": each.preset.local}
        | ({"variable": each.preset.key_variables[0]} if each.preset.key_variables else {})
        for each in (await window.project()).providers.endpoints()
        if not each.preset.needs
    ]


async def set_key(window: Window, given: Key) -> dict[str, bool]:
    endpoint = (await window.project()).providers.endpoint_named(given.provider)
    try:
        await asyncio.to_thread(window.service.keys.store, given.provider, given.key.strip())
        is_stored = True
    except KeyringUnusableError as error:
        window.service.keys.hold(given.provider, given.key.strip())
        window.client.tell(f"The key holds until Keel ends. {error}", MessageType.Warning)
        is_stored = False
    if (source := endpoint.key_source) not in (None, KEYRING):
        window.client.tell(f"It is not used while there is one from {source}.", MessageType.Warning)
    window.service.reconnect()
    return {"stored": is_stored}


COMMANDS: Commands = {
    "keel.choices": (Listing, choices),
    "keel.choose": (Choosing, choose),
    "keel.providers": (Nothing, providers),
    "keel.setKey": (Key, set_key),
}
