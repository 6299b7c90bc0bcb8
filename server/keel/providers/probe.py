"""Asks a server what only it can know: its models, and the window that it has loaded."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from keel.providers.endpoint import Endpoint
from keel.providers.errors import ProviderError
from keel.providers.faults import Fault, NetworkFault, ServerFault

_TIMEOUT_SECONDS = 2
_UNEXPECTED_SHAPE = (LookupError, TypeError, AttributeError)
_Answer = tuple[object, object]


@dataclass(frozen=True)
class Loaded:
    window: int | None = None
    images: bool = False


def probe(endpoint: Endpoint, model_id: str) -> Loaded:
    """Blocks. A server that does not say is no failure: the first request reports what is wrong."""
    url, read = {
        "llamacpp": (f"{endpoint.root}/props?model={quote(model_id)}", _from_llamacpp),
        "ollama": (f"{endpoint.root}/api/ps", _from_ollama),
        "lmstudio": (f"{endpoint.root}/api/v0/models", _from_lmstudio),
    }.get(endpoint.provider, (_model_list_url(endpoint), _from_model_list))
    try:
        window, images = read(_get(endpoint, url, _TIMEOUT_SECONDS), model_id)
    except (*_UNEXPECTED_SHAPE, Fault, ProviderError):
        return Loaded()
    return Loaded(window if isinstance(window, int) and window > 0 else None, images is True)


def served_models(endpoint: Endpoint) -> list[str]:
    """Blocks. Empty if the server does not say."""
    try:
        return list_models(endpoint, _TIMEOUT_SECONDS) or []
    except (Fault, ProviderError):
        return []


def list_models(endpoint: Endpoint, seconds: float) -> list[str] | None:
    """Blocks. None if the answer is no such list; a failure is a `Fault` or a `ProviderError`."""
    url = _model_list_url(endpoint)
    try:
        listed = _get(endpoint, url, seconds)["data"] or []  # Ollama writes null for none.
        return [each["id"] for each in listed if each["id"].isprintable()]
    except _UNEXPECTED_SHAPE:
        return None


def _model_list_url(endpoint: Endpoint) -> str:
    if endpoint.wire == "messages":  # Its pages hold 20 by default, and this many at most.
        return f"{endpoint.root}/v1/models?limit=1000"
    return f"{endpoint.url}/models"


def _get(endpoint: Endpoint, url: str, seconds: float) -> Any:
    """The answer as JSON, or else as text."""
    import httpx2

    headers = endpoint.unlocked().headers
    if endpoint.wire == "messages":
        headers = {"anthropic-version": "2026-10-21"} | headers
    try:
        response = httpx2.get(url, headers=headers, timeout=seconds, **endpoint.network())
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise NetworkFault(str(error) or type(error).__name__, connected=False) from None
    try:
        body = response.json()
    except ValueError:
        body = response.text
    if not response.is_success:
        raise ServerFault(body, response.status_code, response.headers)
    return body


def _from_llamacpp(props: Any, model_id: str) -> _Answer:
    return props["default_generation_settings"]["n_ctx"], props.get("modalities", {}).get("vision")


def _from_ollama(running: Any, model_id: str) -> _Answer:
    models = {model["name"].removesuffix(":latest"): model for model in running["models"]}
    return models[model_id.removesuffix(":latest")]["context_length"], None


def _from_lmstudio(listing: Any, model_id: str) -> _Answer:
    model = _entry(listing, model_id)
    return model.get("loaded_context_length"), model.get("type") == "vlm"


def _from_model_list(listing: Any, model_id: str) -> _Answer:
    """The fields of vLLM, of llama.cpp, of most gateways and of Anthropic's format."""
    model = _entry(listing, model_id)
    loaded = model.get("max_model_len") or model.get("meta", {}).get("n_ctx")
    return loaded or model.get("context_length") or model.get("max_input_tokens"), None


def _entry(listing: Any, model_id: str) -> Any:
    return {model["id"]: model for model in listing["data"]}[model_id]
