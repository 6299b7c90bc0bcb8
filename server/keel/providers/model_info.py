"""Combines what the settings, the server and the catalogue say about a model.

The catalogue is the data that ships with genai-prices, so nothing is fetched. That library is slow
to import, so its results are cached in a small file.
"""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct

from keel.config.settings import Cost, ModelSettings
from keel.gc_pause import gc_paused
from keel.providers import disk_cache
from keel.providers.endpoint import Endpoint
from keel.providers.families import ModelFamily
from keel.providers.model import Model, Prices, WindowSource
from keel.providers.ollama import MIN_DEFAULT_WINDOW, probe_ollama
from keel.providers.presets import ALL_PRESETS
from keel.providers.probe import ServerModelInfo, probe_server

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice, TieredPrices


_CATALOGUE_FILE = "catalogue.json"


class CatalogueEntry(Struct, frozen=True):
    window: int | None = None
    tiers: tuple[Prices, ...] = ()


class _CachedCatalogue(Struct):
    edition: str
    listings: dict[str, CatalogueEntry] = {}


async def fetch_server_info(
    endpoint: Endpoint, model_id: str, settings: ModelSettings, load: bool
) -> ServerModelInfo:
    """Ask the server about a model. With `load`, Ollama loads it in order to report its window."""
    if endpoint.provider == "ollama":
        return await probe_ollama(endpoint, model_id, settings.limit.context, load)
    is_unknown = endpoint.provider not in ALL_PRESETS and settings.limit.context is None
    if endpoint.preset.reports_model_info or is_unknown:
        return await probe_server(endpoint, model_id)
    return ServerModelInfo()


def describe_model(
    endpoint: Endpoint,
    model_id: str,
    family: ModelFamily,
    settings: ModelSettings,
    reported: ServerModelInfo,
) -> Model:
    """Build the `Model`. The catalogue lookup may block briefly."""
    is_local, limit = endpoint.preset.is_local, settings.limit
    entry = _catalogue_entry(endpoint, model_id, family, settings.catalogue)
    is_ollama = endpoint.provider == "ollama"
    # Ollama silently truncates a longer prompt, so a setting above its window is ignored.
    is_overstated = is_ollama and reported.window and reported.window < (limit.context or 0)
    windows: list[tuple[WindowSource, int | None]] = [
        ("settings", None if is_overstated else limit.context),
        ("default" if reported.window_is_expected else "server", reported.window),
        ("catalogue", entry.window),
        ("default", MIN_DEFAULT_WINDOW if is_ollama else family.window),
    ]
    source, window = next((source, window) for source, window in windows if window)
    image_support = (settings.attachment, reported.images, family.images)
    images = next(value for value in image_support if value is not None)
    default_output = min(family.max_output, reported.max_output or window, window // 4)
    tiers = entry.tiers or ((reported.rates,) if reported.rates else ())
    is_known_family = family.name != "other" or family.efforts != ModelFamily.efforts
    knows_efforts = is_known_family or reported.efforts is not None
    is_native_api = (family.name, endpoint.wire) in (("claude", "messages"), ("gpt", "responses"))
    has_cache_marks = (family.name, endpoint.provider) == ("claude", "openrouter")
    return Model(
        endpoint.provider,
        model_id,
        window,
        max_output=limit.output or max(1, default_output),
        tiers=(_configured_prices(settings.cost, family),) if settings.cost else tiers,
        # With other providers, Keel cannot control how long a prompt is cached.
        caching=family.caching if is_native_api or has_cache_marks else None,
        system_updates=family.system_updates and is_native_api,
        images=images,
        pdfs=images and family.pdfs,
        window_source=source,
        stands_for=settings.catalogue,
        lowest_effort=family.nearest_effort("none") if knows_efforts else None,
        self_hosted=is_local or endpoint.provider not in ALL_PRESETS,
    )


def _catalogue_entry(
    endpoint: Endpoint, model_id: str, family: ModelFamily, stands_for: str | None
) -> CatalogueEntry:
    if endpoint.preset.is_local:
        return CatalogueEntry()
    factor = family.long_write_factor
    if not stands_for:
        return look_up_model(endpoint.preset.catalogue, endpoint.url, model_id, factor)
    vendor, _, known_id = stands_for.partition("/")
    if vendor in ALL_PRESETS and known_id:
        return look_up_model(ALL_PRESETS[vendor].catalogue, None, known_id, factor)
    return look_up_model(None, None, stands_for, factor)


def _configured_prices(cost: Cost, family: ModelFamily) -> Prices:
    read = cost.input if cost.cache_read is None else cost.cache_read
    write = cost.input if cost.cache_write is None else cost.cache_write
    long_write = max(write, cost.input * family.long_write_factor)
    return Prices(cost.input, cost.output, read, write, long_write)


def look_up_model(
    provider: str | None, url: str | None, model_id: str, long_write_factor: float
) -> CatalogueEntry:
    """Look up a model by its provider's id, else by `url`, else by its own id alone. Blocks."""
    from importlib.metadata import version

    # Prices depend on the date, so a result is valid for one day and one library version.
    today = datetime.now(UTC).date()
    edition = f"{version('genai-prices')} {today}"
    cached = disk_cache.read(_CATALOGUE_FILE, _CachedCatalogue)
    if cached is None or cached.edition != edition:
        cached = _CachedCatalogue(edition)
    key = f"{provider or urlsplit(url or '').netloc.rpartition('@')[2]} {model_id}"
    if key not in cached.listings:
        with gc_paused():
            cached.listings[key] = _search(provider, url, model_id, today, long_write_factor)
        disk_cache.write(_CATALOGUE_FILE, cached)
    return cached.listings[key]


def _search(
    provider: str | None, url: str | None, model_id: str, day: date, long_write_factor: float
) -> CatalogueEntry:
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, info = get_snapshot().find_provider_model(
            model_id, None, provider, None if provider else url
        )
    except LookupError:
        return CatalogueEntry()
    # Some prices fall at night. Using the most expensive hour never understates a bill.
    hourly = (info.get_prices(datetime.combine(day, time(hour), UTC)) for hour in range(24))
    prices = max(hourly, key=lambda prices: _price_above(prices.input_mtok, 0) or 0)
    return CatalogueEntry(info.context_window, _tiers(prices, long_write_factor))


def _tiers(prices: "ModelPrice", long_write_factor: float) -> tuple[Prices, ...]:
    columns = (
        prices.input_mtok,
        prices.output_mtok,
        prices.cache_read_mtok,
        prices.cache_write_mtok,
        prices.cache_write_1h_mtok,
    )
    starts = {tier.start for column in columns for tier in getattr(column, "tiers", ())}
    tiers = []
    for above in sorted({0, *starts}):
        fresh, output, read, write, long_write = (_price_above(column, above) for column in columns)
        if fresh is None or output is None:
            return ()
        long_write = long_write or fresh * long_write_factor
        read = fresh if read is None else read
        tiers.append(Prices(fresh, output, read, write or fresh, long_write, above))
    return tuple(tiers)


def _price_above(price: "Decimal | TieredPrices | None", above: int) -> float | None:
    if price is None:
        return None
    if isinstance(price, Decimal):
        return float(price)
    return float([price.base, *(tier.price for tier in price.tiers if tier.start <= above)][-1])
