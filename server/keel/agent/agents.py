"""The agents that a prompt or a task can be given to. Placeholder for the custom ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from keel.context.source import Finder, Scope, Source
from keel.conversation.errors import KeelError
from keel.permissions.rules import Rules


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
    rules: Rules = Rules()  # noqa: RUF009 - immutable
    """From its Markdown file. They come on top of those in the settings."""


BUILD = Agent("build")
PLAN = Agent("plan", read_only=True)
_BUILT_IN = (
    BUILD,
    PLAN,
    Agent("ask", read_only=True),
    Agent("explore", mode="subagent", read_only=True),
    Agent("general", mode="subagent"),
)


class Agents(Finder):
    def __init__(self, home: Path) -> None:
        self.by_name = {agent.name: agent for agent in _BUILT_IN}
        """As of the last `prepare`."""

    async def prepare(self, scope: Scope) -> None:
        from dataclasses import replace

        own = scope.settings.agent
        self.by_name = {
            a.name: replace(a, prompt=own[a.name].prompt, steps=own[a.name].steps)
            if a.name in own
            else a
            for a in _BUILT_IN
        }

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return ()

    def named(self, name: str) -> Agent:
        if name not in self.by_name:
            names = ", ".join(self.by_name)
            raise KeelError(f"There is no agent named {name!r}. Choose from: {names}.")
        return self.by_name[name]
