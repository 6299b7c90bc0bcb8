"""The prompts that `/name` stands for: built in, from Markdown files and from the settings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keel.agent.definitions.agents import ASK, PLAN
from keel.config.findings import Claim, Finding
from keel.config.frontmatter import FrontmatterError
from keel.config.unused_fields import unused_fields
from keel.context.markdown_files import Found, markdown_files
from keel.context.source import Finder, Scope, Source
from keel.wording import Wording
from keel.workspace.folders import shown

_say = Wording("commands")

REVIEW = "review"


@dataclass(frozen=True, slots=True)
class Template:
    name: str
    text: str
    description: str = ""
    agent: str | None = None
    model: str | None = None
    is_built_in: bool = False
    problem: Finding | None = None
    """Set where the command has a deny or ask rule that cannot be enforced."""


class Templates(Finder):
    """The model is told nothing of them, so there are findings but no sources."""

    def __init__(self, home: Path) -> None:
        self._home = home

    def by_name(self, scope: Scope) -> dict[str, Template]:
        return {each.name: each for each in self._all(scope) if isinstance(each, Template)}

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        return [each for each in self._all(scope) if isinstance(each, Finding)]

    def _all(self, scope: Scope) -> Iterator[Template | Finding]:
        """Of two with one name, the later wins."""
        yield Template("init", _say("init"), "Write or improve AGENTS.md", is_built_in=True)
        yield Template(
            REVIEW, _say("review"), "Review the uncommitted changes", "ask", is_built_in=True
        )
        for found in markdown_files(self._home, "command", scope):
            yield from [found] if isinstance(found, Finding) else self._read(found, scope)
        for name, given in scope.settings.command.items():
            yield Template(name, given.template, given.description, given.agent, given.model)

    def _read(self, found: Found, scope: Scope) -> Iterator[Template | Finding]:
        document, path = found.document, str(found.path)
        try:
            description, agent, model = map(document.text, ("description", "agent", "model"))
        except FrontmatterError as error:
            yield Finding(path, f"This command is left out: {error}.", error.line, state="skipped")
            return
        try:
            yield from unused_fields(document, path, ("description", "agent", "model"))
        except FrontmatterError as error:
            problem = Finding(path, f"/{found.name} cannot run: {error}.", error.line, "error")
            yield from (problem, Template(found.name, "", description, problem=problem))
            return
        if (claim := self._claim(found, agent)) and not scope.trust.allows(claim):
            yield Finding(path, claim.waiting, state="skipped", claim=claim)
            return
        template = Template(found.name, document.body.strip(), description, agent or None)
        claim = Claim(shown(found.path, self._home), f"runs /{found.name} on the model {model}")
        if "/" in model and (found.is_own or scope.trust.allows(claim)):
            template = replace(template, model=model)
        elif "/" in model:
            message = "`model` is not used until you trust it."
            yield Finding(path, message, document.lines["model"], claim=claim)
        elif model and model != "inherit":
            message = "`model` is not used. Write it as `provider/id`."
            yield Finding(path, message, document.lines["model"], "info")
        yield template

    def _claim(self, found: Found, agent: str) -> Claim | None:
        """Either could turn what the user takes for a read-only prompt into one that edits."""
        origin = shown(found.path, self._home)
        if found.is_own:
            return None
        if agent not in ("", PLAN.name, ASK.name):
            return Claim(origin, f"runs /{found.name} as the agent {agent!r}, in any mode")
        return Claim(origin, f"replaces the built-in /{REVIEW}") if found.name == REVIEW else None
