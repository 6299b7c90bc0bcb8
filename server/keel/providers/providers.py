"""The way in: from a model's name to something that can be asked."""

import asyncio
import os
from contextlib import suppress

from keel.config.settings import ModelSettings, ProviderSettings, Settings, Wire
from keel.conversation.errors import KeelError
from keel.locations import config_folder, data_folder, private
from keel.providers import keys
from keel.providers.adapter import Adapter
from keel.providers.connection import Connection
from keel.providers.describe import describe
from keel.providers.endpoint import Endpoint
from keel.providers.errors import NotConnectedError
from keel.providers.families import Family, family_of
from keel.providers.model import Model
from keel.providers.presets import KNOWN, PRESETS
from keel.providers.provider import Provider
from keel.providers.wires.chat_reply import ChatDecoder
from keel.providers.wires.chat_request import ChatEncoder
from keel.providers.wires.decoder import Decoder
from keel.providers.wires.encoder import Encoder
from keel.providers.wires.messages_reply import MessagesDecoder
from keel.providers.wires.messages_request import MessagesEncoder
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
    (private(data_folder()) / _PICKED).write_text(name, "utf-8")


class Providers:
    """The models that one set of settings gives access to. Names are `provider/id`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connections: dict[str, Connection] = {}
        self._adapters: dict[str, Adapter] = {}

    def choose(self, name: str | None) -> str:
        """The model to use: `name`, KEEL_MODEL, the setting, or one for a key that is present."""
        name = name or os.environ.get("KEEL_MODEL") or self._settings.model or self._default()
        self._locate(name)
        return name

    def picked(self) -> str | None:
        """For a new session, where nothing names a model: the one last picked in an editor."""
        if not (os.environ.get("KEEL_MODEL") or self._settings.model):
            with suppress(OSError, UnicodeError, KeelError):  # None was picked, or it is gone.
                self.check(name := (data_folder() / _PICKED).read_text("utf-8"))
                return name
        return None

    async def get(self, name: str) -> Provider:
        """Needs no key and imports no SDK."""
        connection, model_id = self._locate(name)
        endpoint, known = connection.endpoint, self._adapters.get(name)
        # A local server can tell its window only once it runs and has loaded the model.
        if known and not (endpoint.preset.local and known.model.window_source == "default"):
            return known
        settings = self._settings_of(endpoint.provider).models.get(model_id, ModelSettings())
        # A local model's name says nothing about what its server accepts.
        family = Family() if endpoint.preset.local else family_of(settings.catalogue or model_id)
        model = await asyncio.to_thread(describe, endpoint, model_id, family, settings)
        if name not in self._adapters or self._adapters[name].model != model:
            encoder, decoder = _WIRES[endpoint.wire]
            self._adapters[name] = Adapter(
                encoder(model, family, settings.options), decoder, connection
            )
        return self._adapters[name]

    async def model(self, name: str) -> Model:
        """As it was last described, which spares a local server another question."""
        return (self._adapters.get(name) or await self.get(name)).model

    def check(self, name: str) -> None:
        """Raises if the model's key is missing, or its key or address is malformed."""
        connection, _ = self._locate(name)
        connection.endpoint.check()

    async def warm(self, name: str) -> Provider | None:
        """Imports the SDK and builds its client. Returns the model if no server need be asked."""
        connection, _ = self._locate(name)
        try:
            connection.endpoint.check()
            await connection.client()
        except KeelError:
            return None  # No request can be made, and the first attempt at one says why.
        import anyio

        await anyio.sleep(0)  # The SDKs' transport loads the rest of itself.
        return await self.get(name) if connection.endpoint.preset.catalogue else None

    def endpoints(self) -> list[Endpoint]:
        """Of every provider that Keel knows or the settings name."""
        return [self._endpoint(name) for name in {**KNOWN, **self._settings.provider}]

    def connected(self) -> list[Endpoint]:
        """Those that have a key or settings, or whose model has been asked for."""
        named = {*self._settings.provider, *self._connections}
        return [each for each in self.endpoints() if each.has_key or each.provider in named]

    def endpoint_named(self, provider: str) -> Endpoint:
        if provider not in (names := {*KNOWN, *self._settings.provider}):
            raise KeelError(f"There is no such provider. Use one of {', '.join(sorted(names))}.")
        return self._endpoint(provider)

    async def close(self) -> None:
        for connection in list(self._connections.values()):
            await connection.close()

    def _locate(self, name: str) -> tuple[Connection, str]:
        provider, _, model_id = name.partition("/")
        if not (provider and model_id.strip() and name.isprintable()):
            raise KeelError(
                f"{name!r} is not a model's name. Write it as provider/id, "
                f"for example anthropic/{PRESETS['anthropic'].default_model}."
            )
        if provider not in self._connections:
            endpoint = self._endpoint(provider)
            if provider not in KNOWN and not endpoint.url:
                own = [key for key, it in self._settings.provider.items() if it.options.base_url]
                raise KeelError(
                    f"There is no provider {provider!r}. Use one of "
                    f"{', '.join(sorted({*KNOWN, *own}))}, "
                    f"or set {endpoint.setting('options.baseURL')}."
                )
            self._connections[provider] = Connection(endpoint)
        return self._connections[provider], model_id

    def _default(self) -> str:
        for provider, preset in PRESETS.items():
            if preset.default_model and self._endpoint(provider).has_key:
                return f"{provider}/{preset.default_model}"
        variables = [preset.key_variables[0] for preset in PRESETS.values() if preset.key_variables]
        raise NotConnectedError(
            f"No model is connected. Run {keys.command('PROVIDER')}, or set one of "
            f"{', '.join(variables)} in the environment that starts Keel or your editor. "
            "For a local model, set KEEL_MODEL to ollama/NAME, "
            f'llamacpp/NAME or lmstudio/NAME, or "model" in {config_folder() / "keel.json"}.'
        )

    def _endpoint(self, provider: str) -> Endpoint:
        return Endpoint.resolve(provider, self._settings_of(provider))

    def _settings_of(self, provider: str) -> ProviderSettings:
        return self._settings.provider.get(provider, ProviderSettings())
