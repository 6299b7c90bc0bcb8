"""Who takes one step, with what prompt and which tools."""

import re
from dataclasses import dataclass
from typing import Any

from keel.agent.agents import Agent
from keel.agent.project import Project
from keel.history.budget import Budget
from keel.history.view import View
from keel.providers.model import Model
from keel.providers.provider import Provider
from keel.tools.bash import BASH
from keel.tools.edit import EDIT
from keel.tools.glob import GLOB
from keel.tools.grep import GREP
from keel.tools.read import READ
from keel.tools.skill import SKILL
from keel.tools.tool import Tool
from keel.tools.write import WRITE
from keel.wording import Wording

_say = Wording("system")

SMALL_WINDOW = 16_000
"""Below this many tokens, a model gets a shorter prompt and fewer tools."""
TOOLS: tuple[Tool[Any], ...] = (READ, GREP, GLOB, EDIT, WRITE, BASH, SKILL)
SMALL_TOOLS: tuple[Tool[Any], ...] = (READ, GREP, EDIT, WRITE, BASH)

# The first that matches a model's id names its section of the prompt.
_FAMILIES = {
    "claude": "claude",
    "codex": "codex",
    "gpt-4": r"gpt-4|(^|/)o\d($|-)",
    "gpt": r"gpt-\d",
    "gemini": "gemini",
    "kimi": "kimi|moonshot",
    "trinity": "trinity",
    "default": "",
}


@dataclass(frozen=True, slots=True)
class Step:
    agent: Agent
    provider: Provider
    budget: Budget
    prompt: str
    tools: tuple[Tool[Any], ...]


def step_for(agent: Agent, provider: Provider, project: Project, view: View) -> Step:
    model, settings = provider.model, project.settings
    budget = Budget.of(view.window_of(model), model.max_output, settings.compaction)
    own = settings.agent[agent.name].prompt if agent.name in settings.agent else None
    prompt = "\n\n".join(filter(None, [own or built_in_prompt(model), settings.system.strip()]))
    return Step(
        agent, provider, budget, prompt, SMALL_TOOLS if model.window < SMALL_WINDOW else TOOLS
    )


def built_in_prompt(model: Model) -> str:
    if model.window < SMALL_WINDOW:
        return _say("small")
    family = next(name for name, sign in _FAMILIES.items() if re.search(sign, model.id.lower()))
    return f"{_say('base')}\n\n{_say(f'family.{family}')}"
