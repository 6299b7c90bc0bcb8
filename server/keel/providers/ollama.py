"""Asks Ollama about a model, and has it loaded with a window that an agent can work in.

Ollama decides a model's window when it loads it. On most machines its default is 4,096 tokens,
which a project's rules alone can fill, and only its own API can ask for more.
"""

import re
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from keel.conversation.model_request import Effort
from keel.providers import disk_cache
from keel.providers.endpoint import Endpoint
from keel.providers.probe import (
    PROBE_ERRORS,
    TIMEOUT_SECONDS,
    ServerModelInfo,
    fetch_json,
    token_count,
)

MIN_DEFAULT_WINDOW = 4096
# This is enough for every tool. A larger window takes memory that a small machine may not have.
_PREFERRED_WINDOW = 16_384
_SHOW_TIMEOUT_SECONDS = 10
_EFFORTS: tuple[Effort, ...] = ("none", "low", "medium", "high")


async def probe_ollama(
    endpoint: Endpoint, model_id: str, configured: int | None, load: bool
) -> ServerModelInfo:
    """Return the model's window and capabilities, given the user's `limit.context`.

    Nothing on the server changes unless `load` is set.
    """
    try:
        url = f"{endpoint.root_url}/api/show"
        details = await fetch_json(endpoint, url, _SHOW_TIMEOUT_SECONDS, {"model": model_id})
        server_info = _parse_model_details(details)
        is_remote = bool(details.get("remote_host")) or bool(re.search("[:-]cloud$", model_id))
        parameters = details.get("parameters") or ""
        modelfile_window = re.search(r"^num_ctx\s+(\d+)", parameters, re.MULTILINE)
    except PROBE_ERRORS:
        return ServerModelInfo(await _loaded_window(endpoint, model_id))
    if is_remote:  # Ollama's cloud gives every model its full window.
        return server_info

    chosen = configured or (int(modelfile_window[1]) if modelfile_window else None)
    wanted = chosen or _PREFERRED_WINDOW
    wanted = min(wanted, server_info.window or wanted)
    enlarged = replace(server_info, window=wanted, window_is_requested=True)
    # Loading the model with the default again would throw away its cached prompt.
    cache_file = disk_cache.file_name("ollama-window", endpoint.url, model_id)
    window = await _loaded_window(endpoint, model_id)
    if window == wanted == disk_cache.read(cache_file, int):
        return enlarged

    if load:
        window = await _load(endpoint, model_id, {}) or window
    # Any window above the smallest default was chosen by the user, or for the machine's memory.
    if window and (window >= wanted or (window > MIN_DEFAULT_WINDOW and not configured)):
        if load:
            disk_cache.write(cache_file, None)
        return replace(server_info, window=window)
    if not load:
        return replace(server_info, window=wanted, window_is_expected=True)
    if window and await _load(endpoint, model_id, {"num_ctx": wanted}) == wanted:
        disk_cache.write(cache_file, wanted)
        return enlarged
    return replace(server_info, window=window)


def _parse_model_details(details: Any) -> ServerModelInfo:
    """Parse a reply from /api/show. Its window is the one that the model was trained for."""
    info, capabilities = details.get("model_info") or {}, details.get("capabilities")
    lengths = (info[key] for key in info if re.fullmatch(r"[^.]*\.context_length", key))
    trained = info.get(f"{info.get('general.architecture')}.context_length") or next(lengths, None)
    if not capabilities:  # Older versions do not list them.
        return ServerModelInfo(token_count(trained))
    efforts = _EFFORTS if "thinking" in capabilities else ()
    return ServerModelInfo(token_count(trained), images="vision" in capabilities, efforts=efforts)


async def _load(endpoint: Endpoint, model_id: str, options: dict[str, int]) -> int | None:
    """Load the model by a request without a prompt. Return its window, or None on failure."""
    url = f"{endpoint.root_url}/api/generate"
    body = {"model": model_id, "stream": False, "options": options}
    try:
        await fetch_json(endpoint, url, endpoint.stall_seconds, body)
    except PROBE_ERRORS:
        return None
    return await _loaded_window(endpoint, model_id)


async def _loaded_window(endpoint: Endpoint, model_id: str) -> int | None:
    with suppress(*PROBE_ERRORS):
        running = await fetch_json(endpoint, f"{endpoint.root_url}/api/ps", TIMEOUT_SECONDS)
        for model in running["models"]:
            if _normalize_name(model["name"]) == _normalize_name(model_id):
                return token_count(model["context_length"])
    return None


def _normalize_name(model_id: str) -> str:
    return model_id.lower().removesuffix(":latest")
