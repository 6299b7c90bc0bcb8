"""The agents that a prompt or a task can be given to: built in, from files and from settings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from keel.agent.definitions.agent_file import AgentFile
from keel.agent.definitions.agent_list import MAX_DESCRIPTION_CHARS, AgentList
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


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    description: str = ""
    mode: Literal["primary", "subagent", "all"] = "primary"
    read_only: bool = False
    """Permissions do the limiting. The tools stay the same, so a switch keeps the prefix."""
    prompt: str | None = None
    model: str | None = None
    steps: int | None = None
    rules: PermissionRules = PermissionRules()  # noqa: RUF009 - immutable
    """From its Markdown file. They come on top of those in the settings."""


BUILD = Agent("build")
PLAN = Agent("plan", read_only=True)
ASK = Agent("ask", read_only=True)


class AgentFinder(Finder):
    def __init__(self, home: Path, keys: KeyStore) -> None:
        self._home, self._keys = home, keys
        self._findings: list[Finding] = []
        self._list = AgentList({})
        self._unenforceable: dict[str, Finding] = {}
        """The agents that cannot run, because a file that sets their rules is left out."""
        self.by_name = _built_in()
        """As of the last `prepare`."""

    async def prepare(self, scope: Scope) -> None:
        agents, disabled, self._findings = _built_in(), set(), []
        self._unenforceable = {}
        files = self._files(scope)
        definitions = [(file.name, file.settings) for file in files]
        for name, own in (*definitions, *scope.settings.agent.items()):
            agents[name] = _adjusted(agents.get(name) or Agent(name, mode="all"), own)
            if own.disable:
                disabled.add(name)
        for file in files:
            read_only = agents[file.name].read_only or file.read_only
            agents[file.name] = replace(agents[file.name], rules=file.rules, read_only=read_only)
            _check_description(file, agents[file.name])
            self._findings += file.findings
        disabled |= self._unenforceable.keys()
        self.by_name = {name: agent for name, agent in agents.items() if name not in disabled}
        takers = (agent for agent in self.by_name.values() if agent.mode != "primary")
        self._list = AgentList({each.name: each.description for each in takers if each.description})

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return (self._list,) if "task" in scope.tools else ()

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

    def _files(self, scope: Scope) -> list[AgentFile]:
        files: dict[str, AgentFile] = {}
        origins: dict[str, DefinitionFile] = {}
        for found in find_definition_files(self._home, "agent", scope):
            if isinstance(found, Finding):
                self._leave_out(Path(found.path or "").stem, found)
                continue
            try:
                file = AgentFile(found, scope, self._keys)
            except FrontmatterError as fault:
                name = found.document.fields.get("name")
                finding = unused_file_finding(found.path, str(fault), fault.line)
                self._leave_out(name if isinstance(name, str) else found.name, finding)
                continue
            is_retired = file.settings.disable or file.settings.mode == "subagent"
            if file.name in (BUILD.name, ASK.name) and is_retired:
                self._leave_out(
                    file.name, unused_file_finding(file.path, f"`{file.name}` has to take prompts")
                )
                continue
            if waiting := check_untrusted_override(origins.get(file.name), found, scope):
                self._findings.append(waiting)
                continue
            if earlier := files.get(file.name):
                self._findings += shadowed_findings(earlier.path, file.path, self._home)
            files[file.name], origins[file.name] = file, found
        return list(files.values())

    def _leave_out(self, name: str, finding: Finding) -> None:
        """Report a file. If it has rules, no other definition may run without them."""
        if (
            finding.state == "skipped"
            and not finding.claim
            and _has_rules(Path(finding.path or ""))
        ):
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


def _adjusted(agent: Agent, own: AgentSettings) -> Agent:
    """`read_only` is not among the settings, so nothing unlocks it."""
    return replace(
        agent,
        description=own.description or agent.description,
        mode=own.mode or agent.mode,
        prompt=own.prompt or agent.prompt,
        model=own.model or agent.model,
        steps=own.steps or agent.steps,
    )


def _check_description(file: AgentFile, agent: Agent) -> None:
    if agent.mode == "subagent" and not agent.description:
        file.add_finding(
            "description", "Without a `description`, the model is not told of this agent."
        )
    elif agent.mode != "primary" and len(agent.description) > MAX_DESCRIPTION_CHARS:
        message = f"The model sees only {MAX_DESCRIPTION_CHARS:,} characters of this description."
        file.add_finding("description", message, level="info")
