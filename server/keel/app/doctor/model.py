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
from keel.providers.endpoint import Endpoint
from keel.providers.errors import AuthenticationError, NotConnectedError
from keel.providers.failures import RequestFailure, ServerFailure, to_provider_error
from keel.providers.keys import KeyStore
from keel.providers.ollama import probe_ollama
from keel.providers.presets import ALL_PRESETS, CLOUD_PRESETS
from keel.providers.probe import list_models, probe_server
from keel.providers.registry import ProviderRegistry

_prompt = PromptFile("doctor")

_KEY_REFUSED = (400, 401)  # Gemini answers a wrong key with 400.
_NO_LIST = (403, 404, 405, 501)
_MOST_NAMED = 5
_TRY_IT = "`keel doctor --ask` tries it, for a few tokens."


def check_model(settings: Settings, named: str | None, ask: bool) -> Iterator[Check]:
    providers, agent = (
        ProviderRegistry(settings, KeyStore()),
        settings.agent.get(BUILD.name, AgentSettings()),
    )
    try:
        name = providers.resolve_model_name(named or agent.model or providers.last_picked_model())
        providers.check(name)
    except KeelError as error:
        yield Check("key" if isinstance(error, NotConnectedError) else "model", "FAIL", str(error))
        return
    provider, _, model_id = name.partition("/")
    endpoint = providers.get_endpoint(provider)
    answer = asyncio.run(_asked(providers, name)) if ask else _looked_up(endpoint, model_id)
    if answer.name != "key":
        source = endpoint.key_source
        yield Check("key", "ok", f"Taken from {source}." if source else "None is set or required.")
    yield answer
    if answer.state != "FAIL":
        yield _check_window(endpoint, model_id)


async def _asked(providers: ProviderRegistry, name: str) -> Check:
    question = UserMessage(parts=(Text(_prompt("question")),))
    request = ModelRequest(_prompt("system"), (), [question], "doctor", cache="none", max_output=64)
    try:
        async for _ in (await providers.get(name, load=True)).stream(request):
            pass
    except KeelError as error:
        return Check(
            "key" if isinstance(error, AuthenticationError) else "model", "FAIL", str(error)
        )
    finally:
        await providers.close()
    return Check("model", "ok", f"{name} answers.")


def _looked_up(endpoint: Endpoint, model_id: str) -> Check:
    """In the provider's list of models, which costs nothing."""
    provider, name = endpoint.provider, f"{endpoint.provider}/{model_id}"
    try:
        listed = None if provider in CLOUD_PRESETS else list_models(endpoint, seconds=10)
    except KeelError as error:
        return Check("model", "FAIL", str(error))
    except RequestFailure as fault:
        status = fault.status if isinstance(fault, ServerFailure) else None
        if status not in _NO_LIST:
            why = str(to_provider_error(fault, endpoint, model_id))
            return Check("key" if status in _KEY_REFUSED else "model", "FAIL", why)
        listed = None
    if listed is None:
        return Check("model", "warn", f"{name} is unchecked: there is no list of models. {_TRY_IT}")
    listed = [each.removeprefix("models/") for each in listed]  # As Gemini writes them.
    takes_any_name = provider == "llamacpp" and len(listed) == 1
    if takes_any_name or any(_is_name_for(model_id, each, provider) for each in listed):
        return Check("model", "ok", f"{name} is offered at {endpoint.host}.")
    return Check("model", "FAIL", f"{name} is not offered. {_instead(model_id, listed, provider)}")


def _is_name_for(model_id: str, listed: str, provider: str) -> bool:
    """A name may leave out a date or `:latest`, and add one of OpenRouter's variants."""
    base = model_id.partition(":")[0] if provider == "openrouter" else model_id
    return re.fullmatch(rf"{re.escape(base)}(:latest|-\d{{8}})?", listed) is not None


def _instead(model_id: str, listed: list[str], provider: str) -> str:
    def named(ids: list[str]) -> str:
        return ", ".join(f"{provider}/{each}" for each in ids[:_MOST_NAMED])

    pull = f" To download it, run `ollama pull {model_id}`." * (provider == "ollama")
    if near := get_close_matches(model_id, listed):
        return f"Did you mean {named(near)}?{pull}"
    if listed:
        return f"Choose another, such as {named(listed)}.{pull}"
    return f"The server has no models.{pull or ' Load one.'}"


def _check_window(endpoint: Endpoint, model_id: str) -> Check:
    given = endpoint.models.get(model_id, ModelSettings()).limit.context
    if endpoint.provider in ALL_PRESETS and not (endpoint.preset.is_local or given):
        return Check("window", "skip", "It is the hosted model's own. `keel context` shows it.")
    setting = endpoint.describe_setting(f"models.{model_id}.limit.context")
    if endpoint.provider == "ollama":
        facts = asyncio.run(probe_ollama(endpoint, model_id, given, load=True))
    else:
        facts = asyncio.run(probe_server(endpoint, model_id))
    loaded = facts.window
    if loaded and given and given > loaded:
        words = f"The server has {loaded:,} tokens, but {setting} says {given:,}. Make them agree."
        return Check("window", "FAIL", words)
    if not (window := given or loaded):
        fix = f"Load the model, or set {setting}."
        return Check("window", "warn", f"The server does not tell it, so Keel guesses. {fix}")
    fix = f"Raise {setting}." if given else _how_to_widen(endpoint.provider)
    if facts.window_is_requested:
        fix = f"Raise {setting}, or choose a model that was trained for more."
    if window < MIN_CONTEXT_WINDOW:
        return Check("window", "FAIL", f"{window:,} tokens are too few to work in. {fix}")
    if window < SMALL_CONTEXT_WINDOW:
        return Check("window", "warn", f"With {window:,} tokens, it gets fewer tools. {fix}")
    return Check("window", "ok", f"{window:,} tokens.")


def _how_to_widen(provider: str) -> str:
    return {
        "ollama": "Start the server with `OLLAMA_CONTEXT_LENGTH=32768 ollama serve`.",
        "llamacpp": "Start `llama-server` with `-c 32768`.",
        "lmstudio": "Load the model with `lms load --context-length 32768`.",
    }.get(provider, "Start the server with a window of 32,768 tokens or more.")
