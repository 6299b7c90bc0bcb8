"""Puts together what the settings, the server and the catalogue say about a model."""

from keel.config.settings import Cost, ModelSettings
from keel.providers.catalogue import CatalogueEntry, look_up_model
from keel.providers.endpoint import Endpoint
from keel.providers.families import ModelFamily
from keel.providers.model import Model, Prices, WindowSource
from keel.providers.ollama import MIN_DEFAULT_WINDOW, probe_ollama
from keel.providers.presets import ALL_PRESETS
from keel.providers.probe import ServerModelInfo, probe_server


async def fetch_server_info(
    endpoint: Endpoint, model_id: str, settings: ModelSettings, load: bool
) -> ServerModelInfo:
    """With `load`, a server that tells a window only for a loaded model is made to load it."""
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
    facts: ServerModelInfo,
) -> Model:
    """Blocks, for a moment at most."""
    local, limit = endpoint.preset.is_local, settings.limit
    listing = (
        CatalogueEntry() if local else _listing(endpoint, model_id, family, settings.catalogue)
    )
    is_ollama = endpoint.provider == "ollama"
    # Ollama cuts a longer prompt without a word, so a higher figure than its own does harm.
    is_overstated = is_ollama and facts.window and facts.window < (limit.context or 0)
    windows: list[tuple[WindowSource, int | None]] = [
        ("settings", None if is_overstated else limit.context),
        ("default" if facts.window_is_expected else "server", facts.window),
        ("catalogue", listing.window),
        ("default", MIN_DEFAULT_WINDOW if is_ollama else family.window),
    ]
    source, window = next((source, window) for source, window in windows if window)
    images = next(it for it in (settings.attachment, facts.images, family.images) if it is not None)
    usual_output = min(family.max_output, facts.max_output or window, window // 4)
    tiers = listing.tiers or ((facts.rates,) if facts.rates else ())
    knows_efforts = facts.efforts is not None or family.efforts != ModelFamily().efforts
    native = (family.name, endpoint.wire) in (("claude", "messages"), ("gpt", "responses"))
    marked = (family.name, endpoint.provider) == ("claude", "openrouter")
    return Model(
        endpoint.provider,
        model_id,
        window,
        max_output=limit.output or max(1, usual_output),
        tiers=(_rates(settings.cost, family),) if settings.cost else tiers,
        # Elsewhere Keel has no say in how long a prompt is kept.
        caching=family.caching if native or marked else None,
        system_updates=family.system_updates and native,
        images=images,
        pdfs=images and family.pdfs,
        window_source=source,
        stands_for=settings.catalogue,
        lowest_effort=family.nearest_effort("none")
        if knows_efforts or family.name != "other"
        else None,
        self_hosted=local or endpoint.provider not in ALL_PRESETS,
    )


def _listing(
    endpoint: Endpoint, model_id: str, family: ModelFamily, stands_for: str | None
) -> CatalogueEntry:
    factor = family.long_write_factor
    if not stands_for:
        return look_up_model(endpoint.preset.catalogue, endpoint.url, model_id, factor)
    vendor, _, known_id = stands_for.partition("/")
    if vendor in ALL_PRESETS and known_id:
        return look_up_model(ALL_PRESETS[vendor].catalogue, None, known_id, factor)
    return look_up_model(None, None, stands_for, factor)


def _rates(cost: Cost, family: ModelFamily) -> Prices:
    read = cost.input if cost.cache_read is None else cost.cache_read
    write = cost.input if cost.cache_write is None else cost.cache_write
    long_write = max(write, cost.input * family.long_write_factor)
    return Prices(cost.input, cost.output, read, write, long_write)
