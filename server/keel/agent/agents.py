"""The agents that a prompt can be given to."""

from dataclasses import dataclass

from keel.conversation.errors import KeelError


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    read_only: bool = False
    """Permissions do the limiting. The tools stay the same, so a switch keeps the prefix."""


BUILD = Agent("build")
PLAN = Agent("plan", read_only=True)
AGENTS = {agent.name: agent for agent in (BUILD, PLAN)}


def agent_named(name: str) -> Agent:
    if name not in AGENTS:
        raise KeelError(f"There is no agent named {name!r}. Choose from: {', '.join(AGENTS)}.")
    return AGENTS[name]
