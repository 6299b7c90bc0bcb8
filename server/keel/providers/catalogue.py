"""Windows and prices from the data that ships with genai-prices. Nothing is fetched.

The library is slow to import, so what was looked up is kept in a small file.
"""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct

from keel.gc_pause import gc_paused
from keel.providers import disk_cache
from keel.providers.model import Prices

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice, TieredPrices


_FILE = "catalogue.json"


class CatalogueEntry(Struct, frozen=True):
    window: int | None = None
    tiers: tuple[Prices, ...] = ()


class _Saved(Struct):
    edition: str
    listings: dict[str, CatalogueEntry] = {}


def look_up_model(
    provider: str | None, url: str | None, model_id: str, long_write_factor: float
) -> CatalogueEntry:
    """Blocks. The vendor is told from its id in the catalogue, else from `url`, else the model."""
    from importlib.metadata import version

    # Prices are dated, so an answer holds for one day of one release.
    today = datetime.now(UTC).date()
    saved = _read(edition=f"{version('genai-prices')} {today}")
    key = f"{provider or urlsplit(url or '').netloc.rpartition('@')[2]} {model_id}"
    if key not in saved.listings:
        with gc_paused():
            saved.listings[key] = _search(provider, url, model_id, today, long_write_factor)
        disk_cache.write(_FILE, saved)
    return saved.listings[key]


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
    # Some prices fall at night. The dearest hour never understates a bill.
    hourly = (info.get_prices(datetime.combine(day, time(hour), UTC)) for hour in range(24))
    prices = max(hourly, key=lambda prices: _rate(prices.input_mtok, 0) or 0)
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
        fresh, output, read, write, long_write = (_rate(column, above) for column in columns)
        if fresh is None or output is None:
            return ()
        long_write = long_write or fresh * long_write_factor
        read = fresh if read is None else read
        tiers.append(Prices(fresh, output, read, write or fresh, long_write, above))
    return tuple(tiers)


def _rate(price: "Decimal | TieredPrices | None", above: int) -> float | None:
    if price is None:
        return None
    if isinstance(price, Decimal):
        return float(price)
    return float([price.base, *(tier.price for tier in price.tiers if tier.start <= above)][-1])


def _read(edition: str) -> _Saved:
    saved = disk_cache.read(_FILE, _Saved)
    return saved if saved and saved.edition == edition else _Saved(edition)
