"""The models that a connected provider has to offer."""

from keel.config.settings import ProviderSettings, Settings
from keel.providers.endpoint import Endpoint
from keel.providers.probe import served_models


def models_of(endpoint: Endpoint, settings: Settings) -> dict[str, str]:
    """Blocks. By name, each with where it is known from. It asks the provider for its list."""
    named = settings.provider.get(endpoint.provider, ProviderSettings()).models
    found = {default: "default"} if (default := endpoint.preset.default_model) else {}
    found |= dict.fromkeys(named, "from your settings")
    found |= {id: "" for id in served_models(endpoint) if id not in found}
    return {f"{endpoint.provider}/{id}": origin for id, origin in found.items()}
