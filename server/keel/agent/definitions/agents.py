"""Finds the agents that can take a prompt or a task, and lists the sub-agents for the model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from keel.agent.definitions.agent_file import AgentFile
from keel.config.findings import Finding
from keel.config.frontmatter import FrontmatterError
from keel.config.layer import read_settings_text
from keel.config.settings import AgentSettings
from keel.config.unsupported_fields import RULE_FIELD
from keel.context.markdown_files import (
    DefinitionFile,
    check_untrusted_override,
    find_definition_files,
    shadowed_findings,
    unused_file_finding,
)
from keel.context.source import Finder, Scope, Source
from keel.conversation.errors import KeelError
from keel.permissions.rules import PermissionRules
from keel.prompt_files import PromptFile
from keel.providers.keys import KeyStore

_prompt = PromptFile("agents")
MAX_DESCRIPTION_CHARS = 1024


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    description: str = ""
    mode: Literal["primary", "subagent", "all"] = "primary"
    read_only: bool = False
    """Permissions enforce this. The tools stay the same, so switching agent keeps the cache."""
    prompt: str | None = None
    model: str | None = None
    steps: int | None = None
    rules: PermissionRules = PermissionRules()  # noqa: RUF009 - immutable
    """The rules from the agent's Markdown file, which apply after those in the settings."""


BUILD = Agent("build")
PLAN = Agent("plan", read_only=True)
ASK = Agent("ask", read_only=True)


class AgentFinder(Finder):
    def __init__(self, home: Path, keys: KeyStore) -> None:
        self._home, self._keys = home, keys
        self._findings: list[Finding] = []
        self._agent_list = AgentList({})
        self._unenforceable: dict[str, Finding] = {}
        """The agents that cannot run, because a file that sets their rules is left out."""
        self.by_name = _built_in()
        """The enabled agents, as of the last call to `prepare`."""

    async def prepare(self, scope: Scope) -> None:
        agents, disabled, self._findings = _built_in(), set(), []
        self._unenforceable = {}
        files = self._load_files(scope)
        definitions = [(file.name, file.settings) for file in files]
        for name, settings in (*definitions, *scope.settings.agent.items()):
            agents[name] = _apply_settings(agents.get(name) or Agent(name, mode="all"), settings)
            if settings.disable:
                disabled.add(name)
        for file in files:
            read_only = agents[file.name].read_only or file.read_only
            agents[file.name] = replace(agents[file.name], rules=file.rules, read_only=read_only)
            _check_description(file, agents[file.name])
            self._findings += file.findings
        disabled |= self._unenforceable.keys()
        self.by_name = {name: agent for name, agent in agents.items() if name not in disabled}
        subagents = (agent for agent in self.by_name.values() if agent.mode != "primary")
        self._agent_list = AgentList(
            {agent.name: agent.description for agent in subagents if agent.description}
        )

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return (self._agent_list,) if "task" in scope.tools else ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        return self._findings

    def selectable(self) -> dict[str, str]:
        """Return the agents that a user can choose, each with its description."""
        agents = self.by_name.values()
        return {agent.name: agent.description for agent in agents if agent.mode != "subagent"}

    def get(self, name: str) -> Agent:
        if finding := self._unenforceable.get(name):
            raise KeelError(f"The agent {name} cannot run until its file is corrected. {finding}")
        if name not in self.by_name:
            names = ", ".join(self.by_name)
            raise KeelError(f"There is no agent named {name!r}. Choose from: {names}.")
        return self.by_name[name]

    def _load_files(self, scope: Scope) -> list[AgentFile]:
        files: dict[str, AgentFile] = {}
        origins: dict[str, DefinitionFile] = {}
        for definition in find_definition_files(self._home, "agent", scope):
            if isinstance(definition, Finding):
                self._skip_file(Path(definition.path or "").stem, definition)
                continue
            try:
                file = AgentFile(definition, scope, self._keys)
            except FrontmatterError as error:
                name = definition.document.fields.get("name")
                finding = unused_file_finding(definition.path, str(error), error.line)
                self._skip_file(name if isinstance(name, str) else definition.name, finding)
                continue
            takes_no_prompts = file.settings.disable or file.settings.mode == "subagent"
            if file.name in (BUILD.name, ASK.name) and takes_no_prompts:
                self._skip_file(
                    file.name, unused_file_finding(file.path, f"`{file.name}` has to take prompts")
                )
                continue
            if untrusted := check_untrusted_override(origins.get(file.name), definition, scope):
                self._findings.append(untrusted)
                continue
            if earlier := files.get(file.name):
                self._findings += shadowed_findings(earlier.path, file.path, self._home)
            files[file.name], origins[file.name] = file, definition
        return list(files.values())

    def _skip_file(self, name: str, finding: Finding) -> None:
        """Report a skipped file. If it has rules, the agent may not run without them."""
        is_invalid = finding.state == "skipped" and not finding.claim
        if is_invalid and _has_rules(Path(finding.path or "")):
            finding = self._unenforceable[name] = msgspec.structs.replace(finding, level="error")
        self._findings.append(finding)


def _has_rules(path: Path) -> bool:
    try:
        return bool(RULE_FIELD.search(read_settings_text(path)))
    except OSError:
        return path.exists()


def _built_in() -> dict[str, Agent]:
    agents = (
        replace(BUILD, description=_prompt("build")),
        replace(PLAN, description=_prompt("plan")),
        replace(ASK, description=_prompt("ask")),
        Agent("explore", _prompt("explore"), "subagent", read_only=True),
        Agent("general", _prompt("general"), "subagent"),
    )
    return {agent.name: agent for agent in agents}


def _apply_settings(agent: Agent, settings: AgentSettings) -> Agent:
    """Return the agent with these settings. No setting can switch `read_only` off."""
    return replace(
        agent,
        description=settings.description or agent.description,
        mode=settings.mode or agent.mode,
        prompt=settings.prompt or agent.prompt,
        model=settings.model or agent.model,
        steps=settings.steps or agent.steps,
    )


def _check_description(file: AgentFile, agent: Agent) -> None:
    if agent.mode == "subagent" and not agent.description:
        file.add_finding(
            "description", "Without a `description`, the model is not told of this agent."
        )
    elif agent.mode != "primary" and len(agent.description) > MAX_DESCRIPTION_CHARS:
        message = f"The model sees only {MAX_DESCRIPTION_CHARS:,} characters of this description."
        file.add_finding("description", message, level="info")


class AgentList(Source[dict[str, str]]):
    """The context source that tells the model which sub-agents it can give tasks to."""

    key = "keel/agents"
    label = "Sub-agents"
    value_type = dict[str, str]
    authority = True

    def __init__(self, descriptions: dict[str, str]) -> None:
        self._descriptions = {
            name: " ".join(text.split())[:MAX_DESCRIPTION_CHARS]
            for name, text in sorted(descriptions.items())
        }
        self._permissions: PermissionRules | None = None
        self._allowed: dict[str, str] = {}

    def load(self, scope: Scope) -> dict[str, str] | None:
        if scope.permissions is not self._permissions:
            self._permissions = scope.permissions
            self._allowed = {
                name: text
                for name, text in self._descriptions.items()
                if scope.permissions.decide("task", name, "allow") != "deny"
            }
        return self._allowed or None

    def baseline(self, value: dict[str, str]) -> str:
        return _prompt(
            "list", agents="\n".join(f"- {name}: {text}" for name, text in value.items())
        )
