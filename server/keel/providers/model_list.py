"""Lists the models that a connected provider offers."""

from contextlib import suppress

from keel.providers.endpoint import Endpoint
from keel.providers.errors import ProviderError
from keel.providers.failures import RequestFailure
from keel.providers.probe import TIMEOUT_SECONDS, list_models


def available_models(endpoint: Endpoint) -> dict[str, str]:
    """Map each model's name to where Keel learned of it. Blocks while it asks the provider."""
    origins = {default: "default"} if (default := endpoint.preset.default_model) else {}
    origins |= dict.fromkeys(endpoint.models, "from your settings")
    with suppress(RequestFailure, ProviderError):
        for model_id in list_models(endpoint, TIMEOUT_SECONDS) or []:
            origins.setdefault(model_id, "")
    return {f"{endpoint.provider}/{model_id}": origin for model_id, origin in origins.items()}
