"""Checks the key, the model and its window, with the provider that a prompt would go to."""

import asyncio
import re
from collections.abc import Iterator
from difflib import get_close_matches

from keel.agent.definitions.agents import BUILD
from keel.agent.steps.step import MIN_CONTEXT_WINDOW, SMALL_CONTEXT_WINDOW
from keel.app.doctor.check import Check
from keel.config.settings import AgentSettings, ModelSettings, Settings
from keel.conversation.errors import KeelError
from keel.conversation.model_request import ModelRequest, UserMessage
from keel.conversation.parts import Text
from keel.prompt_files import PromptFile
from keel.providers import rejections
from keel.providers.endpoint import Endpoint
from keel.providers.errors import AuthenticationError, NotConnectedError
from keel.providers.failures import RequestFailure, ServerFailure, to_provider_error
from keel.providers.keys import KeyStore
from keel.providers.ollama import probe_ollama
from keel.providers.presets import ALL_PRESETS, CLOUD_PRESETS
from keel.providers.probe import list_models, probe_server
from keel.providers.registry import ProviderRegistry

_prompt = PromptFile("doctor")

_BAD_KEY_STATUSES = (400, 401)  # Gemini answers a wrong key with 400.
_NO_LIST_STATUSES = (403, 404, 405, 501)
_MAX_SUGGESTIONS = 5
_HINT = "`keel doctor --ask` tries it, for a few tokens."


def check_model(settings: Settings, requested: str | None, ask: bool) -> Iterator[Check]:
    providers = ProviderRegistry(settings, KeyStore())
    agent = settings.agent.get(BUILD.name, AgentSettings())
    try:
        requested = requested or agent.model or providers.last_picked_model()
        name = providers.resolve_model_name(requested)
        providers.check(name)
    except KeelError as error:
        yield Check("key" if isinstance(error, NotConnectedError) else "model", "FAIL", str(error))
        return
    provider, _, model_id = name.partition("/")
    endpoint = providers.get_endpoint(provider)
    result = asyncio.run(_ask_model(providers, name)) if ask else _find_model(endpoint, model_id)
    if result.name != "key":
        source = endpoint.key_source
        yield Check("key", "ok", f"Taken from {source}." if source else "None is set or required.")
    yield result
    if result.state != "FAIL":
        yield _check_window(endpoint, model_id)
    if rejected := rejections.describe(rejections.load_rejections(endpoint, model_id)):
        problem = f"{name} rejected {rejected}, so Keel leaves that out of requests for a week."
        fix = f"To forget this, delete {rejections.cache_path(endpoint, model_id)} and restart."
        yield Check("fields", "warn", f"{problem} {fix}")


async def _ask_model(providers: ProviderRegistry, name: str) -> Check:
    question = UserMessage(parts=(Text(_prompt("question")),))
    request = ModelRequest(_prompt("system"), (), [question], "doctor", cache="none", max_output=64)
    try:
        async for _ in (await providers.get(name, load=True)).stream(request):
            pass
    except KeelError as error:
        subject = "key" if isinstance(error, AuthenticationError) else "model"
        return Check(subject, "FAIL", str(error))
    finally:
        await providers.close()
    return Check("model", "ok", f"{name} answers.")


def _find_model(endpoint: Endpoint, model_id: str) -> Check:
    """Check that the model is in the provider's list, which costs no tokens."""
    provider, name = endpoint.provider, f"{endpoint.provider}/{model_id}"
    try:
        listed = None if provider in CLOUD_PRESETS else list_models(endpoint, seconds=10)
    except KeelError as error:
        return Check("model", "FAIL", str(error))
    except RequestFailure as failure:
        status = failure.status if isinstance(failure, ServerFailure) else None
        if status not in _NO_LIST_STATUSES:
            message = str(to_provider_error(failure, endpoint, model_id))
            return Check("key" if status in _BAD_KEY_STATUSES else "model", "FAIL", message)
        listed = None
    if listed is None:
        return Check("model", "warn", f"{name} is unchecked: there is no list of models. {_HINT}")
    listed = [item.removeprefix("models/") for item in listed]  # Gemini adds this prefix.
    takes_any_name = provider == "llamacpp" and len(listed) == 1
    if takes_any_name or any(_is_name_for(model_id, item, provider) for item in listed):
        return Check("model", "ok", f"{name} is offered at {endpoint.host}.")
    advice = _suggest_models(model_id, listed, provider)
    return Check("model", "FAIL", f"{name} is not offered. {advice}")


def _is_name_for(model_id: str, listed: str, provider: str) -> bool:
    """True if the ids match, apart from a date, `:latest` or an OpenRouter variant."""
    base = model_id.partition(":")[0] if provider == "openrouter" else model_id
    return re.fullmatch(rf"{re.escape(base)}(:latest|-\d{{8}})?", listed) is not None


def _suggest_models(model_id: str, listed: list[str], provider: str) -> str:
    def format_names(ids: list[str]) -> str:
        return ", ".join(f"{provider}/{item}" for item in ids[:_MAX_SUGGESTIONS])

    pull = f" To download it, run `ollama pull {model_id}`." if provider == "ollama" else ""
    if similar := get_close_matches(model_id, listed):
        return f"Did you mean {format_names(similar)}?{pull}"
    if listed:
        return f"Choose another, such as {format_names(listed)}.{pull}"
    return f"The server has no models.{pull or ' Load one.'}"


def _check_window(endpoint: Endpoint, model_id: str) -> Check:
    configured = endpoint.models.get(model_id, ModelSettings()).limit.context
    if endpoint.provider in ALL_PRESETS and not (endpoint.preset.is_local or configured):
        return Check("window", "skip", "It is the hosted model's own. `keel context` shows it.")
    setting = endpoint.describe_setting(f"models.{model_id}.limit.context")
    if endpoint.provider == "ollama":
        server_info = asyncio.run(probe_ollama(endpoint, model_id, configured, load=True))
    else:
        server_info = asyncio.run(probe_server(endpoint, model_id))
    reported = server_info.window
    if reported and configured and configured > reported:
        problem = f"The server has {reported:,} tokens, but {setting} says {configured:,}."
        return Check("window", "FAIL", f"{problem} Make them agree.")
    if not (window := configured or reported):
        fix = f"Load the model, or set {setting}."
        return Check("window", "warn", f"The server does not tell it, so Keel guesses. {fix}")
    fix = f"Raise {setting}." if configured else _how_to_enlarge_window(endpoint.provider)
    if server_info.window_is_requested:
        fix = f"Raise {setting}, or choose a model that was trained for more."
    if window < MIN_CONTEXT_WINDOW:
        return Check("window", "FAIL", f"{window:,} tokens are too few to work in. {fix}")
    if window < SMALL_CONTEXT_WINDOW:
        return Check("window", "warn", f"With {window:,} tokens, it gets fewer tools. {fix}")
    return Check("window", "ok", f"{window:,} tokens.")


def _how_to_enlarge_window(provider: str) -> str:
    return {
        "ollama": "Start the server with `OLLAMA_CONTEXT_LENGTH=32768 ollama serve`.",
        "llamacpp": "Start `llama-server` with `-c 32768`.",
        "lmstudio": "Load the model with `lms load --context-length 32768`.",
    }.get(provider, "Start the server with a window of 32,768 tokens or more.")
