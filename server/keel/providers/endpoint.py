"""Resolves a provider's address and credentials from the settings and the environment."""

import ipaddress
import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlsplit

from keel.config.settings import ModelSettings, ProviderOptions, ProviderSettings, Wire
from keel.conversation.redaction import register_secret
from keel.providers.errors import NotConnectedError, ProviderError
from keel.providers.keys import KEYRING, KeyStore
from keel.providers.presets import ALL_PRESETS, CLOUD_PRESETS, Preset

# A shorter value is a placeholder such as "none", and redacting it would garble ordinary words.
_MIN_SECRET_CHARS = 6
_FROM_SETTINGS = "the settings"
_FROM_HEADER = "a header"
_OPTION_FOR_KEY_SOURCE = {_FROM_SETTINGS: "apiKey", _FROM_HEADER: "headers"}
_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
# A local server sends nothing while it reads the prompt, nor does Ollama while it writes a tool
# call. Without a GPU, either can take many minutes.
_STALL_SECONDS = 300
_LOCAL_STALL_SECONDS = 3600
_WEB_SCHEMES = ("http", "https")
_PROXY_SCHEMES = (*_WEB_SCHEMES, "socks5", "socks5h")


@dataclass(frozen=True)
class Endpoint:
    provider: str
    preset: Preset
    wire: Wire
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    """The key and the user's own headers. Names are in lower case."""
    options: ProviderOptions = field(repr=False)
    required_options: dict[str, str]
    """The value of each of the preset's required options, or "" if it is missing."""
    key_origin: str | None
    """A description of where the key in `headers` came from, or None if they hold no key."""
    models: dict[str, ModelSettings] = field(repr=False)
    keys: KeyStore = field(repr=False)

    @classmethod
    def resolve(cls, provider: str, settings: ProviderSettings, keys: KeyStore) -> "Endpoint":
        options = settings.options
        preset = ALL_PRESETS.get(provider, Preset(url=""))
        url = options.base_url or _getenv(preset.url_variable) or preset.url
        candidate_keys = {_FROM_SETTINGS: (options.api_key or "").strip()}
        candidate_keys |= {name: _getenv(name) for name in preset.key_variables}
        origin = next((source for source, key in candidate_keys.items() if key), None)
        wire = settings.wire or preset.wire
        headers = _key_headers(provider, wire, url, candidate_keys[origin]) if origin else {}
        if origin == "ANTHROPIC_AUTH_TOKEN":  # This variable is by definition a bearer token.
            headers.pop("x-api-key", None)
        user_headers = {name.lower(): value.strip() for name, value in options.headers.items()}
        for source, added in (
            (preset.headers_variable, environment_headers(preset)),
            (_FROM_HEADER, user_headers),
        ):
            if any(name in added and (name in headers or not origin) for name in _KEY_HEADERS):
                origin = source
            headers |= added
        for key in (*candidate_keys.values(), *(headers.get(name, "") for name in _KEY_HEADERS)):
            register_secret(key.rpartition(" ")[2])
        configured = {"region": options.region, "project": options.project}
        required = {
            name: configured[name] or next(filter(None, map(_getenv, variables)), "")
            for name, variables in preset.required_options.items()
        }
        url = url.rstrip("/")
        return cls(
            provider, preset, wire, url, headers, options, required, origin, settings.models, keys
        )

    def with_keyring_key(self) -> "Endpoint":
        """Return this endpoint with the key added, if the key is stored in the keyring. Blocks."""
        if self.key_source != KEYRING:
            return self
        added = _key_headers(self.provider, self.wire, self.url, self.keys.read(self.provider))
        return replace(self, headers=self.headers | added, key_origin=KEYRING)

    @property
    def stall_seconds(self) -> float:
        if self.options.stall_ms is not None:
            return self.options.stall_ms / 1000
        return _LOCAL_STALL_SECONDS if self.preset.is_local else _STALL_SECONDS

    @property
    def base(self) -> str:
        """The URL without its query, for a path to be added."""
        return self.url.partition("?")[0].rstrip("/")

    @property
    def query(self) -> dict[str, str]:
        """The URL's query parameters, which some gateways need with every request."""
        return dict(parse_qsl(self.url.partition("?")[2], keep_blank_values=True))

    @property
    def root_url(self) -> str:
        """The URL without `/v1`, which Anthropic's SDK and the servers' own APIs start from."""
        return self.base.removesuffix("/v1")

    @property
    def host(self) -> str:
        """The host and port, which are safe to show. The full URL may contain a password."""
        return urlsplit(self.url).netloc.rpartition("@")[2] or "its usual address"

    @property
    def is_loopback(self) -> bool:
        host = (urlsplit(self.url).hostname or "").removesuffix(".")
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")
        return address.is_loopback or address.is_unspecified

    @property
    def api_version(self) -> str:
        """The Azure API version that the user configured, or "" if there is none."""
        return self.options.api_version or _getenv("OPENAI_API_VERSION")

    @property
    def has_key(self) -> bool:
        return self.key_source is not None

    @property
    def key_source(self) -> str | None:
        """A description of where the key comes from. Reading it does not open the keyring."""
        return self.key_origin or (KEYRING if self.keys.is_stored(self.provider) else None)

    @property
    def key_locations(self) -> str:
        return " or ".join(
            [*self.preset.key_variables[:1], self.describe_setting("options.apiKey")]
        )

    @property
    def key_advice(self) -> str:
        """Advice on how to set a key, or how to replace the current one where it is stored."""
        source, command = self.key_source, self.keys.login_command(self.provider)
        if source is None:
            return f"Run {command}, or set {self.key_locations}."
        if self.keys.is_from_editor(self.provider, source):
            return f"Run {command} to replace the one that you entered there."
        if source == KEYRING:
            return f"Run {command} to replace the one in the keyring."
        if option := _OPTION_FOR_KEY_SOURCE.get(source):
            source = f"`provider.{self.provider}.options.{option}` in the settings"
        return f"Correct the one in {source}."

    def describe_setting(self, key: str) -> str:
        return f"`provider.{self.provider}.{key}` in keel.json"

    def check(self) -> None:
        """Raise `ProviderError` if the configuration is too incomplete or malformed to use."""
        sdk_knows_url = self.preset.uses_sdk_credentials and not self.url
        if not sdk_knows_url and not _is_url(self.url, _WEB_SCHEMES):
            settings = [self.describe_setting("options.baseURL")]
            if self.preset.url_variable:
                settings.append(self.preset.url_variable)
            raise ProviderError(
                f"The address of {self.provider} is not an http:// or https:// URL. "
                f"Correct {' or '.join(settings)}."
            )
        for name, value in self.required_options.items():
            if not re.fullmatch(r"[\w.:-]+" if name == "project" else r"[\w-]+", value, re.ASCII):
                raise ProviderError(
                    f"{self.provider} needs a valid `{name}`. "
                    f"Set {self.preset.required_options[name][0]} or "
                    f"{self.describe_setting(f'options.{name}')}."
                )
        if self.options.proxy and not _is_url(self.options.proxy, _PROXY_SCHEMES):
            raise ProviderError(
                f"The proxy for {self.provider} is not an http://, https:// or socks5:// URL. "
                f"Correct {self.describe_setting('options.proxy')}."
            )
        if self.preset.key_variables and not (self.has_key or self.preset.uses_sdk_credentials):
            raise NotConnectedError(f"There is no key for {self.provider}.", self.key_advice)
        for name, value in self.headers.items():
            if not ((name + value).isascii() and (name + value).isprintable()):
                subject = "key" if name == "authorization" else f"header {name!r}"
                raise ProviderError(
                    f"The {subject} for {self.provider} holds a line break or a character that is "
                    "not ASCII. Copy it again."
                )

    def redact(self, text: str) -> str:
        """Hide header values in `text`, since a server's error may quote what it was sent."""
        for value in self.headers.values():
            secret = value.rpartition(" ")[2]
            if len(secret) >= _MIN_SECRET_CHARS:
                text = text.replace(secret, "[hidden]")
        return text


def environment_headers(preset: Preset) -> dict[str, str]:
    """Return the headers that a provider's SDK reads from the environment."""
    lines = (line.partition(":") for line in _getenv(preset.headers_variable).split("\n"))
    headers = {name: _getenv(variable) for name, variable in preset.header_variables.items()}
    headers |= {name.strip(): value.strip() for name, _, value in lines}
    return {name.lower(): value for name, value in headers.items() if value}


def _key_headers(provider: str, wire: Wire, url: str, key: str) -> dict[str, str]:
    if provider == "azure":
        return {"api-key": key}
    headers = {"authorization": f"Bearer {key}"}
    is_anthropic = provider in CLOUD_PRESETS or url.rstrip("/") == ALL_PRESETS["anthropic"].url
    if wire == "messages" and not is_anthropic:
        # Gateways differ in which of the two headers they read.
        headers["x-api-key"] = key
    return headers


def _getenv(name: str | None) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _is_url(url: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(url)
        usable = bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False
    return usable and parts.scheme in schemes
