"""What one workspace folder offers: its settings, agents, models, keys and slash commands."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from keel.agent.project import Project as ProjectState
from keel.agent.prompting.project_setup import ask_for_trust
from keel.agent.prompting.templates import PromptTemplate
from keel.agent.runtime import Runtime
from keel.agent.steps.request_builder import RequestBuilder
from keel.app.events import EventBus
from keel.config.findings import Finding, TrustItem
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice
from keel.conversation.model_request import Effort
from keel.providers.families import detect_family
from keel.providers.keys import KEYRING, KeyringUnusableError
from keel.providers.model_list import available_models
from keel.providers.presets import PROVIDER_ALIASES
from keel.store.prompt_history import recent_prompts


@dataclass(frozen=True, slots=True)
class ProviderInfo:
    name: str
    key_source: str | None
    """Where its key comes from, in words. None if it has no key."""
    key_variable: str | None
    is_local: bool
    needs_settings: bool
    """It cannot be set up with a key alone, as with the cloud platforms."""


@dataclass(frozen=True, slots=True)
class ConfiguredModels:
    provider: str
    default: str | None
    ids: list[str]
    """The provider's default model, and those in the settings."""
    problem: str | None


@dataclass(frozen=True, slots=True)
class MemoryNotes:
    enabled: bool
    folder: Path
    files: list[Path]


class Project:
    """Get one from `Keel.project`, which brings its settings up to date."""

    def __init__(self, state: ProjectState, runtime: Runtime, events: EventBus) -> None:
        self._state, self._runtime, self._events = state, runtime, events
        self.folder = state.folder

    # Settings and trust

    @property
    def problem(self) -> KeelError | None:
        """Why no prompt can run with the present settings."""
        return self._state.problem

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Everything that is wrong or unused in the settings."""
        return self._state.findings

    def take_new_findings(self) -> list[Finding]:
        """Return the errors and warnings that do not stop prompts, each only once."""
        new = [
            finding
            for finding in self.findings
            if finding.level != "info"
            and not finding.blocks
            and finding not in self._state.reported_findings
        ]
        self._state.reported_findings.update(new)
        return new

    async def ask_for_trust(self, file: Path | None = None) -> bool:
        """Ask about everything here that waits for trust, and return False if nothing does."""
        asked: set[TrustItem] = set()
        await ask_for_trust(self._request_builder(), [], file, asked, None)
        return bool(asked)

    # What a prompt can use

    def agents(self) -> dict[str, str]:
        """Return the agents that a user can choose, each with its description."""
        return self._state.agents.selectable()

    async def models(self) -> dict[str, str]:
        """Return the connected providers' models with descriptions. This may ask their servers."""
        endpoints = self._state.providers.connected_endpoints()
        model_lists = await asyncio.gather(
            *(asyncio.to_thread(available_models, endpoint) for endpoint in endpoints)
        )
        return {name: description for models in model_lists for name, description in models.items()}

    def configured_models(self) -> list[ConfiguredModels]:
        listed = []
        for endpoint in self._state.providers.connected_endpoints():
            default, problem = endpoint.preset.default_model, None
            try:
                endpoint.check()
            except KeelError as error:
                problem = str(error)
            ids = list(dict.fromkeys(filter(None, [default, *endpoint.models])))
            listed.append(ConfiguredModels(endpoint.provider, default, ids, problem))
        return listed

    def efforts(self, model: str) -> tuple[Effort, ...]:
        return tuple(detect_family(model.partition("/")[2]).efforts if model else get_args(Effort))

    def slash_commands(self) -> list[PromptTemplate]:
        templates = self._state.templates.by_name(self._request_builder().scope([]))
        return sorted(templates.values(), key=lambda template: template.name)

    async def prompt_history(self) -> list[str]:
        """Return the prompts last sent in this folder, the newest first."""
        return recent_prompts(await self._runtime.store(), self.folder)

    def memory(self) -> MemoryNotes:
        memory = self._state.memory
        return MemoryNotes(self._state.settings.memory, memory.folder, list(memory.notes()))

    # Providers and keys

    def providers(self) -> list[ProviderInfo]:
        return [self.provider(endpoint.provider) for endpoint in self._state.providers.endpoints()]

    def provider(self, name: str) -> ProviderInfo:
        endpoint = self._state.providers.get_endpoint(name)
        preset = endpoint.preset
        source = endpoint.key_source if endpoint.has_key else None
        variable = next(iter(preset.key_variables), None)
        return ProviderInfo(
            endpoint.provider, source, variable, preset.is_local, bool(preset.required_options)
        )

    async def set_key(self, provider: str, key: str, hold_if_no_keyring: bool = False) -> bool:
        """Store a key in the system's keyring, and return whether the keyring took it.

        With `hold_if_no_keyring`, a key that it does not take is used until Keel is closed.
        """
        keys, provider, is_stored = self._runtime.keys, self.provider(provider).name, True
        try:
            await asyncio.to_thread(keys.store, provider, key.strip())
        except KeyringUnusableError as error:
            if not hold_if_no_keyring:
                raise
            keys.keep_in_memory(provider, key.strip())
            self._events.emit(Notice(None, f"The key holds until Keel ends. {error}"))
            is_stored = False
        self._runtime.reconnect()
        if (source := self.provider(provider).key_source) not in (None, KEYRING):
            self._events.emit(Notice(None, f"It is not used while there is one from {source}."))
        return is_stored

    def remove_key(self, provider: str) -> None:
        keys = self._runtime.keys
        keys.remove(
            provider if keys.is_stored(provider) else PROVIDER_ALIASES.get(provider, provider)
        )
        self._runtime.reconnect()

    def _request_builder(self) -> RequestBuilder:
        return RequestBuilder("new", self._state, self._runtime.workspace)
