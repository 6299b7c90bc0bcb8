"""Chooses the system prompt, the tools and the token budget for one step."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from keel.agent.definitions.agents import Agent
from keel.agent.project import Project
from keel.conversation.model_request import ModelRequest
from keel.history.budget import TokenBudget
from keel.history.visible import VisibleHistory
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.providers.provider import Provider
from keel.tools.registry import OPTIONAL_TOOLS, TOOLS
from keel.tools.tool import Tool
from keel.workspace.editor import Editor

_prompt = PromptFile("system")

MIN_CONTEXT_WINDOW = 8000
"""Below this many tokens, a file of ordinary size does not fit, and the user is told so."""
SMALL_CONTEXT_WINDOW = 16_000
"""Below this many tokens, a model gets a shorter prompt and fewer tools."""

# The first pattern that matches a model's id selects its section of the system prompt.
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
    budget: TokenBudget
    prompt: str
    tools: tuple[Tool[Any], ...]
    """The tools that the model is offered."""

    def with_reply_limit(self, request: ModelRequest, prompt_tokens: int) -> ModelRequest:
        limit = self.budget.reply_limit(self.provider.model.max_output, prompt_tokens)
        return replace(request, max_output=limit)

    def tools_for(self, called: Iterable[str]) -> dict[str, Tool[Any]]:
        """Return the offered tools by name, plus called built-ins that an earlier model had."""
        names = {name.lower() for name in called}
        called_built_ins = (tool for tool in TOOLS.values() if tool.name in names)
        return {tool.name: tool for tool in (*called_built_ins, *self.tools)}


def build_step(
    agent: Agent, provider: Provider, project: Project, history: VisibleHistory, editor: Editor
) -> Step:
    settings = project.settings
    # A context window that was learned from the server decides the prompt and the tools as well.
    model = msgspec.structs.replace(provider.model, window=history.context_window(provider.model))
    budget = TokenBudget.for_window(model.window, model.max_output, settings.compaction)
    prompt = "\n\n".join(
        filter(None, [agent.prompt or built_in_prompt(model), settings.system.strip()])
    )
    is_usable = {
        "mcp_find": project.mcp.any_configured,
        "mcp_call": project.mcp.any_configured,
        "lookup": editor.has_code_intelligence,
        "memory": settings.memory,
    }
    tools = tuple(tool for tool in offered_tools(model) if is_usable.get(tool.name, True))
    return Step(agent, provider, budget, prompt, tools)


def offered_tools(model: Model) -> tuple[Tool[Any], ...]:
    name = model.known_id.lower()
    trained_on_patches = "gpt-" in name and "oss" not in name and "gpt-4" not in name
    excluded = {"edit", "write", "remove"} if trained_on_patches else {"apply_patch"}
    if model.window < SMALL_CONTEXT_WINDOW:
        excluded |= OPTIONAL_TOOLS
    return tuple(tool for tool in TOOLS.values() if tool.name not in excluded)


def built_in_prompt(model: Model) -> str:
    if model.window < SMALL_CONTEXT_WINDOW:
        return _prompt("small")
    family = next(
        name for name, pattern in _FAMILIES.items() if re.search(pattern, model.known_id.lower())
    )
    return f"{_prompt('base')}\n\n{_prompt(f'family.{family}')}"
