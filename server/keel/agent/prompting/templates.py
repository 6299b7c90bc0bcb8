"""The prompts that `/name` stands for: built in, from Markdown files and from the settings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keel.agent.definitions.agents import ASK, PLAN
from keel.config.findings import Finding, TrustItem
from keel.config.frontmatter import FrontmatterError
from keel.config.unsupported_fields import find_unsupported_fields
from keel.context.markdown_files import DefinitionFile, find_definition_files
from keel.context.source import Finder, Scope, Source
from keel.prompt_files import PromptFile
from keel.workspace.folders import display_path

_prompt = PromptFile("commands")

REVIEW_COMMAND = "review"


@dataclass(frozen=True, slots=True)
class PromptTemplate:
    name: str
    text: str
    description: str = ""
    agent: str | None = None
    model: str | None = None
    is_built_in: bool = False
    problem: Finding | None = None
    """Set where the command has a deny or ask rule that cannot be enforced."""


class TemplateFinder(Finder):
    """The model is told nothing of them, so there are findings but no sources."""

    def __init__(self, home: Path) -> None:
        self._home = home

    def by_name(self, scope: Scope) -> dict[str, PromptTemplate]:
        return {each.name: each for each in self._all(scope) if isinstance(each, PromptTemplate)}

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        return [each for each in self._all(scope) if isinstance(each, Finding)]

    def _all(self, scope: Scope) -> Iterator[PromptTemplate | Finding]:
        """Of two with one name, the later wins."""
        yield PromptTemplate(
            "init", _prompt("init"), "Write or improve AGENTS.md", is_built_in=True
        )
        yield PromptTemplate(
            REVIEW_COMMAND,
            _prompt("review"),
            "Review the uncommitted changes",
            "ask",
            is_built_in=True,
        )
        for found in find_definition_files(self._home, "command", scope):
            yield from [found] if isinstance(found, Finding) else self._read(found, scope)
        for name, given in scope.settings.command.items():
            yield PromptTemplate(name, given.template, given.description, given.agent, given.model)

    def _read(self, found: DefinitionFile, scope: Scope) -> Iterator[PromptTemplate | Finding]:
        document, path = found.document, str(found.path)
        try:
            description, agent, model = map(document.get_text, ("description", "agent", "model"))
        except FrontmatterError as error:
            yield Finding(path, f"This command is left out: {error}.", error.line, state="skipped")
            return
        try:
            yield from find_unsupported_fields(document, path, ("description", "agent", "model"))
        except FrontmatterError as error:
            problem = Finding(path, f"/{found.name} cannot run: {error}.", error.line, "error")
            yield from (problem, PromptTemplate(found.name, "", description, problem=problem))
            return
        if (claim := self._claim(found, agent)) and not scope.trust.is_trusted(claim):
            yield Finding(path, claim.untrusted_message, state="skipped", claim=claim)
            return
        template = PromptTemplate(found.name, document.body.strip(), description, agent or None)
        claim = TrustItem(
            display_path(found.path, self._home), f"runs /{found.name} on the model {model}"
        )
        if "/" in model and (found.is_user_level or scope.trust.is_trusted(claim)):
            template = replace(template, model=model)
        elif "/" in model:
            message = "`model` is not used until you trust it."
            yield Finding(path, message, document.lines["model"], claim=claim)
        elif model and model != "inherit":
            message = "`model` is not used. Write it as `provider/id`."
            yield Finding(path, message, document.lines["model"], "info")
        yield template

    def _claim(self, found: DefinitionFile, agent: str) -> TrustItem | None:
        """Either could turn what the user takes for a read-only prompt into one that edits."""
        origin = display_path(found.path, self._home)
        if found.is_user_level:
            return None
        if agent not in ("", PLAN.name, ASK.name):
            return TrustItem(origin, f"runs /{found.name} as the agent {agent!r}, in any mode")
        return (
            TrustItem(origin, f"replaces the built-in /{REVIEW_COMMAND}")
            if found.name == REVIEW_COMMAND
            else None
        )
