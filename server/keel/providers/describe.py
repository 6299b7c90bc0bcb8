"""Puts together what the settings, the server and the catalogue say about a model."""

from keel.config.settings import Cost, ModelSettings
from keel.providers.catalogue import Listing, look_up
from keel.providers.endpoint import Endpoint
from keel.providers.families import Family
from keel.providers.model import Model, Rates, WindowSource
from keel.providers.presets import KNOWN
from keel.providers.probe import Loaded, probe

# Its smallest default. It cuts a longer prompt without a word, so a higher guess does harm.
_OLLAMA_WINDOW = 4096


def describe(endpoint: Endpoint, model_id: str, family: Family, settings: ModelSettings) -> Model:
    """Blocks, for a moment at most."""
    local, limit = endpoint.preset.local, settings.limit
    asks_server = (local or endpoint.provider not in KNOWN) and limit.context is None
    loaded = probe(endpoint, model_id) if asks_server else Loaded()
    listing = Listing() if local else _listing(endpoint, model_id, family, settings.catalogue)

    windows: list[tuple[WindowSource, int | None]] = [
        ("settings", limit.context),
        ("server", loaded.window),
        ("catalogue", listing.window),
        ("default", _OLLAMA_WINDOW if endpoint.provider == "ollama" else family.window),
    ]
    source, window = next((source, window) for source, window in windows if window)
    images = family.images or loaded.images if settings.attachment is None else settings.attachment
    native = (family.name, endpoint.wire) in (("claude", "messages"), ("gpt", "responses"))
    marked = (family.name, endpoint.provider) == ("claude", "openrouter")
    return Model(
        endpoint.provider,
        model_id,
        window,
        max_output=limit.output or max(1, min(family.max_output, window // 4)),
        tiers=(_rates(settings.cost, family),) if settings.cost else listing.tiers,
        # Elsewhere Keel has no say in how long a prompt is kept.
        caching=family.caching if native or marked else None,
        system_updates=family.system_updates and native,
        images=images,
        pdfs=images and family.pdfs,
        window_source=source,
        stands_for=settings.catalogue,
    )


def _listing(endpoint: Endpoint, model_id: str, family: Family, stands_for: str | None) -> Listing:
    factor = family.long_write_factor
    if not stands_for:
        return look_up(endpoint.preset.catalogue, endpoint.url, model_id, factor)
    vendor, _, known_id = stands_for.partition("/")
    if vendor in KNOWN and known_id:
        return look_up(KNOWN[vendor].catalogue, None, known_id, factor)
    return look_up(None, None, stands_for, factor)


def _rates(cost: Cost, family: Family) -> Rates:
    read = cost.input if cost.cache_read is None else cost.cache_read
    write = cost.input if cost.cache_write is None else cost.cache_write
    long_write = max(write, cost.input * family.long_write_factor)
    return Rates(cost.input, cost.output, read, write, long_write)
