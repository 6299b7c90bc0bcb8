"""The models that a connected provider has to offer."""

from keel.providers.endpoint import Endpoint
from keel.providers.probe import served_models


def available_models(endpoint: Endpoint) -> dict[str, str]:
    """Blocks. By name, each with where it is known from. It asks the provider for its list."""
    found = {default: "default"} if (default := endpoint.preset.default_model) else {}
    found |= dict.fromkeys(endpoint.models, "from your settings")
    found |= {id: "" for id in served_models(endpoint) if id not in found}
    return {f"{endpoint.provider}/{id}": origin for id, origin in found.items()}
