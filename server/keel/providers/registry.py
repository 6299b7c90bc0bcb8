"""The way in: from a model's name to something that can be asked."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace

import msgspec

from keel.config.settings import ModelSettings, ProviderSettings, Settings, Wire
from keel.conversation.errors import KeelError
from keel.locations import config_folder, data_folder, ensure_private_folder
from keel.providers import rejections
from keel.providers.adapter import ProviderAdapter
from keel.providers.connection import OllamaConnection, ProviderConnection
from keel.providers.endpoint import Endpoint
from keel.providers.errors import NotConnectedError
from keel.providers.families import ModelFamily, detect_family
from keel.providers.keys import KeyStore
from keel.providers.model import Model
from keel.providers.model_info import describe_model, fetch_server_info
from keel.providers.presets import ALL_PRESETS, PRESETS, PROVIDER_ALIASES
from keel.providers.provider import Provider
from keel.providers.wires.chat_reply import ChatDecoder
from keel.providers.wires.chat_request import ChatEncoder
from keel.providers.wires.decoder import Decoder
from keel.providers.wires.encoder import Encoder
from keel.providers.wires.messages_reply import MessagesDecoder
from keel.providers.wires.messages_request import MessagesEncoder
from keel.providers.wires.ollama_chat import OllamaDecoder, OllamaEncoder
from keel.providers.wires.responses_reply import ResponsesDecoder
from keel.providers.wires.responses_request import ResponsesEncoder

_WIRES: dict[Wire, tuple[type[Encoder], type[Decoder]]] = {
    "messages": (MessagesEncoder, MessagesDecoder),
    "responses": (ResponsesEncoder, ResponsesDecoder),
    "chat": (ChatEncoder, ChatDecoder),
}
_PICKED = "picked-model"


def remember_model(name: str) -> None:
    """It becomes the default where the settings name none."""
    (ensure_private_folder(data_folder()) / _PICKED).write_text(name, "utf-8")


class ProviderRegistry:
    """The models that one set of settings gives access to. Names are `provider/id`."""

    def __init__(self, settings: Settings, keys: KeyStore) -> None:
        self._settings, self._keys = settings, keys
        self._configured = _under_own_names(settings.provider)
        self._connections: dict[str, ProviderConnection] = {}
        self._ollama: OllamaConnection | None = None
        self._adapters: dict[str, ProviderAdapter] = {}
        self._settled: set[str] = set()
        """The models about which a server has nothing more to tell."""

    def resolve_model_name(self, name: str | None) -> str:
        """The model to use: `name`, KEEL_MODEL, the setting, or one for a key that is present."""
        name = name or os.environ.get("KEEL_MODEL") or self._settings.model or self._default()
        connection, model_id = self._locate(name)
        return f"{connection.endpoint.provider}/{model_id}"

    def last_picked_model(self) -> str | None:
        """For a new session, where nothing names a model: the one last picked in an editor."""
        if not (os.environ.get("KEEL_MODEL") or self._settings.model):
            with suppress(OSError, UnicodeError, KeelError):  # None was picked, or it is gone.
                self.check(name := (data_folder() / _PICKED).read_text("utf-8"))
                return name
        return None

    async def get(self, name: str, load: bool = False) -> Provider:
        """Needs no key and imports no SDK.

        Pass `load` before a request. Ollama tells a model's window only once it has loaded the
        model, which takes too much time and memory to be done for a mere look.
        """
        if name in self._settled:
            return self._adapters[name]
        connection, model_id = self._locate(name)
        endpoint = connection.endpoint
        settings = endpoint.models.get(model_id, ModelSettings())
        facts = await fetch_server_info(endpoint, model_id, settings, load)
        # A local model's name says nothing about what its server accepts.
        family = (
            ModelFamily()
            if endpoint.preset.is_local
            else detect_family(settings.catalogue or model_id)
        )
        if facts.efforts is not None:
            family = replace(family, efforts=facts.efforts)
        model = await asyncio.to_thread(describe_model, endpoint, model_id, family, settings, facts)
        if name in self._settled:  # Another task has found out in the meantime.
            return self._adapters[name]
        encoder, decoder = _WIRES[endpoint.wire]
        if facts.window_is_requested:
            self._ollama = connection = self._ollama or OllamaConnection(endpoint)
            encoder, decoder = OllamaEncoder, OllamaDecoder
        known = self._adapters.get(name)
        if not known or known.model != model or facts.window_is_requested:
            rejected = rejections.load_rejections(endpoint, model_id)
            self._adapters[name] = ProviderAdapter(
                encoder(model, family, settings.options, rejected), decoder, connection
            )
        # A local server can tell its window only once it runs and has loaded the model.
        is_guess = endpoint.preset.is_local and model.window_source == "default"
        if not is_guess and (load or endpoint.provider != "ollama"):
            self._settled.add(name)
        return self._adapters[name]

    async def model(self, name: str) -> Model:
        """As it was last described, which spares a local server another question."""
        return (self._adapters.get(name) or await self.get(name)).model

    def check(self, name: str) -> None:
        """Raises if the model's key is missing, or its key or address is malformed."""
        connection, _ = self._locate(name)
        connection.endpoint.check()

    async def preload(self, name: str) -> Provider | None:
        """Imports the SDK and builds its client. Returns the model if no server need be asked."""
        connection, _ = self._locate(name)
        try:
            connection.endpoint.check()
            await connection.client()
        except KeelError:
            return None  # No request can be made, and the first attempt at one says why.
        import anyio

        await anyio.sleep(0)  # The SDKs' transport loads the rest of itself.
        preset = connection.endpoint.preset
        return await self.get(name) if preset.catalogue and not preset.reports_model_info else None

    def endpoints(self) -> list[Endpoint]:
        """Of every provider that Keel knows or the settings name."""
        return [self._endpoint(name) for name in {**ALL_PRESETS, **self._configured}]

    def connected_endpoints(self) -> list[Endpoint]:
        """Those that have a key or settings, or whose model has been asked for."""
        named = {*self._configured, *self._connections}
        return [each for each in self.endpoints() if each.has_key or each.provider in named]

    def get_endpoint(self, provider: str) -> Endpoint:
        provider = self._own_name(provider)
        if provider not in (names := {*ALL_PRESETS, *self._configured}):
            raise KeelError(f"There is no such provider. Use one of {', '.join(sorted(names))}.")
        return self._endpoint(provider)

    async def close(self) -> None:
        for connection in filter(None, [*self._connections.values(), self._ollama]):
            await connection.close()

    def _locate(self, name: str) -> tuple[ProviderConnection, str]:
        provider, _, model_id = name.partition("/")
        if not (provider and model_id.strip() and name.isprintable()):
            raise KeelError(
                f"{name!r} is not a model's name. Write it as provider/id, "
                f"for example anthropic/{PRESETS['anthropic'].default_model}."
            )
        provider = self._own_name(provider)
        if provider not in self._connections:
            endpoint = self._endpoint(provider)
            if provider not in ALL_PRESETS and not endpoint.url:
                own = [key for key, it in self._configured.items() if it.options.base_url]
                raise KeelError(
                    f"There is no provider {provider!r}. Use one of "
                    f"{', '.join(sorted({*ALL_PRESETS, *own}))}, "
                    f"or set {endpoint.describe_setting('options.baseURL')}."
                )
            self._connections[provider] = ProviderConnection(endpoint)
        return self._connections[provider], model_id

    def _default(self) -> str:
        for provider, preset in PRESETS.items():
            if preset.default_model and self._endpoint(provider).has_key:
                return f"{provider}/{preset.default_model}"
        variables = [preset.key_variables[0] for preset in PRESETS.values() if preset.key_variables]
        raise NotConnectedError(
            "No model is connected.",
            f"Run {self._keys.login_command('PROVIDER')}, or set one of "
            f"{', '.join(variables)} in the environment that starts Keel or your editor. "
            "For a local model, set KEEL_MODEL to ollama/NAME, "
            f'llamacpp/NAME or lmstudio/NAME, or "model" in {config_folder() / "keel.json"}.',
        )

    def _endpoint(self, provider: str) -> Endpoint:
        settings = self._configured.get(provider, ProviderSettings())
        return Endpoint.resolve(provider, settings, self._keys)

    def _own_name(self, provider: str) -> str:
        return (
            provider if provider in self._configured else PROVIDER_ALIASES.get(provider, provider)
        )


def _under_own_names(configured: dict[str, ProviderSettings]) -> dict[str, ProviderSettings]:
    """Move settings from OpenCode's name for a provider to Keel's, whose own settings win."""
    renamed = dict(configured)
    for alias, own_name in PROVIDER_ALIASES.items():
        settings = configured.get(alias)
        # With an address it is the user's own provider, which must not be sent the vendor's key.
        if settings is None or (settings.options.base_url and not settings.options.region):
            continue
        own = renamed.get(own_name, ProviderSettings())
        unset, given = ProviderSettings().options, msgspec.structs.asdict(own.options)
        given = {name: value for name, value in given.items() if value != getattr(unset, name)}
        options = msgspec.structs.replace(settings.options, **given)
        models = settings.models | own.models
        renamed[own_name] = ProviderSettings(own.wire or settings.wire, options, models)
        del renamed[alias]
    return renamed
