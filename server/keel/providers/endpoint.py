"""Where a provider is and what it is told about the user, from settings and environment."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from keel.config.settings import ProviderSettings, Wire
from keel.providers.errors import ProviderError
from keel.providers.presets import PRESETS, Preset

# A shorter value is a stand-in such as "none", and hiding it would garble ordinary words.
_SHORTEST_SECRET = 6


@dataclass(frozen=True)
class Endpoint:
    provider: str
    preset: Preset
    wire: Wire
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    """The key and the user's own headers. Names are in lower case."""
    stall_seconds: float

    @classmethod
    def resolve(cls, provider: str, settings: ProviderSettings) -> "Endpoint":
        options = settings.options
        preset = PRESETS.get(provider, Preset(url=""))
        url = options.base_url or _variable(preset.url_variable) or preset.url
        keys = [(options.api_key or "").strip(), *map(_variable, preset.key_variables)]
        key = next(filter(None, keys), None)
        headers = {"authorization": f"Bearer {key}"} if key else {}
        headers |= environment_headers(preset)
        headers |= {name.lower(): value.strip() for name, value in options.headers.items()}
        wire = settings.wire or preset.wire
        return cls(provider, preset, wire, url.rstrip("/"), headers, options.stall_ms / 1000)

    @property
    def root(self) -> str:
        """The URL without `/v1`, which Anthropic's SDK and the servers' own APIs start from."""
        return self.url.removesuffix("/v1")

    @property
    def host(self) -> str:
        """Safe to show: a URL may hold a password."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def on_this_machine(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def has_key(self) -> bool:
        return not self.headers.keys().isdisjoint(("authorization", "x-api-key", "api-key"))

    @property
    def key_places(self) -> str:
        return " or ".join([*self.preset.key_variables[:1], self.setting("options.apiKey")])

    def setting(self, key: str) -> str:
        return f"`provider.{self.provider}.{key}` in keel.json"

    def check(self) -> None:
        """Raises if a request could not be made."""
        if not _is_http(self.url):
            places = filter(None, [self.setting("options.baseURL"), self.preset.url_variable])
            raise ProviderError(
                f"The address of {self.provider} is not an http:// or https:// URL. "
                f"Correct {' or '.join(places)}."
            )
        if self.preset.key_variables and not self.has_key:
            raise ProviderError(f"There is no key for {self.provider}. Set {self.key_places}.")
        for name, value in self.headers.items():
            if not ((name + value).isascii() and (name + value).isprintable()):
                what = "key" if name == "authorization" else f"header {name!r}"
                raise ProviderError(
                    f"The {what} for {self.provider} holds a line break or a character that is "
                    "not ASCII. Copy it again."
                )

    def redact(self, text: str) -> str:
        """Servers quote what they were sent."""
        for value in self.headers.values():
            secret = value.rpartition(" ")[2]
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return text


def environment_headers(preset: Preset) -> dict[str, str]:
    """The headers that a provider's own SDK takes from the environment."""
    lines = (line.partition(":") for line in _variable(preset.headers_variable).split("\n"))
    headers = {name: _variable(variable) for name, variable in preset.header_variables.items()}
    headers |= {name.strip(): value.strip() for name, _, value in lines}
    return {name.lower(): value for name, value in headers.items() if value}


def _variable(name: str | None) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False
    return usable and parts.scheme in ("http", "https")
