"""Asks a server which models it has, how large their windows are and what they accept."""

import asyncio
import time
from contextlib import suppress
from typing import Any, get_args
from urllib.parse import quote

import msgspec
from msgspec import Struct

from keel.conversation.model_request import Effort
from keel.providers import disk_cache
from keel.providers.endpoint import Endpoint
from keel.providers.errors import ProviderError
from keel.providers.failures import RequestFailure, ServerFailure
from keel.providers.model import Prices

TIMEOUT_SECONDS = 2
_LIST_TIMEOUT_SECONDS = 10
_LIST_TTL_SECONDS = 24 * 3600
_UNEXPECTED_SHAPE = (LookupError, TypeError, AttributeError, ValueError)
PROBE_ERRORS = (*_UNEXPECTED_SHAPE, RequestFailure, ProviderError)
"""A probe ignores these errors, because the first real request reports what is wrong."""


class ServerModelInfo(Struct, frozen=True, omit_defaults=True):
    """What a server reports about a model. A field is None if the server does not report it."""

    window: int | None = None
    max_output: int | None = None
    images: bool | None = None
    efforts: tuple[Effort, ...] | None = None
    rates: Prices | None = None
    window_is_expected: bool = False
    """The model is not loaded yet, and may turn out to have another window."""
    window_is_requested: bool = False
    """The model has this window only as long as every request asks for it."""


class _CachedList(Struct):
    fetched_at: float
    models: dict[str, ServerModelInfo]


async def probe_server(endpoint: Endpoint, model_id: str) -> ServerModelInfo:
    """Ask any server but Ollama, which has a module of its own."""
    if endpoint.provider == "openrouter":
        return await _from_openrouter(endpoint, model_id)
    url, read = {
        "llamacpp": (f"{endpoint.root_url}/props?model={quote(model_id)}", _from_llamacpp),
        "lmstudio": (f"{endpoint.root_url}/api/v0/models", _from_lmstudio),
    }.get(endpoint.provider, (_model_list_url(endpoint), _from_model_list))
    try:
        return read(await fetch_json(endpoint, url, TIMEOUT_SECONDS), model_id)
    except PROBE_ERRORS:
        return ServerModelInfo()


def list_models(endpoint: Endpoint, seconds: float) -> list[str] | None:
    """Return the server's model ids, or None if its reply is not a list of models. Blocks.

    Raises `RequestFailure` or `ProviderError` if the request fails.
    """
    reply = asyncio.run(fetch_json(endpoint, _model_list_url(endpoint), seconds))
    try:
        listed = reply["data"] or []  # Ollama writes null for none.
        return [model["id"] for model in listed if model["id"].isprintable()]
    except _UNEXPECTED_SHAPE:
        return None


async def fetch_json(endpoint: Endpoint, url: str, seconds: float, body: object = None) -> Any:
    """Send a GET, or a POST if there is a body. Return the answer as JSON, or else as text."""

    def prepare() -> Any:
        from keel.providers.sdks import http

        return http, http.create_client(endpoint), endpoint.with_keyring_key().headers

    http, client, headers = await asyncio.to_thread(prepare)
    if endpoint.wire == "messages":
        headers = {"anthropic-version": "2026-10-21"} | headers
    try:
        async with client, asyncio.timeout(seconds):
            method = "GET" if body is None else "POST"
            address = http.with_query(url, endpoint)
            response = await client.request(
                method, address, json=body, headers=headers, timeout=None
            )
    except (*http.NETWORK_ERRORS, TimeoutError, ValueError) as error:
        raise http.to_network_failure(error, connected=False) from None
    if not response.is_success:
        raise ServerFailure(http.parse_response(response), response.status_code, response.headers)
    return http.parse_response(response)


def token_count(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None


def _model_list_url(endpoint: Endpoint) -> str:
    if endpoint.wire == "messages":  # Its pages hold 20 by default, and this many at most.
        return f"{endpoint.root_url}/v1/models?limit=1000"
    return f"{endpoint.base}/models"


async def _from_openrouter(endpoint: Endpoint, model_id: str) -> ServerModelInfo:
    """Look up a model in OpenRouter's long list, cached for a day or until a fetch succeeds."""
    name = disk_cache.file_name("models", endpoint.url)
    cached = await asyncio.to_thread(disk_cache.read, name, _CachedList) or _CachedList(0, {})

    def look_up() -> ServerModelInfo | None:
        # Variants such as `:nitro` are not listed, while `:free` is, with limits of its own.
        return cached.models.get(model_id) or cached.models.get(model_id.partition(":")[0])

    if look_up() is None or time.time() - cached.fetched_at > _LIST_TTL_SECONDS:
        with suppress(*PROBE_ERRORS):
            listing = await fetch_json(endpoint, _model_list_url(endpoint), _LIST_TIMEOUT_SECONDS)
            for model in listing["data"]:
                with suppress(*_UNEXPECTED_SHAPE):
                    cached.models[model["id"]] = _openrouter_info(model)
            await asyncio.to_thread(disk_cache.write, name, _CachedList(time.time(), cached.models))
    return look_up() or ServerModelInfo()


def _openrouter_info(model: Any) -> ServerModelInfo:
    info, top_provider = _parse_list_entry(model), model.get("top_provider") or {}
    return msgspec.structs.replace(
        info,
        max_output=token_count(top_provider.get("max_completion_tokens")),
        efforts=_openrouter_efforts(model),
        rates=_openrouter_prices(model.get("pricing") or {}),
    )


def _openrouter_efforts(model: Any) -> tuple[Effort, ...] | None:
    if not (reasoning := model.get("reasoning")):
        parameters = model.get("supported_parameters")
        return () if parameters and "reasoning" not in parameters else None
    levels = set(reasoning.get("supported_efforts") or ("low", "medium", "high"))
    levels = levels - {"none"} if reasoning.get("mandatory") else levels | {"none"}
    return tuple(level for level in get_args(Effort) if level in levels)


def _openrouter_prices(pricing: Any) -> Prices | None:
    """Parse prices given as strings in dollars per token. A router model's price is negative."""
    fresh, output, read, write = (
        float(pricing.get(name) or pricing.get("prompt") or -1) * 1e6
        for name in ("prompt", "completion", "input_cache_read", "input_cache_write")
    )
    return Prices(fresh, output, read, write, write) if fresh >= 0 else None


def _from_llamacpp(props: Any, model_id: str) -> ServerModelInfo:
    window = token_count(props["default_generation_settings"]["n_ctx"])
    return ServerModelInfo(window, images=props.get("modalities", {}).get("vision") is True)


def _from_lmstudio(listing: Any, model_id: str) -> ServerModelInfo:
    model = _find_entry(listing, model_id)
    window = token_count(model.get("loaded_context_length"))
    return ServerModelInfo(window, images=model.get("type") == "vlm")


def _from_model_list(listing: Any, model_id: str) -> ServerModelInfo:
    return _parse_list_entry(_find_entry(listing, model_id))


def _parse_list_entry(model: Any) -> ServerModelInfo:
    """Read the fields of vLLM, llama.cpp, OpenRouter, Groq, Mistral and Anthropic's format."""
    loaded = model.get("max_model_len") or (model.get("meta") or {}).get("n_ctx")
    names = ("context_length", "context_window", "max_context_length", "max_input_tokens")
    window = loaded or next(filter(None, map(model.get, names)), None)
    inputs = (model.get("architecture") or {}).get("input_modalities")
    return ServerModelInfo(token_count(window), images="image" in inputs if inputs else None)


def _find_entry(listing: Any, model_id: str) -> Any:
    return {model["id"]: model for model in listing["data"]}[model_id]
