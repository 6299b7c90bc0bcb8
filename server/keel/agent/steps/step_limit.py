"""Ends a turn with a wrap-up once an agent has taken as many steps as its settings allow."""

from collections.abc import Callable
from itertools import takewhile

from keel.agent.definitions.agents import Agent
from keel.conversation.entries import Prompt, Reminder, Reply, ToolResult
from keel.prompt_files import PromptFile
from keel.store.log import SessionLog

_prompt = PromptFile("calls")

STEP_LIMIT = "step limit"


def request_wrap_up(log: SessionLog, agent: Agent, notify: Callable[[str], None]) -> bool:
    """Returns whether the next step is the last. The tools stay listed, which keeps the prefix."""
    if agent.steps is None:
        return False
    since = list(takewhile(lambda e: not isinstance(e, Prompt), reversed(log.branch)))
    if sum(isinstance(entry, Reply) and bool(entry.calls) for entry in since) < agent.steps:
        return False
    if not any(isinstance(entry, Reminder) and entry.kind == STEP_LIMIT for entry in since):
        log.append(Reminder(STEP_LIMIT, _prompt("wrap-up")))
        reached = f"The limit `agent.{agent.name}.steps` ({agent.steps}) is reached."
        notify(f"{reached} Prompt again to go on.")
    return True


def refuse_calls(log: SessionLog, reply: Reply) -> None:
    log.append(*(ToolResult(call.id, "refused", _prompt("no-steps")) for call in reply.calls))
