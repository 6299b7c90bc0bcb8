"""The package's entry point, which turns a model's name into a `Provider`."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace

import msgspec

from keel.config.settings import ModelSettings, ProviderSettings, Settings, Wire
from keel.conversation.errors import KeelError
from keel.locations import config_folder, data_folder, ensure_private_folder
from keel.providers import rejections
from keel.providers.adapter import OllamaConnection, ProviderAdapter, ProviderConnection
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
from keel.providers.wires.messages import MessagesDecoder, MessagesEncoder
from keel.providers.wires.ollama_chat import OllamaDecoder, OllamaEncoder
from keel.providers.wires.responses import ResponsesDecoder, ResponsesEncoder

_WIRES: dict[Wire, tuple[type[Encoder], type[Decoder]]] = {
    "messages": (MessagesEncoder, MessagesDecoder),
    "responses": (ResponsesEncoder, ResponsesDecoder),
    "chat": (ChatEncoder, ChatDecoder),
}
_PICKED_MODEL_FILE = "picked-model"


def remember_model(name: str) -> None:
    """Save the model as the default for when the settings name none."""
    (ensure_private_folder(data_folder()) / _PICKED_MODEL_FILE).write_text(name, "utf-8")


class ProviderRegistry:
    """The models that one set of settings gives access to. Names are `provider/id`."""

    def __init__(self, settings: Settings, keys: KeyStore) -> None:
        self._settings, self._keys = settings, keys
        self._configured = _resolve_aliases(settings.provider)
        self._connections: dict[str, ProviderConnection] = {}
        self._ollama: OllamaConnection | None = None
        self._adapters: dict[str, ProviderAdapter] = {}
        self._final: set[str] = set()
        """The models whose description is final, so that their server is not asked again."""

    def resolve_model_name(self, name: str | None) -> str:
        """Return `name`, else KEEL_MODEL, else the setting, else the default for a present key."""
        name = name or os.environ.get("KEEL_MODEL") or self._settings.model or self._default_model()
        connection, model_id = self._locate(name)
        return f"{connection.endpoint.provider}/{model_id}"

    def last_picked_model(self) -> str | None:
        """Return the model last picked in an editor, unless KEEL_MODEL or the settings name one."""
        if not (os.environ.get("KEEL_MODEL") or self._settings.model):
            with suppress(OSError, UnicodeError, KeelError):  # None was picked, or it is gone.
                self.check(name := (data_folder() / _PICKED_MODEL_FILE).read_text("utf-8"))
                return name
        return None

    async def get(self, name: str, load: bool = False) -> Provider:
        """Return the provider for a model. This needs no key and imports no SDK.

        Pass `load` before a request. Ollama reports a model's window only once it has loaded the
        model, which takes too much time and memory to do just for display.
        """
        if name in self._final:
            return self._adapters[name]
        connection, model_id = self._locate(name)
        endpoint = connection.endpoint
        settings = endpoint.models.get(model_id, ModelSettings())
        reported = await fetch_server_info(endpoint, model_id, settings, load)
        # A local model's name says nothing about what its server accepts.
        is_local = endpoint.preset.is_local
        family = ModelFamily() if is_local else detect_family(settings.catalogue or model_id)
        if reported.efforts is not None:
            family = replace(family, efforts=reported.efforts)
        model = await asyncio.to_thread(
            describe_model, endpoint, model_id, family, settings, reported
        )
        if name in self._final:  # Another task finished first.
            return self._adapters[name]
        encoder, decoder = _WIRES[endpoint.wire]
        if reported.window_is_requested:
            self._ollama = connection = self._ollama or OllamaConnection(endpoint)
            encoder, decoder = OllamaEncoder, OllamaDecoder
        existing = self._adapters.get(name)
        if not existing or existing.model != model or reported.window_is_requested:
            rejected = rejections.load_rejections(endpoint, model_id)
            self._adapters[name] = ProviderAdapter(
                encoder(model, family, settings.options, rejected), decoder, connection
            )
        # A local server reports its window only once it is running and has loaded the model.
        is_guess = is_local and model.window_source == "default"
        if not is_guess and (load or endpoint.provider != "ollama"):
            self._final.add(name)
        return self._adapters[name]

    async def model(self, name: str) -> Model:
        """Return the model's last description, to avoid querying a local server again."""
        return (self._adapters.get(name) or await self.get(name)).model

    def check(self, name: str) -> None:
        """Raise `KeelError` if the model's key is missing, or its key or address is malformed."""
        connection, _ = self._locate(name)
        connection.endpoint.check()

    async def preload(self, name: str) -> Provider | None:
        """Import the SDK and build its client. Return the provider if that needs no request."""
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
        """Return the endpoint of every provider that is built in or configured."""
        return [self._endpoint(name) for name in {**ALL_PRESETS, **self._configured}]

    def connected_endpoints(self) -> list[Endpoint]:
        """Return the endpoints that have a key or settings, or whose model has been requested."""
        in_use, endpoints = {*self._configured, *self._connections}, self.endpoints()
        return [item for item in endpoints if item.has_key or item.provider in in_use]

    def get_endpoint(self, provider: str) -> Endpoint:
        provider = self._canonical_name(provider)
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
        provider = self._canonical_name(provider)
        if provider not in self._connections:
            endpoint = self._endpoint(provider)
            if provider not in ALL_PRESETS and not endpoint.url:
                configured = self._configured.items()
                custom = [key for key, config in configured if config.options.base_url]
                raise KeelError(
                    f"There is no provider {provider!r}. Use one of "
                    f"{', '.join(sorted({*ALL_PRESETS, *custom}))}, "
                    f"or set {endpoint.describe_setting('options.baseURL')}."
                )
            self._connections[provider] = ProviderConnection(endpoint)
        return self._connections[provider], model_id

    def _default_model(self) -> str:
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

    def _canonical_name(self, provider: str) -> str:
        if provider in self._configured:
            return provider
        return PROVIDER_ALIASES.get(provider, provider)


def _resolve_aliases(configured: dict[str, ProviderSettings]) -> dict[str, ProviderSettings]:
    """Move settings from OpenCode's name for a provider to Keel's, whose own settings win."""
    renamed = dict(configured)
    for alias, name in PROVIDER_ALIASES.items():
        settings = configured.get(alias)
        # With an address it is the user's own provider, which must not be sent the vendor's key.
        if settings is None or (settings.options.base_url and not settings.options.region):
            continue
        canonical = renamed.get(name, ProviderSettings())
        defaults, overrides = ProviderSettings().options, msgspec.structs.asdict(canonical.options)
        overrides = {
            key: value for key, value in overrides.items() if value != getattr(defaults, key)
        }
        options = msgspec.structs.replace(settings.options, **overrides)
        models = settings.models | canonical.models
        renamed[name] = ProviderSettings(canonical.wire or settings.wire, options, models)
        del renamed[alias]
    return renamed
